"""JSON Lines, Parquet, compression and encodings give the records of the clean text."""

import gzip
import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BOM, CODECS, json_lines, prose, write_files

from tokenize_corpus import InputError, UsageError, encode
from tokenize_corpus.inputs.finding import input_at
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.json_lines import _unquoted

TEXTS = ["Zürich", "", "two\nlines\r\n", ' "q" \\ \t', "😀\u2028\0", *prose(3, 40)]
CLEAN = json_lines(TEXTS)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        BOM + CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.rstrip(),
        b"\n" + CLEAN.replace(b"\n", b"\n \r\n\n"),
        CLEAN.replace(b"\n", b"\n" + BOM),
        CLEAN.replace(b'"id"', b'"score": NaN, "id"'),
        "\n".join(json.dumps({"text": text}, ensure_ascii=False) for text in TEXTS).encode(),
        "".join(f'{{ "text" :  {json.dumps(text)} \t}}\n' for text in TEXTS).encode(),
    ],
    ids=["clean", "windows", "unended", "blank", "joined", "nan", "unescaped", "spaced"],
)
def test_json_lines_as_people_save_them(data, work, records_in):
    write_files({"é b.JSON": data, "in.ndjson.GZ": gzip.compress(data)})
    for chunk_size in (7, 300, "1MB"):
        assert records_in(["é b.JSON", "in.ndjson.GZ"], chunk_size=chunk_size) == TEXTS * 2


@pytest.mark.parametrize("field", ["meta.body", "a.b", 'q"uote'])
def test_nested_and_odd_fields(field, work, records_in):
    rows = [{"text": 1, "meta": {"body": t, "n": 1}, "a.b": t, 'q"uote': t} for t in TEXTS]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pq.write_table(pa.Table.from_pylist(rows), "in.parquet", row_group_size=7)
    assert records_in(["in.jsonl", "in.parquet"], text_field=field) == TEXTS * 2


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.binary(), pa.dictionary(pa.int32(), pa.string())]
)
def test_parquet(kind, work, records_in):
    table = pa.table({"id": range(len(TEXTS)), "text": pa.array(TEXTS).cast(kind)})
    pq.write_table(table, "in.PARQUET", row_group_size=10)
    pq.write_table(table.slice(0, 0), "none.parquet")
    pq.ParquetWriter("no_groups.parquet", table.schema).close()
    for chunk_size in (50, "1MB"):
        inputs = ["none.parquet", "in.PARQUET", "no_groups.parquet"]
        assert records_in(inputs, chunk_size=chunk_size) == TEXTS


@pytest.mark.parametrize("short_rows", [0, 3000])
def test_parquet_is_read_in_bounded_steps_whatever_its_mean_says(short_rows, work):
    texts = pa.DictionaryArray.from_arrays([0] * short_rows + [1] * 3000, ["a", "ab " * 7000])
    pq.write_table(pa.table({"text": texts}), "in.parquet", store_schema=False)
    plan = Plan([input_at("in.parquet", None)], ReadOptions(), 1 << 20)
    before, most, size = pa.total_allocated_bytes(), 0, 0
    for chunk in plan.chunks(plan.start, 0):
        most = max(most, pa.total_allocated_bytes() - before)
        size += len(chunk.span.data)
    assert size == 2 * short_rows + 3000 * 21001
    assert most < size / 3


@pytest.mark.parametrize("suffix", CODECS)
def test_every_member_of_an_archive_is_read(suffix, corpus, records_in):
    data, pack = Path("in.txt").read_bytes(), CODECS[suffix].compress
    name = f"in.txt{suffix.upper()}"
    Path(name).write_bytes(pack(data[:1001]) + pack(b"") + pack(data[1001:]))
    assert records_in(name, chunk_size=999) == corpus


