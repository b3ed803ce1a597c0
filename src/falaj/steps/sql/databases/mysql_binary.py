"""A query over MySQL's binary protocol, which PyMySQL lacks.

The text protocol rounds a FLOAT to six digits, and has no parameters but pasted ones.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from struct import Struct, pack
from typing import Any

from pymysql.constants import COMMAND, FIELD_TYPE, FLAG  # type: ignore[import-untyped]
from pymysql.protocol import FieldDescriptorPacket  # type: ignore[import-untyped]

from falaj.contract.errors import PermanentError

Reader = Callable[[Any], Any]
"""Takes one value from a row's packet."""

_BINARY_CHARSET = 63
_NO_FIXED_SCALE = 31
_UNSIGNED = 0x8000
_INTEGERS = {
    FIELD_TYPE.TINY: "<b",
    FIELD_TYPE.SHORT: "<h",
    FIELD_TYPE.YEAR: "<h",
    FIELD_TYPE.INT24: "<i",
    FIELD_TYPE.LONG: "<i",
    FIELD_TYPE.LONGLONG: "<q",
}
_MOMENT, _SPAN = Struct("<H5BI"), Struct("<?I3BI")


def execute(driver: Any, sql: str, values: Sequence[Any]) -> tuple[list[Any], Iterator[list[Any]]]:
    """The result's fields, and its rows as they arrive. Closing the connection drops the rest."""
    driver._execute_command(COMMAND.COM_STMT_PREPARE, sql)
    statement, columns, markers = driver._read_packet().read_struct("<xIHH")
    _fields(driver, markers)
    _fields(driver, columns)  # Their types may change once the parameters have values.
    if markers != len(values):
        raise PermanentError("The query has a ? outside quotes. Write a parameter as $name.")
    once_without_cursor = pack("<IBI", statement, 0, 1)
    driver._execute_command(COMMAND.COM_STMT_EXECUTE, once_without_cursor + _parameters(values))
    fields = _fields(driver, driver._read_packet().read_length_encoded_integer())
    return fields, _rows(driver, fields) if fields else iter(())


def holds_bytes(field: Any) -> bool:
    return field.charsetnr == _BINARY_CHARSET and field.type_code not in (
        FIELD_TYPE.JSON,
        FIELD_TYPE.DECIMAL,
        FIELD_TYPE.NEWDECIMAL,
    )


def _fields(driver: Any, count: int) -> list[Any]:
    fields = [driver._read_packet(FieldDescriptorPacket) for _ in range(count)]
    if fields:
        driver._read_packet()  # Marks their end.
    return fields


