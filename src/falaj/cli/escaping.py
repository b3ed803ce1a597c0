"""Users' text, made unable to steer a terminal."""

import json
import re
from typing import Any

# Delete and C1 controls, line separators, direction overrides, and halves of surrogate pairs.
_BEYOND_ASCII = r"\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_A_STREAM = re.compile(rf"[\x00-\x08\x0b-\x1f{_BEYOND_ASCII}]")
_IN_A_LINE = re.compile(rf"[\x00-\x1f{_BEYOND_ASCII}]")


def one_line(text: str) -> str:
    """The text with each control character written as its escape, such as `\\n` or `\\x1b`."""
    return _IN_A_LINE.sub(lambda found: ascii(found[0])[1:-1], text)


def safe_lines(text: str) -> list[str]:
    return [one_line(line.expandtabs(4)) for line in re.split(r"\r?\n", text.rstrip("\r\n"))]


def safe_stream(text: str) -> str:
    """Keeps line breaks and tabs, and uses JSON's escapes, so that JSON keeps its meaning."""
    return _IN_A_STREAM.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def json_text(value: Any, indent: int | None = None) -> str:
    """JSON that keeps every script readable and loses nothing."""
    return safe_stream(json.dumps(value, ensure_ascii=False, indent=indent))
