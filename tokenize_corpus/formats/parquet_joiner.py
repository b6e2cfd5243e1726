"""Joins Parquet files of one schema into the file that a single writer would have made.

pyarrow encodes a file's row groups one after the other, which one core cannot do for many workers.
So each row group is encoded as a file of its own. Its pages are then the same wherever they lie,
and only the places that the footer gives for them have to change. The footer is in Thrift's
compact encoding, of which this module reads and writes as much as that needs.
"""

from io import BytesIO
from typing import Any

from tokenize_corpus.storage.files import OutputFile

_MAGIC = b"PAR1"
_LENGTH_BYTES = 4
# These are the numbers of fields in parquet.thrift.
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_PLACE, _GROUP_NUMBER = 1, 5, 7
_COLUMN_PLACE, _COLUMN_METADATA = 2, 3
_PAGE_PLACES = (9, 10, 11)

# A structure maps each field's number to its type and its value. A list is its items' type and
# its items. Integers are decoded, and every other value stays as bytes.
Struct = dict[int, tuple[int, Any]]

_TRUE, _FALSE, _BYTE, _INT16, _INT32, _INT64, _DOUBLE, _BINARY, _LIST = range(1, 10)
_STRUCT = 12
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}
# A field's step and a list's length share a byte with a type, if they are at most this.
_NIBBLE = 15


class ParquetJoiner:
    """The files must have no page index and no Bloom filter, which lie outside their row groups."""

    def __init__(self, file: OutputFile) -> None:
        self._file = file
        self._footer: Struct = {}
        self._groups: list[bytes] = []
        self._rows = 0
        file.write(_MAGIC)

    @property
    def is_empty(self) -> bool:
        return not self._footer

    def add(self, content: memoryview) -> None:
        footer_end = len(content) - len(_MAGIC) - _LENGTH_BYTES
        footer_start = footer_end - int.from_bytes(content[footer_end : -len(_MAGIC)], "little")
        self._footer = _read_struct(BytesIO(content[footer_start:footer_end]))
        distance = self._file.checksum.size - len(_MAGIC)
        for group in self._footer[_FILE_GROUPS][1][1]:
            _move(group, (_GROUP_PLACE,), distance)
            if _GROUP_NUMBER in group:  # Older versions of pyarrow write it, as an int16.
                group[_GROUP_NUMBER] = group[_GROUP_NUMBER][0], len(self._groups) % (1 << 15)
            for column in group[_GROUP_COLUMNS][1][1]:
                _move(column, (_COLUMN_PLACE,), distance)
                _move(column[_COLUMN_METADATA][1], _PAGE_PLACES, distance)
            self._groups.append(_struct_bytes(group))
        self._rows += self._footer[_FILE_ROWS][1]
        self._file.write(content[len(_MAGIC) : footer_start])

    def finish(self) -> None:
        fields = self._footer
        list_kind, (group_kind, _) = fields[_FILE_GROUPS]
        fields[_FILE_GROUPS] = list_kind, (group_kind, self._groups)
        fields[_FILE_ROWS] = fields[_FILE_ROWS][0], self._rows
        footer = _struct_bytes(fields)
        self._file.write(footer + len(footer).to_bytes(_LENGTH_BYTES, "little") + _MAGIC)


def _move(fields: Struct, places: tuple[int, ...], distance: int) -> None:
    for number in fields.keys() & places:
        kind, place = fields[number]
        if place:  # Zero means that there is no such place.
            fields[number] = kind, place + distance


def _read_struct(source: BytesIO) -> Struct:
    fields: Struct = {}
    number = 0
    while header := source.read(1)[0]:
        step, kind = divmod(header, 16)
        number = number + step if step else _read(source, _INT16)
        # The type of a boolean field is its value.
        fields[number] = kind, None if kind in (_TRUE, _FALSE) else _read(source, kind)
    return fields


def _struct_bytes(fields: Struct) -> bytes:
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
        return _read_struct(source)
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
        return value if isinstance(value, bytes) else _struct_bytes(value)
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
