"""What an HTML element's own attributes say of how it shows. No style sheet is read."""

import re
from collections.abc import Mapping

from falaj.steps.superscripts import Shift

_HIDDEN = re.compile(r"display\s*:\s*none", re.I)
_ALIGNED = re.compile(r"vertical-align\s*:\s*(sup|sub)", re.I)


def is_hidden(attributes: Mapping[str, str]) -> bool:
    return "hidden" in attributes or bool(_HIDDEN.search(attributes.get("style", "")))


def shift_of(tag: str, attributes: Mapping[str, str]) -> Shift | None:
    is_inline = tag in ("span", "a", "font", "small")
    if is_inline and (aligned := _ALIGNED.search(attributes.get("style", ""))):
        tag = aligned[1].lower()
    return "sup" if tag == "sup" else "sub" if tag == "sub" else None
