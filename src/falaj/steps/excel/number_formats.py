"""Number formats that make a code of a number, such as `00000-0000`."""

import re

_PART = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[[^]]*]|([-()/: +])|([0#])|(.)', re.S)
# No format can hold these, so they stand for a digit that is always shown, and one that may be.
_ALWAYS, _MAYBE = "\0", "\1"
_PLACE = re.compile(f"([{_ALWAYS}{_MAYBE}])")
_ADDS_ZEROS = re.compile(f"[0{_ALWAYS}].*{_PLACE.pattern}", re.S)


def code_pattern(number_format: str) -> str | None:
    """What it shows around the digits of a whole number, if it may put zeros before them."""
    pattern = ""
    for quoted, escaped, mark, place, other in _PART.findall(number_format):
        if other == ";":
            break
        if other:
            return None
        pattern += {"0": _ALWAYS, "#": _MAYBE}.get(place, quoted + escaped + mark)
    return pattern.strip() if _ADDS_ZEROS.search(pattern) else None


def as_code(digits: str, pattern: str) -> str:
    """Places are filled from the right, and the first takes all that is left."""
    parts = _PLACE.split(pattern)
    for at in range(len(parts) - 2, 0, -2):
        split = -1 if at > 1 else 0
        digits, parts[at] = digits[:split], digits[split:] or "0" * (parts[at] == _ALWAYS)
    return "".join(parts)