def test_a_gzip_header_may_lie_across_two_reads(work, records_in, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.inputs.blocks._PACKED_READ_SIZE", 3)
    for text in (b"a\n", b"", b"b\n"):
        with gzip.open("a long name.txt.gz", "ab") as member:
            member.write(text)
    assert records_in("a long name.txt.gz", workers=1) == ["a", "b"]


@pytest.mark.parametrize("suffix", CODECS)
def test_a_damaged_archive_always_fails(suffix, corpus, records_in):
    member = CODECS[suffix].compress(Path("in.txt").read_bytes())
    whole = member * 2
    cuts = {0, 1, len(member) // 2, len(member) + 1, len(member) + 20, len(whole) - 1}
    for data in [*(whole[:cut] for cut in cuts), member + b"x" + member[1:]]:
        Path(f"in{suffix}").write_bytes(data)
        with pytest.raises(InputError, match=rf"in\{suffix}: .*(truncated|damaged)"):
            records_in(f"in{suffix}", on_error="skip", overwrite=True)


def test_archives_that_wait_their_turn_on_disk_keep_their_order(work, records_in, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.inputs.read_ahead._MEMORY_BYTES", 1)
    monkeypatch.setattr("tokenize_corpus.inputs.read_ahead._SPOOL_BYTES", 9000)
    monkeypatch.setattr("tokenize_corpus.util.compression._BLOCK_SIZE", 1000)
    parts = [prose(seed, 150) for seed in range(6)]
    write_files(
        {f"d/{i}.gz": gzip.compress("\n".join([*p, ""]).encode()) for i, p in enumerate(parts)}
    )
    assert records_in("d", workers=4, chunk_size=2000) == [line for part in parts for line in part]


def test_chunks_and_workers_never_move_a_shard(mixed_inputs, model):
    generator = random.Random(0)
    results = []
    for number in range(4):
        options = {"workers": generator.randint(1, 3), "chunk_size": generator.randint(50, 9000)}
        result = encode(
            "d", f"o{number}", model=model, format="parquet", shard_size=7000, **options
        )
        results.append([path.read_bytes() for path in result.files])
    assert len(results[0]) > 5
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("encoding", ["cp1252", "UTF-16", "utf-16-be", "utf-8-sig", "utf-32"])
def test_another_encoding(encoding, work, records_in):
    text = "Zürich €\r\n\r\nGenève"
    data = text.encode(encoding)
    write_files({"a.txt": data, "b.txt.gz": gzip.compress(data)})
    Path("c.jsonl").write_text('{"text": "Zürich €"}', encoding)
    found = records_in(["a.txt", "b.txt.gz", "c.jsonl"], encoding=encoding, chunk_size=3)
    assert found == [*text.splitlines() * 2, "Zürich €"]


@pytest.mark.parametrize("chunk_size", [1, "1MB"])
@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("in.txt", "a\nZürich".encode("latin-1"), "line 2: invalid UTF-8.*--encoding"),
        ("in.jsonl", '\n{"text": "ü"}'.encode("latin-1"), "line 2: invalid UTF-8.*--encoding"),
        ("in.txt", "a\nb".encode("utf-16"), "--encoding utf-16"),
        ("in.txt", "a\nb".encode("utf-16-le"), "--encoding utf-16-le"),
        ("in.txt", "Zürich\nb".encode("utf-16-be"), "--encoding utf-16-be"),
        ("in.txt", b"a\rb\r", "CR alone"),
        ("in.jsonl", CLEAN.replace(b"\n", b"\r"), "CR alone"),
        ("in.jsonl", json.dumps([{"text": "a"}]).encode(), "array.*--input-format json"),
        ("in.jsonl", json.dumps([{"text": "a"}], indent=2).encode(), "one JSON array"),
        ("in.json", json.dumps({"text": "a"}, indent=2).encode(), "spread over lines"),
        ("in.txt", gzip.compress(b"a", mtime=0), "not text but gzip"),
        ("in.gz", b"plain", "not gzip"),
        ("in.parquet", b"plain", "as Parquet"),
    ],
    ids=range(13),
)
def test_a_file_of_another_kind_names_the_cause(name, data, cause, chunk_size, work, records_in):
    Path(name).write_bytes(data)
    with pytest.raises(InputError, match=rf"{name}.*{cause}"):
        records_in(name, chunk_size=chunk_size)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.txt", {"text_field": "body"}),
        ("in.jsonl", {"record": "paragraph"}),
        ("in.jsonl", {"separator": "%"}),
        ("in.txt", {"separator": " "}),
        ("in.txt", {"separator": "%", "record": "line"}),
        ("in.parquet", {"encoding": "latin-1"}),
        ("in.txt", {"encoding": "klingon"}),
        ("in.txt", {"encoding": "hex"}),
    ],
)
def test_an_option_that_fits_no_input_is_refused(name, options, work, records_in):
    Path(name).touch()
    with pytest.raises(UsageError, match=f"--{next(iter(options)).replace('_', '-')}"):
        records_in(name, **options)


@given(
    st.lists(st.text(st.sampled_from('a é"\\/\b\f\n\r\t\0😀\u0800{}')), min_size=1), st.booleans()
)
def test_the_kernel_unquotes_as_json_does(kernel, texts, only_ascii):
    lines = "".join(json.dumps({"text": t}, ensure_ascii=only_ascii) + "\r\n" for t in texts)
    found = _unquoted(lines.replace("/", "\\/").encode(), "text")
    assert found == b"".join(text.encode() + b"\xff" for text in texts)


@pytest.mark.parametrize(
    "lines",
    [
        b'{"text":"a"}{"text":"b"}\n\n',
        b'{"text":"a"\n}{"text":"b"}\n',
        b'{"text":"a\tb"}\n',
        b'{"text":"a\xffb"}\n',
        b'{"text":"a\xc3\\u00a9"}\n',
        b'{"text":"\\udc00\\ud800"}\n',
        b'{"text":"\\x41"}\n',
        b'{"text":["a"]}\n',
    ],
)
def test_what_only_looks_like_json_lines_is_a_bad_record(lines, work, records_in):
    Path("in.jsonl").write_bytes(b'{"text":"fine"}\n' + lines)
    with pytest.raises(InputError, match=r"in\.jsonl, line 2"):
        records_in("in.jsonl")