def _parameters(values: Sequence[Any]) -> bytes:
    if not values:
        return b""
    nulls = sum(1 << at for at, value in enumerate(values) if value is None)
    types, encoded = zip(*map(_parameter, values), strict=True)
    head = nulls.to_bytes((len(values) + 7) // 8, "little") + pack(f"<?{len(types)}H", True, *types)
    return head + b"".join(encoded)


def _parameter(value: Any) -> tuple[int, bytes]:
    match value:
        case None:
            return FIELD_TYPE.NULL, b""
        case int() if -(2**63) <= value < 2**63:
            return FIELD_TYPE.LONGLONG, pack("<q", value)
        case int() if 0 <= value < 2**64:
            return FIELD_TYPE.LONGLONG | _UNSIGNED, pack("<Q", value)
        case float() | Decimal() if not math.isfinite(value):
            raise PermanentError(f"A parameter is {value}, and MySQL has no such number.")
        case float():
            return FIELD_TYPE.DOUBLE, pack("<d", value)
        case int() | Decimal():
            return FIELD_TYPE.NEWDECIMAL, _sized(f"{Decimal(value):f}".encode())
        case bytes():
            return FIELD_TYPE.BLOB, _sized(value)
        case date() | time() | timedelta():
            code, parts = _time_parameter(value)
            return code, _sized(parts)
    return FIELD_TYPE.VAR_STRING, _sized(str(value).encode())


def _time_parameter(value: date | time | timedelta) -> tuple[int, bytes]:
    """Not as text, in which MySQL may take the time 01:02:03 for a day in 2001."""
    match value:
        case datetime():
            moment = value.astimezone(UTC) if value.tzinfo else value
            return FIELD_TYPE.DATETIME, _MOMENT.pack(*moment.timetuple()[:6], moment.microsecond)
        case date():
            return FIELD_TYPE.DATE, pack("<HBB", value.year, value.month, value.day)
        case time():
            clock = (value.hour, value.minute, value.second, value.microsecond)
            return FIELD_TYPE.TIME, _SPAN.pack(False, 0, *clock)
    span = abs(value)
    clock = (span.seconds // 3600, span.seconds // 60 % 60, span.seconds % 60, span.microseconds)
    return FIELD_TYPE.TIME, _SPAN.pack(span != value, span.days, *clock)


def _sized(data: bytes) -> bytes:
    size = len(data)
    return (pack("<B", size) if size < 251 else pack("<BQ", 0xFE, size)) + data


def _rows(driver: Any, fields: Sequence[Any]) -> Iterator[list[Any]]:
    # A row starts with a zero byte and two spare bits, then has a bit for each null.
    readers = [(1 << (10 + at), _reader(field)) for at, field in enumerate(fields)]
    head = (10 + len(fields) + 7) // 8
    while not (packet := driver._read_packet()).is_eof_packet():
        nulls = int.from_bytes(packet.read(head), "little")
        yield [None if nulls & bit else read(packet) for bit, read in readers]


def _reader(field: Any) -> Reader:
    """Decimals and times become text, since Python's types cannot hold all of MySQL's."""
    if layout := _INTEGERS.get(field.type_code):
        return _number(layout.upper() if field.flags & FLAG.UNSIGNED else layout)
    match field.type_code:
        case FIELD_TYPE.FLOAT:
            return _number("<f")
        case FIELD_TYPE.DOUBLE if field.scale < _NO_FIXED_SCALE:
            # The server leaves this to the client: a sum of DOUBLE(9, 2) has two places.
            unrounded = _number("<d")
            return lambda packet: round(unrounded(packet), field.scale)
        case FIELD_TYPE.DOUBLE:
            return _number("<d")
        case FIELD_TYPE.NEWDECIMAL if field.flags & FLAG.ZEROFILL:
            return lambda packet: f"{Decimal(packet.read_length_coded_string().decode()):f}"
        case FIELD_TYPE.BIT:
            return lambda packet: _bits(packet.read_length_coded_string(), field)
        case FIELD_TYPE.DATE:
            return lambda packet: _moment(packet)[:10]
        case FIELD_TYPE.DATETIME:
            return _moment
        case FIELD_TYPE.TIMESTAMP:
            return lambda packet: f"{_moment(packet)}Z"
        case FIELD_TYPE.TIME:
            return _span
    if holds_bytes(field):
        return lambda packet: packet.read_length_coded_string()
    return lambda packet: packet.read_length_coded_string().decode()


def _number(layout: str) -> Reader:
    unpack, size = Struct(layout).unpack, Struct(layout).size
    return lambda packet: unpack(packet.read(size))[0]


def _bits(data: bytes, field: Any) -> int:
    """A stored BIT comes as its bytes. A computed one, as the plan has it, may come as digits."""
    value = int.from_bytes(data)
    is_stored = field.org_table and not field.flags & FLAG.BINARY
    if is_stored or not data.isdigit():
        return value
    if len(data) != (field.length + 7) // 8 or value.bit_length() > field.length:
        return int(data)
    raise PermanentError(
        f"The column {field.name!r} is a computed BIT, and the server does not say whether it "
        f"means {int(data)} or {value}. In the query, add 0 to the BIT column that it comes from."
    )


def _parts(packet: Any, layout: Struct) -> tuple[Any, ...]:
    """The server leaves out the last parts if they are zero."""
    return layout.unpack(packet.read_length_coded_string().ljust(layout.size, b"\0"))


def _moment(packet: Any) -> str:
    text = "%04d-%02d-%02d %02d:%02d:%02d.%06d" % _parts(packet, _MOMENT)  # noqa: UP031 (faster)
    return text.removesuffix(".000000")


def _span(packet: Any) -> str:
    is_negative, days, hours, minutes, seconds, micros = _parts(packet, _SPAN)
    text = f"{'-' * is_negative}{days * 24 + hours:02}:{minutes:02}:{seconds:02}.{micros:06}"
    return text.removesuffix(".000000")
