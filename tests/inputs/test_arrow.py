"""Arrow files give their rows, and damage is never taken for text."""

from pathlib import Path

import pyarrow as pa
import pytest
from support import prose

from tokenize_corpus import InputError

TEXTS = ["Zürich", "", "two\nlines\r\n", "😀\0", *prose(3, 40)]
KINDS = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]


def write_arrow(name, table, new=pa.ipc.new_stream, rows=10, **options):
    with new(name, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_streams_and_files(kind, work, records_in, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.inputs.readers.columnar.BATCH_BYTES", 200)
    table = pa.table({"id": range(len(TEXTS)), "text": pa.array(TEXTS, kind)})
    write_arrow("a.arrow", table)
    write_arrow("b.ARROW", table, pa.ipc.new_file, rows=100, compression="zstd")
    write_arrow("none.arrow", table[:0])
    found = records_in(["a.arrow", "none.arrow", "b.ARROW"], chunk_size=500, workers=1)
    assert found == TEXTS * 2


def test_bad_rows_have_their_place(work, records_in):
    values = pa.array([b"a", b"b", None, b"d\xff"]).view(pa.string())
    write_arrow("in.arrow", pa.table({"text": values, "n": range(4)}), rows=2)
    with pytest.raises(InputError, match=r"in\.arrow, row 3: the field 'text' is null"):
        records_in("in.arrow", workers=1)
    assert records_in("in.arrow", on_error="replace", workers=1) == ["a", "b", "", "d\ufffd"]
    with pytest.raises(InputError, match=r"no field 'body' \(found: text, n\)"):
        records_in("in.arrow", text_field="body", workers=1)


@pytest.mark.parametrize("new", [pa.ipc.new_stream, pa.ipc.new_file])
def test_damage_stops_the_run(new, work, records_in):
    write_arrow("whole", pa.table({"text": ["one", "three", "seven"]}), new)
    whole = Path("whole").read_bytes()
    offsets = b"".join(n.to_bytes(4, "little") for n in (3, 8))
    scrambled = whole.replace(offsets, offsets[4:] + offsets[:4])
    for data in (b"", b"plain text", whole[:40], whole[:-20], scrambled):
        Path("in.arrow").write_bytes(data)
        with pytest.raises(InputError, match=r"cannot read in\.arrow as Arrow"):
            records_in("in.arrow", on_error="skip", workers=1)
    with pytest.raises(InputError, match="--input-format arrow"):
        records_in("whole", workers=1)
    assert records_in("whole", input_format="arrow", workers=1) == ["one", "three", "seven"]
