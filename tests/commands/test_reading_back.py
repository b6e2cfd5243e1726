"""TokenDataset, inspect and decode, on every format."""

import json
import os
import pickle
import pty
import random
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
from support import HfOracle, SpmOracle, edited_json, only_message, run

from tokenize_corpus import (
    TokenDataset,
    TokenizerError,
    VerificationError,
    decode,
    encode,
    inspect,
    mix,
)

SHARDS = {"shard_size": "9kB"}
OUTPUTS = {
    "pieces.txt": {},
    "pieces.txt.xz": {},
    "ids.txt": {"format": "ids"},
    "ids.txt.gz": {"format": "ids"},
    "ids.zst": {"format": "ids"},
    "ids.bz2": {"format": "ids"},
    "one.parquet": {},
    "parquet": {"format": "parquet", "provenance": True} | SHARDS,
    "megatron": {"format": "megatron"} | SHARDS,
    "train.bin": {"format": "fairseq", "dtype": "uint32"},
    "flat": {"format": "bin"} | SHARDS,
    "llmc": {"format": "llmc"} | SHARDS,
    "one.ds": {"format": "nanotron"},
    "olmo": {"format": "olmo"} | SHARDS,
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for name, value in {
        "commands.encode.work._MEMBER_INPUT_SIZE": 3000,
        "formats.text._BLOCK_SIZE": 1000,
        "formats.parquet._ROW_GROUP_WEIGHT": 1500,
        "formats.binary._ROWS_AT_ONCE": 30,
        "formats.binary._TOKENS_AT_ONCE": 100,
        "storage.files._READ_SIZE": 64,
    }.items():
        monkeypatch.setattr(f"tokenize_corpus.{name}", value)


@pytest.mark.parametrize("output", OUTPUTS)
def test_every_format_gives_the_librarys_ids_and_text(output, corpus, model):
    corpus.append("a 𓀀𓀁 b")
    Path("in.txt").write_text("\n".join(corpus))
    encode("in.txt", output, model=model, id_layout="xlmr", eos=True, workers=1, **OUTPUTS[output])
    oracle = SpmOracle(model, xlmr=True)
    right = [[*oracle(line)[0], 2] for line in corpus]
    dataset = TokenDataset(output)
    assert [row.tolist() for row in dataset] == right
    order = random.Random(0).sample(range(-len(right), len(right)), 60)
    for copy in (dataset, pickle.loads(pickle.dumps(dataset))):
        assert [copy[np.int64(n)].tolist() for n in order] == [right[n] for n in order]
    assert [row.tolist() for row in dataset[5:50:7]] == right[5:50:7]
    assert (len(dataset), dataset[0].dtype, dataset[0].flags.writeable) == (
        len(right),
        "int64",
        True,
    )
    with pytest.raises(IndexError):
        dataset[len(right)]

    kind = str if "pieces" in output else int  # Only pieces keep the text of an unknown token.
    processor = oracle.processor
    assert list(decode(output)) == [
        processor.decode(processor.encode(t, out_type=kind)) for t in corpus
    ]

    lengths, sizes = inspect(output).lengths, list(map(len, right))
    assert (lengths.shortest, lengths.longest) == (min(sizes), max(sizes))
    assert (lengths.median, lengths.mean) == (statistics.median_low(sizes), statistics.mean(sizes))
    assert sum(entry.rows for entry in lengths.histogram) == len(right)
    for entry in lengths.histogram:
        assert entry.rows == sum(entry.shortest <= size <= entry.longest for size in sizes)
    assert list(inspect(output, record=7).record.ids) == right[7]


@pytest.mark.parametrize("backend", ["spm", "hf"])
@pytest.mark.parametrize("output", ["out.txt", "out.parquet"])
def test_a_lossless_model_gives_the_text_back(backend, output, work, lossless):
    texts = ["  a\tb  ", "", "𓀀 <0x20> \r\nü", "x\ny"]
    options = {"model": lossless, "backend": backend, "bos": True, "eos": True}
    encode(iter(texts), output, **options)
    assert list(decode(output)) == texts


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_special_tokens_are_spelled_out(backend, work, model):
    text, special = "<year> 2020 </s> die", ["<year>", "</s>"]
    options = {"backend": backend, "special_token": special, "literal_specials": True, "eos": True}
    encode(iter([text]), "out.parquet", model=model, **options)
    assert next(decode("out.parquet")).replace(" ", "") == text.replace(" ", "")
    encode(iter(["die", "die"]), "out.parquet", model=model, pack=99, **options)
    assert next(decode("out.parquet")).replace(" ", "") == "die</s>die</s>"


def test_gpt2_as_its_library_decodes_it(corpus, hub_file):
    model = hub_file("openai-community/gpt2", "tokenizer.json")
    encode("in.txt", "out.bin", model=model, format="bin", eos_token="<|endoftext|>")
    assert run("decode", "out.bin").stdout == Path("in.txt").read_bytes()


def test_a_piece_that_took_in_a_space_has_its_id(work, models):
    def edit(spec):
        next(t for t in spec["added_tokens"] if t["content"] == "<mask>")["lstrip"] = True

    model = edited_json(models.json("identity"), work / "tokenizer.json", edit)
    encode(iter(["a <mask> 𓀀"]), "out.txt", model=model)
    assert "<0x20><mask>" in Path("out.txt").read_text()
    assert TokenDataset("out.txt")[0].tolist() == HfOracle(model)("a <mask> 𓀀")[0]


def test_the_command_line(right_ids, corpus, model):
    Path("in.txt").rename("日本\x1b[2J.txt")
    encode("*.txt", "out", model=model, format="megatron", eos=True)
    tokens = sum(map(len, right_ids))
    report = run("inspect", "out").stdout.decode()
    for part in ("megatron of uint16", str(model), "eos_token=</s>", f"{tokens:,}", "█"):
        assert part in report
    assert "日本\\x1b[2J.txt" in report
    figures = json.loads(run("inspect", "--json", "out").stdout)
    assert figures.items() >= json.loads(Path("out/.manifest.json").read_text()).items()
    assert figures["unknown_rate"] == sum(ids.count(0) for ids in right_ids) / tokens
    assert figures["lengths"]["longest"] == max(map(len, right_ids))
    shown = run("inspect", "out", "--record", 1).stdout.decode()
    assert " ".join(map(str, right_ids[1])) in shown
    assert " ".join(SpmOracle(model).processor.id_to_piece(right_ids[1])) in shown
    assert "from 0 to 399" in only_message(run("inspect", "out", "--record", 400, status=2).stderr)
    with Path("/dev/full").open("wb") as full:
        assert "Make room" in only_message(run("decode", "out", stdout=full, status=1).stderr)


def test_decoded_text_cannot_steer_a_terminal(work, lossless):
    encode(iter(["a\x1b[2Jb"]), "out.txt", model=lossless)
    assert run("decode", "out.txt").stdout == b"a\x1b[2Jb\n"
    reader, terminal = pty.openpty()
    run("decode", "out.txt", stdout=terminal)
    assert os.read(reader, 100) == b"a\\x1b[2Jb\r\n"
    os.close(reader)
    os.close(terminal)


def test_a_moved_tokenizer_an_empty_output_and_a_damaged_one(corpus, models):
    shutil.copy(models["plain"], "my.model")
    encode("in.txt", "out.parquet", model="my.model")
    Path("my.model").unlink()
    assert inspect("out.parquet").rows == len(TokenDataset("out.parquet")) == len(corpus)
    with pytest.raises(TokenizerError, match="Say where it is with --model"):
        decode("out.parquet")
    with pytest.raises(TokenizerError, match="not the tokenizer that made"):
        decode("out.parquet", model=models["swiss"])
    processor = sentencepiece.SentencePieceProcessor(model_file=str(models["plain"]))
    assert next(decode("out.parquet", model=models["plain"])) == processor.decode(
        processor.encode(corpus[0])
    )
    for name, options in OUTPUTS.items():
        encode(iter([]), name, model=models["plain"], workers=1, **options)
        assert (list(TokenDataset(name)), inspect(name).lengths) == ([], None)
    size = Path("out.parquet").stat().st_size
    for length in (size, size - 1):
        Path("out.parquet").write_bytes(bytes(length))
        with pytest.raises(VerificationError, match="has changed since it was written"):
            TokenDataset("out.parquet")[0]


def read_in_every_way(output):
    yield lambda: TokenDataset(output)[-1]
    yield lambda: inspect(output)
    yield lambda: list(decode(output))


@pytest.mark.parametrize("output", ["ids.txt", "parquet", "megatron", "flat"])
@pytest.mark.parametrize("change", [-1, 1])
def test_a_row_count_that_was_edited_gives_no_wrong_row(output, change, corpus, model):
    def edit(manifest):
        for counts in (manifest, manifest["inputs"][0], manifest["files"][0]):
            counts["records"] += change

    path = encode("in.txt", output, model=model, workers=1, **OUTPUTS[output]).manifest
    edited_json(path, path, edit)
    with pytest.raises(VerificationError, match="has changed"):
        TokenDataset(output)[-1]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("output", ["megatron", "flat", "train.bin", "parquet"])
def test_damage_anywhere_gives_our_error_or_none(output, seed, corpus, model):
    """Only `verify` reads the checksums, so a changed id may pass here. A raw error may not."""
    encode("in.txt", output, model=model, workers=1, **OUTPUTS[output])
    draw, noticed = random.Random(seed), 0
    for path in sorted(Path().rglob("*")):
        if path.is_file() and path.name not in ("in.txt", "dict.txt"):
            data = path.read_bytes()
            at = draw.randrange(len(data) - 8)
            path.write_bytes(data[:at] + b"\xff" * 8 + data[at + 8 :])
            for read in read_in_every_way(output):
                try:
                    read()
                except (VerificationError, TokenizerError):
                    noticed += 1
            path.write_bytes(data)
    assert noticed


@pytest.mark.parametrize("pack", [None, 200])
def test_a_row_of_a_mix_names_the_lines_that_it_came_from(pack, right_ids, model):
    encode("in.txt", "web.bin", model=model, format="bin", workers=1)
    mix("web.bin", "run/", pack=pack, shard_tokens=3000, workers=1)
    last = len(TokenDataset("run")) - 2
    record = json.loads(run("inspect", "run", "--record", last, "--json").stdout)["record"]
    origin = record["origins"][-2 if pack else 0]
    assert (origin["source"], origin["input"]) == ("web", "in.txt")
    assert record["ids"][origin["start"] : origin["end"]] == right_ids[origin["record"] - 1]
    shown = run("inspect", "run", "--record", last).stdout.decode()
    assert f"web: in.txt, record {origin['record']} (tokens {origin['start']}:" in shown
