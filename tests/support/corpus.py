"""Public test files, which are kept beside the project and not in it."""

import pytest

from tests.support.paths import ROOT

CORPUS = ROOT.parent / "shared" / "corpus"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="../shared/corpus is absent")
