"""Thrift's compact encoding, as far as a Parquet footer needs it to be read and written back."""

from io import BytesIO
from typing import Any

# A structure maps each field's number to its type and its value. A list is its items' type and
# its items. Integers are decoded, and every other value stays as bytes.
Struct = dict[int, tuple[int, Any]]

_TRUE, _FALSE, _BYTE, _INT16, _INT32, _INT64, _DOUBLE, _BINARY, _LIST = range(1, 10)
_STRUCT = 12
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}
# A field's step and a list's length share a byte with a type, if they are at most this.
_NIBBLE = 15


def read_struct(source: BytesIO) -> Struct:
    fields: Struct = {}
    number = 0
    while header := source.read(1)[0]:
        step, kind = divmod(header, 16)
        number = number + step if step else _read(source, _INT16)
        # The type of a boolean field is its value.
        fields[number] = kind, None if kind in (_TRUE, _FALSE) else _read(source, kind)
    return fields


def struct_bytes(fields: Struct) -> bytes:
    parts, last = [], 0
    for number, (kind, value) in fields.items():
        is_near = 0 < number - last <= _NIBBLE
        parts.append(bytes([(number - last) * 16 * is_near + kind]))
        parts.append(b"" if is_near else _bytes_of(number, _INT16))
        parts.append(b"" if value is None else _bytes_of(value, kind))
        last = number
    return b"".join(parts) + b"\0"


def _read(source: BytesIO, kind: int) -> Any:
    if kind == _STRUCT:
        return read_struct(source)
    if kind == _LIST:
        count, item_kind = divmod(source.read(1)[0], 16)
        count = _read_unsigned(source) if count == _NIBBLE else count
        return item_kind, [_read(source, item_kind) for _ in range(count)]
    if kind in (_INT16, _INT32, _INT64):
        half, is_negative = divmod(_read_unsigned(source), 2)
        return ~half if is_negative else half
    return source.read(_read_unsigned(source) if kind == _BINARY else _FIXED_SIZES[kind])


def _bytes_of(value: Any, kind: int) -> bytes:
    if kind == _STRUCT:
        # A structure that will not change again may be kept as bytes, which take less memory.
        return value if isinstance(value, bytes) else struct_bytes(value)
    if kind == _LIST:
        item_kind, items = value
        length = _unsigned_bytes(len(items)) if len(items) >= _NIBBLE else b""
        header = bytes([min(len(items), _NIBBLE) * 16 + item_kind])
        return header + length + b"".join(_bytes_of(item, item_kind) for item in items)
    if kind in (_INT16, _INT32, _INT64):
        return _unsigned_bytes(2 * value if value >= 0 else 2 * ~value + 1)
    return (_unsigned_bytes(len(value)) if kind == _BINARY else b"") + bytes(value)


def _read_unsigned(source: BytesIO) -> int:
    number = shift = 0
    while (byte := source.read(1)[0]) >= 128:
        number, shift = number | (byte - 128) << shift, shift + 7
    return number | byte << shift


def _unsigned_bytes(number: int) -> bytes:
    digits = bytearray()
    while number >= 128:
        number, digit = divmod(number, 128)
        digits.append(digit + 128)
    return bytes([*digits, number])
