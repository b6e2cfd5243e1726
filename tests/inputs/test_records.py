"""What a record is, whatever the chunks and wherever the bytes come from."""

import random
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support import (
    BOM,
    HfOracle,
    SpmOracle,
    as_pipe,
    ids_of,
    lines_of,
    only_message,
    prose,
    run,
    snapshot,
)

from tokenize_corpus import InputError, UsageError, encode


@pytest.mark.parametrize(
    ("data", "records"),
    [
        (b"a\rb\nc\r\nd", ["a\rb", "c", "d"]),
        ("a\u2028b\u2029c\x85d\x0be\x0cf\x1cg\n".encode(), ["a\u2028b\u2029c\x85d\x0be\x0cf\x1cg"]),
        ("\n\n   \n\u200b\n\n".encode(), ["", "", "   ", "\u200b", ""]),
        (b"ab\0cd\n", ["ab\0cd"]),
        (b"a\r\r\n\r\nb\r", ["a\r", "", "b\r"]),
        (BOM + b"a\n" + BOM + b"b\n", ["a", "\ufeffb"]),
        (BOM + b"\n", [""]),
        (BOM, []),
    ],
)
def test_records_at_every_chunk_size(data, records, work, lossless, texts_in):
    Path("in.txt").write_bytes(data)
    for chunk_size in range(1, len(data) + 2):
        for source in ("in.txt", as_pipe(data)):
            assert texts_in(source, chunk_size) == records, (source, chunk_size)
        Path("pipe").unlink()
    encode("in.txt", "out.txt", model=lossless, format="ids", chunk_size=2, workers=2)
    assert ids_of("out.txt") == [SpmOracle(lossless)(record)[0] for record in records]


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_lines_with_no_token_are_kept_and_nul_ends_nothing(backend, engine, work, model):
    Path("in.txt").write_text("\n   \n\u200b\nDie\0Brücke\n\n")
    encode("in.txt", "out.txt", model=model, backend=backend, engine=engine)
    assert [line.replace(" ", "") for line in lines_of("out.txt")] == [
        *["", "", ""],
        *["▁Die\0Brücke", ""],
    ]


@pytest.mark.parametrize(
    ("record", "data", "records"),
    [
        ("paragraph", b"a\nb\n\nc\n", ["a\nb", "c"]),
        ("paragraph", BOM + b"\r\n\r\na\r\n b\r\n \t\r\n\r\nc", ["a\n b", "c"]),
        ("paragraph", b"\n \n", []),
        ("paragraph", b"a\n\n ", ["a"]),
        ("file", BOM + b"a\r\n\r\nb\r\n", ["a\r\n\r\nb\r\n"]),
        ("file", b"a\n\nb", ["a\n\nb"]),
        ("%", BOM + b"a\r\n\nb\n%\r\n %\n%%\n%\n%\nc\n%", ["a\n\nb", " %\n%%", "c"]),
        ("%", b"%\na\n%\n\n", ["a"]),
        ("file", b"", [""]),
    ],
)
def test_records_of_several_lines(record, data, records, work, records_in, texts_in):
    Path("in.txt").write_bytes(data)
    options = {"separator" if record == "%" else "record": record}
    assert records_in("in.txt", **options) == records
    for chunk_size in range(1, len(data) + 2):
        for source in ("in.txt", as_pipe(data)):
            assert texts_in(source, chunk_size, **options) == records
        Path("pipe").unlink()


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_a_record_with_line_breaks_stays_on_the_fast_engine(backend, corpus, model, kernel):
    options = {"model": model, "backend": backend, "format": "ids", "engine": "fast"}
    encode("in.txt", "out.txt", record="file", match_specials=backend == "hf", **options)
    oracle = (SpmOracle if backend == "spm" else HfOracle)(model)
    assert ids_of("out.txt") == [oracle("\n".join([*corpus, ""]))[0]]


def test_files_follow_one_another_and_never_run_together(work, lossless):
    contents = {"z.txt": b"one", "é b.txt": b"", "a.txt": BOM + b"two\r\nthree"}
    for name, data in contents.items():
        Path(name).write_bytes(data)
    run("--model", lossless, "--format", "ids", *contents, "-", "z.txt", "out.txt", input=b"four")
    records = ["one", "two", "three", "four", "one"]
    assert ids_of("out.txt") == [SpmOracle(lossless)(record)[0] for record in records]


@pytest.mark.parametrize("backend", ["spm", "hf"])
@pytest.mark.parametrize("output_format", ["pieces", "ids", "parquet"])
def test_workers_chunks_and_engine_never_change_a_byte(
    backend, output_format, corpus, models, kernel
):
    results = []
    settings = [(1, "1MB", "library"), (1, 97, "fast"), (2, "1KiB", "library"), (5, 333, "fast")]
    for number, (workers, chunk_size, engine) in enumerate(settings):
        result = encode(
            ["in.txt", "in.txt"],
            f"out{number}",
            model=models["swiss"],
            backend=backend,
            special_token="<year>",
            format=output_format,
            eos=True,
            skip_empty=True,
            shard_size="17kB",
            workers=workers,
            chunk_size=chunk_size,
            engine=engine,
        )
        counts = (result.records, result.tokens, result.unknown_tokens, result.skipped_records)
        results.append((counts, [path.read_bytes() for path in result.files]))
    assert results[0][0][0] == 2 * sum(map(bool, corpus))
    assert all(result == results[0] for result in results)


