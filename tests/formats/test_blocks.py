"""Every format that holds ids gives any range of its rows as arrays, and takes them back."""

import numpy as np
import pytest

from tokenize_corpus import encode
from tokenize_corpus.formats import binary, parquet, text
from tokenize_corpus.formats.base import StoredShard
from tokenize_corpus.formats.finished import open_finished
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.rows import Rows
from tokenize_corpus.storage.files import Checksum

OUTPUTS = {"o.bin": "megatron", "c.bin": "llmc", "o.parquet": "parquet", "o.txt": "ids"}


@pytest.fixture(params=[*OUTPUTS, "o.txt.zst"])
def finished(request, right_ids, model, monkeypatch):
    monkeypatch.setattr(parquet, "_ROW_GROUP_WEIGHT", 3000)
    monkeypatch.setattr(binary, "_ROWS_AT_ONCE", 70)
    monkeypatch.setattr(text, "_BLOCK_SIZE", 5000)
    name = OUTPUTS.get(request.param, "ids")
    encode("in.txt", request.param, model=model, format=name, eos=True, workers=1)
    return open_finished(request.param)


def test_a_range_of_rows(finished, right_ids):
    reader = finished.reader(finished.manifest.files[0])
    for rows in (range(400), range(1), range(399, 400), range(69, 301)):
        found = Rows.joined(list(reader.rows(rows)))
        ids, lengths = found.ids, found.lengths
        right = right_ids[rows.start : rows.stop]
        assert ids.tolist() == [number for row in right for number in row]
        assert lengths.tolist() == list(map(len, right))
        assert np.concatenate(list(reader.lengths(rows))).tolist() == lengths.tolist()


def test_reading_all_rows_leaves_at_most_a_footer_for_the_checksum(finished):
    entry, checksum = finished.manifest.files[0], Checksum()
    list(finished.format.reader(StoredShard(finished.store, entry, checksum)).rows(range(400)))
    assert checksum.size > 0.8 * entry.bytes
    assert str(finished.store.checksum_of(entry, checksum)) == entry.checksum


@pytest.mark.parametrize("rows", [[[7, 70_000], [], [0]], [[], []]])
def test_ids_become_lines(rows):
    block = Rows(np.array([n for row in rows for n in row]), np.array(list(map(len, rows))))
    lines = "".join(" ".join(map(str, row)) + "\n" for row in rows)
    assert FORMATS["ids"].render_rows(block) == lines.encode()
