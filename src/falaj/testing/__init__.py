"""Run a real pipeline in a test, with the outside world replaced."""

from falaj.testing.harness import Harness
from falaj.testing.replacements import UnreplacedStepError

__all__ = ["Harness", "UnreplacedStepError"]