def test_a_file_a_pipe_and_strings_give_the_same_shards(corpus, model):
    sources = ["in.txt", as_pipe(Path("in.txt").read_bytes()), iter(corpus)]
    results = [
        encode(source, f"out{i}", model=model, format="parquet", shard_size=5000, chunk_size=700)
        for i, source in enumerate(sources)
    ]
    shards = [[path.read_bytes() for path in result.files] for result in results]
    assert len(shards[0]) > 3
    assert shards[0] == shards[1] == shards[2]


def test_a_record_larger_than_a_chunk_or_a_shard_is_written_whole(work, model, engine):
    lines = ["kurz", " ".join(prose(9, 50)), "", "Ende", " ".join(prose(10, 50))]
    Path("in.txt").write_text("\n".join(lines))
    result = encode(
        "in.txt", "out", model=model, format="parquet", chunk_size=64, shard_size=500, engine=engine
    )
    assert [path.name for path in result.files] == ["part-00000.parquet", "part-00001.parquet"]
    shards = [pq.read_table(path)["input_ids"].to_pylist() for path in result.files]
    right = [SpmOracle(model)(line)[0] for line in lines]
    assert shards == [right[:2], right[2:]]


@pytest.mark.parametrize("chunk_size", [50, "1MB"])
def test_invalid_utf8_names_the_first_bad_file_and_line(chunk_size, engine, corpus, work, model):
    lines = [line.encode() for line in corpus]
    lines[200] = "Zürich".encode("latin-1")
    lines[random.Random(0).randrange(201, 400)] = b"\xff"
    Path("bad.txt").write_bytes(b"\n".join(lines))
    before = snapshot(work)
    options = ["--model", model, "--engine", engine, "--chunk-size", chunk_size, "--skip-empty"]
    done = run(*options, "in.txt", "bad.txt", "out.txt", status=1)
    assert "bad.txt, line 201: invalid UTF-8 (0xFC at byte 2)" in only_message(done.stderr)
    # On a slow machine there is time for a checkpoint.
    kept = ".out.txt.unfinished." if "work so far is kept" in done.stderr else "/"
    assert {name: data for name, data in snapshot(work).items() if kept not in name} == before


@pytest.mark.parametrize("change", [b"", b"more\n" * 100_000])
def test_an_input_that_changes_in_mid_run_fails_it(change, corpus, model):
    def tamper(progress):
        if progress.records:
            Path("in.txt").write_bytes(change)

    with pytest.raises(InputError, match="changed while"):
        encode("in.txt", "out.txt", model=model, chunk_size=100, progress=tamper)
    assert not Path("out.txt").exists()


@pytest.mark.skipif(not Path("/proc/version").exists(), reason="needs /proc")
def test_a_file_that_claims_to_be_empty_is_read(work, model):
    assert encode("/proc/version", "out.txt", model=model).records == 1


class TestFromPython:
    def test_each_string_is_one_record(self, tokenize, lossless):
        texts = ["a\nb", "", "c\r\n", "\ufeffd"]
        assert tokenize(texts, model=lossless) == list(map(SpmOracle(lossless), texts))

    def test_lists_hold_inputs_and_other_iterables_hold_texts(self, corpus, work, model):
        assert encode(["in.txt", ["a", "b"], Path("in.txt")], "a.txt", model=model).records == 802
        assert encode(work.glob("in.*"), "b.txt", model=model).records == 400
        assert encode((text for text in ["in.txt"]), "c.txt", model=model).records == 1
        assert encode(iter([]), "d.txt", model=model).records == 0

    def test_bad_items_are_named(self, work, model, engine):
        with pytest.raises(InputError, match="item 2: found NoneType"):
            encode(iter(["a", None]), "out.txt", model=model, engine=engine)
        with pytest.raises(InputError, match="item 3: invalid UTF-8"):
            encode(iter(["a", "b\nc", "\ud800"]), "out.txt", model=model, engine=engine)
        assert snapshot(work) == {}

    @pytest.mark.parametrize("inputs", [{"a.txt", "b.txt"}, b"a.txt", 3, []])
    def test_what_has_no_order_or_no_text_is_refused(self, inputs, work, model):
        with pytest.raises(UsageError, match="input"):
            encode(inputs, "out.txt", model=model)

    def test_a_list_of_texts_is_told_how_to_pass_them(self, work, model):
        with pytest.raises(InputError, match=r"iter\(texts\)"):
            encode(["A sentence. " * 40, "Another."], "out.txt", model=model)
