"""The formats, as their real readers see them, and the manifest."""

import hashlib
import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sentencepiece
import xxhash
from support import CODECS, SpmOracle, ids_of, prose, run

from tokenize_corpus import UsageError, encode


def manifest(path):
    return json.loads(Path(path).read_text())


@pytest.fixture
def right_ids(corpus, model):
    return [ids for ids, _ in map(SpmOracle(model), corpus)]


def test_parquet_shards_open_in_pyarrow_and_datasets(right_ids, model, tmp_path, engine):
    result = encode("in.txt", "a/b", model=model, format="parquet", shard_size="3kB", engine=engine)
    names = sorted(os.listdir("a/b"))  # noqa: PTH208
    assert len(names) > 10
    assert names == [".manifest.json", *(f"part-{i:05}.parquet" for i in range(len(result.files)))]
    table = pq.read_table("a/b")
    assert table.schema == pa.schema([("input_ids", pa.list_(pa.int32()))])
    assert table["input_ids"].to_pylist() == right_ids

    import datasets

    rows = datasets.load_dataset("parquet", data_dir="a/b", cache_dir=str(tmp_path / "cache"))
    assert list(rows["train"]["input_ids"]) == right_ids


def test_a_name_ending_in_parquet_gives_one_file(right_ids, model):
    encode("in.txt", "out.parquet", model=model, shard_size=100)
    assert pq.read_table("out.parquet")["input_ids"].to_pylist() == right_ids
    assert manifest("out.parquet.manifest.json")["settings"]["format"] == "parquet"


def test_parquet_can_go_down_a_pipe(right_ids, model):
    data = run("--model", model, "--format", "parquet", "in.txt", "-").stdout
    assert pq.read_table(pa.BufferReader(data))["input_ids"].to_pylist() == right_ids


