"""Joins Parquet files of one schema into the file that a single writer would have made.

pyarrow encodes a file's row groups one after the other, which one core cannot do for many workers.
So each row group is encoded as a file of its own. Its pages are then the same wherever they lie,
and only the places that the footer gives for them have to change.
"""

from io import BytesIO

from tokenize_corpus.formats.thrift import Struct, read_struct, struct_bytes
from tokenize_corpus.storage.files import OutputFile

_MAGIC = b"PAR1"
_LENGTH_BYTES = 4
# These are the numbers of fields in parquet.thrift.
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_PLACE, _GROUP_NUMBER = 1, 5, 7
_COLUMN_PLACE, _COLUMN_METADATA = 2, 3
_PAGE_PLACES = (9, 10, 11)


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
        self._footer = read_struct(BytesIO(content[footer_start:footer_end]))
        distance = self._file.checksum.size - len(_MAGIC)
        for group in self._footer[_FILE_GROUPS][1][1]:
            _move(group, (_GROUP_PLACE,), distance)
            if _GROUP_NUMBER in group:  # Older versions of pyarrow write it, as an int16.
                group[_GROUP_NUMBER] = group[_GROUP_NUMBER][0], len(self._groups) % (1 << 15)
            for column in group[_GROUP_COLUMNS][1][1]:
                _move(column, (_COLUMN_PLACE,), distance)
                _move(column[_COLUMN_METADATA][1], _PAGE_PLACES, distance)
            self._groups.append(struct_bytes(group))
        self._rows += self._footer[_FILE_ROWS][1]
        self._file.write(content[len(_MAGIC) : footer_start])

    def finish(self) -> None:
        fields = self._footer
        list_kind, (group_kind, _) = fields[_FILE_GROUPS]
        fields[_FILE_GROUPS] = list_kind, (group_kind, self._groups)
        fields[_FILE_ROWS] = fields[_FILE_ROWS][0], self._rows
        footer = struct_bytes(fields)
        self._file.write(footer + len(footer).to_bytes(_LENGTH_BYTES, "little") + _MAGIC)


def _move(fields: Struct, places: tuple[int, ...], distance: int) -> None:
    for number in fields.keys() & places:
        kind, place = fields[number]
        if place:  # Zero means that there is no such place.
            fields[number] = kind, place + distance
