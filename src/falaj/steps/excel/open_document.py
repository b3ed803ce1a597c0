"""The cells of an .ods file that fastexcel would lose: errors, times, and zeros before a code."""

import re
from datetime import datetime, time, timedelta

from falaj.steps.excel.cells import CLOCK_DAYS, MOST_CLOCK_DAYS

CELLS_PART = "content.xml"

_TEXT = b'office:value-type="string"'
_ERROR = re.compile(
    rb'office:value-type="\w+"(?: office:[\w-]*value="[^"]*")* calcext:value-type="error"'
)
_TIME = re.compile(rb'office:value-type="time"([^>]*?) office:time-value="([^"]*)"')
_CODE = re.compile(
    rb'office:value-type="float" office:value="\d+"(?=[^>]*><text:p>0\d[\d -]*</text:p>)'
)
_LENGTH = re.compile(rb"PT(\d{1,4})H(\d\d)M(\d\d(?:\.\d+)?)S")


def with_values_as_text(cells: bytes) -> bytes | None:
    """None if it has no such cells. Text with no value of its own is read as it is shown."""
    changed = _TIME.sub(_as_moment, _CODE.sub(_TEXT, _ERROR.sub(_TEXT, cells)))
    return None if changed == cells else changed


def _as_moment(cell: re.Match[bytes]) -> bytes:
    """As the library spells a time in the other formats."""
    if found := _LENGTH.fullmatch(cell[2]):
        length = timedelta(hours=int(found[1]), minutes=int(found[2]), seconds=float(found[3]))
        if length.days < MOST_CLOCK_DAYS:
            moment = (datetime.combine(CLOCK_DAYS[1], time.min) + length).isoformat(" ")
            return b'%b%b office:string-value="%b"' % (_TEXT, cell[1], moment.encode())
    return _TEXT + cell[1]