def test_row_groups_do_not_follow_the_chunks(right_ids, model, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.formats.parquet._ROW_GROUP_WEIGHT", 700)
    files = set()
    for chunk_size in (50, 1234, "1MB"):
        encode("in.txt", "out.parquet", model=model, chunk_size=chunk_size)
        files.add(Path("out.parquet").read_bytes())
    assert len(files) == 1
    assert pq.ParquetFile("out.parquet").num_row_groups > 10
    assert pq.read_table("out.parquet")["input_ids"].to_pylist() == right_ids


def test_small_files_share_a_shard(work, model):
    for number in range(50):
        Path(f"{number:02}.txt").write_text("Die Brücke\n")
    result = encode(sorted(work.iterdir()), "out", model=model, format="parquet")
    assert (result.records, len(result.files)) == (50, 1)


@pytest.mark.parametrize("backend", ["spm", "hf"])
@pytest.mark.parametrize("output_format", ["pieces", "ids", "parquet"])
def test_unknowns_count_the_same_in_every_format(backend, output_format, engine, work, model):
    options = {"model": model, "backend": backend, "format": output_format, "engine": engine}
    result = encode(iter(["a 𓀀𓀁 b"]), "out", **options)
    assert result.unknown_tokens == manifest(result.manifest)["unknown_tokens"] == 1
    assert result.unknown_rate == 1 / len(SpmOracle(model)("a 𓀀𓀁 b")[0])


def test_skip_empty_drops_and_counts_records_with_no_token(work, model, engine):
    texts = ["", "Die", " \u200b", "Brücke"]
    options = {"model": model, "format": "ids", "eos": True, "engine": engine}
    result = encode(iter(texts), "out.txt", skip_empty=True, **options)
    right = [[*SpmOracle(model)(text)[0], 2] for text in ("Die", "Brücke")]
    assert ids_of("out.txt") == right
    assert (result.records, result.skipped_records) == (2, 2)
    assert result.tokens == sum(map(len, right))


def test_skipped_records_make_no_empty_shard(work, model):
    texts = ["Die", *[""] * 50, "Brücke"]
    result = encode(
        iter(texts), "out", model=model, format="parquet", shard_size=9, skip_empty=True
    )
    assert [pq.read_table(path).num_rows for path in result.files] == [1, 1]


@pytest.mark.parametrize("output", ["out.txt", "out.parquet", "out/"])
def test_an_empty_input_gives_an_empty_output_and_a_warning(output, work, model):
    Path("in.txt").touch()
    options = ["--format", "parquet"] if output == "out/" else []
    done = run("--quiet", "--model", model, *options, "in.txt", output)
    assert done.stderr == "warning: the input is empty, so the output holds no records.\n"
    if output == "out.txt":
        assert Path(output).read_bytes() == b""
    else:
        assert pq.read_table(output).to_pydict() == {"input_ids": []}


def test_the_manifest_describes_the_run(right_ids, work, model, engine):
    Path("more.txt").write_text("𓀀\n")
    options = {"format": "parquet", "shard_size": "20kB", "engine": engine}
    encode(["in.txt", "more.txt"], "out", model=model, **options)
    found = manifest("out/.manifest.json")
    tokens = sum(map(len, right_ids))
    assert (found["format_version"], found["engine"]) == (1, engine)
    assert (found["records"], found["tokens"]) == (401, tokens + 2)
    assert found["unknown_tokens"] == sum(ids.count(0) for ids in right_ids) + 1
    assert found["tokenizer"]["sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    assert found["libraries"] == {"sentencepiece": sentencepiece.__version__}
    assert found["settings"] == {
        "dtype": "int32",
        "pack": None,
        "pack_tail": None,
        "pad_token": None,
        "keep_fields": [],
        "provenance": False,
        "backend": "spm",
        "special_tokens": [],
        "id_layout": "spm",
        "literal_specials": False,
        "format": "parquet",
        "bos_token": None,
        "eos_token": None,
        "rules": 2,
        "skip_empty": False,
        "text_field": "text",
        "record": "line",
        "encoding": "utf-8",
        "on_error": "stop",
        "compression": None,
        "per_file": False,
        "shard_size": 20_000,
    }
    assert [(i["path"], i["bytes"], i["records"], i["tokens"]) for i in found["inputs"]] == [
        (str(work / "in.txt"), Path("in.txt").stat().st_size, 400, tokens),
        (str(work / "more.txt"), 5, 1, 2),
    ]
    assert len(found["files"]) > 1
    for entry in found["files"]:
        path = work / "out" / entry["name"]
        rows = pq.read_table(path)["input_ids"].to_pylist()
        assert (entry["records"], entry["tokens"]) == (len(rows), sum(map(len, rows)))
        assert entry["bytes"] == path.stat().st_size
        assert entry["checksum"] == f"xxh3-128:{xxhash.xxh3_128_hexdigest(path.read_bytes())}"


@pytest.mark.parametrize("output", ["out.bin", "out.NPY", "out.jsonl", "out.jsonl.gz", "out/", "."])
def test_a_name_that_suggests_another_format_is_refused(output, corpus, model):
    with pytest.raises(UsageError, match="--format: pieces, ids, parquet"):
        encode("in.txt", output, model=model)


def test_text_is_no_folder_and_parquet_is_not_compressed_whole(corpus, model):
    with pytest.raises(UsageError, match="one file"):
        encode("in.txt", "out/", model=model, format="ids")
    with pytest.raises(UsageError, match="only text is compressed"):
        encode("in.txt", "out.parquet.gz", model=model)


@pytest.mark.parametrize("suffix", CODECS)
def test_text_is_compressed_by_its_name(suffix, work, model):
    Path("in.txt").write_text("\n".join(prose(2, 12_000)))
    encode("in.txt", "plain.txt", model=model, workers=1)
    results = []
    for options in ({"chunk_size": 5000}, {"workers": 1}):
        encode("in.txt", f"out{suffix}", model=model, **options)
        results.append(Path(f"out{suffix}").read_bytes())
    assert results[0] == results[1]
    assert CODECS[suffix].decompress(results[0]) == Path("plain.txt").read_bytes()
    encode(iter([]), f"empty{suffix}", model=model, workers=1)
    assert Path(f"empty{suffix}").read_bytes()
    assert CODECS[suffix].decompress(Path(f"empty{suffix}").read_bytes()) == b""
