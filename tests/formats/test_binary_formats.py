"""Flat and fairseq files, and what the binary formats share. test_trainers.py has Megatron's."""

import pathlib
import struct
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
from support import (
    SpmOracle,
    edited_model,
    fairseq_pieces_model,
    run,
    snapshot,
    wide_tokenizer,
    write_files,
)

from tokenize_corpus import (
    TokenDataset,
    TokenizerError,
    VerificationError,
    encode,
    export,
    mix,
    verify,
)
from tokenize_corpus.formats.table import FORMATS

BINARY = ["megatron", "fairseq", "bin"]


def pasted(result):
    return eval(result.trainer_line, {"numpy": np, "pathlib": pathlib})


def test_the_printed_call_maps_a_flat_file_or_its_shards(right_ids, model, engine):
    job = partial(encode, "in.txt", model=model, format="bin", eos=True, engine=engine)
    flat = [number for ids in right_ids for number in ids]
    mapped = pasted(job("it's here.bin"))
    assert (mapped.dtype, mapped.tolist()) == (np.uint16, flat)
    ends = np.fromfile("it's here.bin.ends", "<i8")
    assert np.diff(ends, prepend=0).tolist() == list(map(len, right_ids))
    shards = pasted(job("a [b]", shard_size="9kB", dtype="int64"))
    assert len(shards) > 3
    assert np.concatenate(shards).tolist() == flat
    assert {path.suffix for path in Path("a [b]").glob("[!.]*")} == {".bin"}
    piped = run("--model", model, "--format", "bin", "--eos", "in.txt", "-").stdout
    assert np.frombuffer(piped, np.uint16).tolist() == flat


def test_fairseq_files_equal_those_of_its_own_binarizer(work):
    """fairseq's FileBinarizer made the expected bytes from SentencePiece's pieces."""
    Path("in.txt").write_text("a ab\n\nbü #1 x a\n")
    summary = run(
        "--model", fairseq_pieces_model("t.model"), "--format", "fairseq", "in.txt", "valid.bin"
    ).stderr
    assert Path("dict.txt").read_text() == "▁ 1\n▁a 1\nb 1\n▁ab 1\nü 1\n# 1\n1 1\n"
    assert Path("valid.bin").read_bytes() == bytes.fromhex(
        "0500070002000200040006000800040009000a000400030005000200"
    )
    assert Path("valid.idx").read_bytes() == bytes.fromhex(
        "4d4d49444944580000010000000000000008030000000000000003000000010000000a000000"
        "000000000000000006000000000000000800000000000000"
    )
    assert f"fairseq-train {work} --task language_modeling --valid-subset valid\n" in summary


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_fairseq_shards_and_a_shared_dictionary(backend, corpus, models, refused):
    model = models["swiss"]
    job = partial(encode, "in.txt", model=model, backend=backend, format="fairseq")
    files = job("train", shard_size="9kB").files
    assert [path.name for path in files[:3]] == ["train.bin", "train1.bin", "train2.bin"]
    job("train/valid.bin")
    verify("train", deep=True)
    dictionary = Path("train/dict.txt").read_text()
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *(line[:-2] for line in dictionary.splitlines())]
    processor = sentencepiece.SentencePieceProcessor(model_file=str(model))
    assert pieces[4:] == processor.id_to_piece(list(range(3, len(processor))))
    if backend == "spm":
        oracle = SpmOracle(model, xlmr=True)
        assert [row.tolist() for row in TokenDataset("train")] == [
            [*oracle(t)[0], 2] for t in corpus
        ]
    assert export("alone/", to="fairseq-dict", model=model).files[0].read_text() == dictionary
    refused(partial(job, "train/test.bin"), "dict.txt is another dictionary", model=models["plain"])
    job("train", format="parquet", overwrite=True)
    verify("train/valid.bin")


def test_the_printed_command_has_the_task_and_the_subsets_that_fairseq_looks_for(corpus, model):
    def line(output, **options):
        result = encode("in.txt", output, model=model, format="fairseq", workers=1, **options)
        return result.trainer_line.replace(f"{Path.cwd()}/", "")

    Path("wmt").mkdir()
    assert "--dictionary-name dict.de.txt" in line("wmt/train.de-en.de.bin")
    task = "fairseq-train wmt --task translation --source-lang de --target-lang en"
    english = partial(line, dictionary_name="dict.en.txt")
    assert english("wmt/train.de-en.en.bin") == f"{task} --train-subset train --disable-validation"
    assert english("wmt/valid.de-en.en.bin") == f"{task} --valid-subset valid"
    assert english("wmt/train.de-en.en.bin") == f"{task} --train-subset train"
    assert "language_modeling --valid-subset dev,dev1,dev2," in line("dev/", shard_size="9kB")
    splits = mix("dev", "run/", split="valid=0.2", workers=1).splits
    assert splits["train"].trainer_line.endswith("--task language_modeling --train-subset train")
    assert splits["valid"].trainer_line == f"--valid-subset {Path.cwd()}/run/valid/valid"


@pytest.mark.parametrize("name", ["megatron", "fairseq", "bin", "llmc", "olmo", "parquet"])
def test_the_printed_line_leaves_out_held_out_files(name, work, model):
    write_files({f"d/{stem}.txt": b"a b\n" for stem in ("contest", "wiki.dev", "wiki.test")})
    line = encode("d", "o", model=model, format=name, per_file=True, workers=1).trainer_line
    assert "contest" in line and "wiki" not in line and "*" not in line


def test_what_fairseq_has_no_place_for(corpus, models, refused):
    job = partial(encode, "in.txt", "train.bin", model=models["plain"], format="fairseq")
    for backend in ("spm", "hf"):
        refused(job, "no place for '<new>'", special_token="<new>", backend=backend)
    refused(job, "Leave out --bos", bos=True)
    refused(job, "Leave out --id-layout spm", id_layout="spm")
    refused(job, "Leave out --eos-token", eos_token="<s>")
    for other in (models["t5_ids"], wide_tokenizer("wide.json", {"w0": 0})):
        with pytest.raises(TokenizerError, match="does not fit a fairseq dictionary"):
            job(model=other)
    job(model=models["own_mask"], special_token="<new>")
    lines = Path("dict.txt").read_text().splitlines()
    assert "<mask> 1" in lines[:3]
    assert lines[-1] == "<new> 1"


def test_export_replaces_nothing_unasked_and_keeps_a_piece_a_line(work, model, refused):
    odd = edited_model(model, work / "odd.model", lambda proto: proto.pieces.add(piece="a\r\nb"))
    job = partial(export, "dict.txt", to="fairseq-dict", model=odd)
    size = job().vocab_size
    assert len(Path("dict.txt").read_text().split("\n")) - 1 == size - 4
    job()
    refused(job, "holds something else", model=model)
    refused(partial(export, odd, to="fairseq-dict"), "would destroy", model=odd, overwrite=True)
    job(model=model, overwrite=True)
    printed = run("export", "--to", "fairseq-dict", "--model", model, "-").stdout
    assert printed == Path("dict.txt").read_bytes()


@pytest.mark.parametrize(
    ("vocabulary", "added", "largest"),
    [
        ({f"w{n}": n for n in range(65_536)}, ["<new>"], 65_536),
        ({"w0": 0, "w1": 1, "<new>": 70_000}, [], 70_000),
    ],
    ids=["added", "sparse"],
)
def test_the_width_follows_the_largest_id(vocabulary, added, largest, work, refused):
    Path("in.txt").write_text("w1 <new>\n")
    model = wide_tokenizer("wide.json", vocabulary)
    job = partial(encode, "in.txt", "out.bin", model=model, special_token=added, no_eos=True)
    for name, dtype in (("bin", np.uint32), ("megatron", np.int32)):
        refused(job, f"go up to {largest:,}", format=name, dtype="uint16")
        job(format=name)
        assert np.fromfile("out.bin", dtype).tolist() == [1, largest]


@pytest.mark.parametrize(
    ("name", "size", "width"),
    [("bin", 65_536, 2), ("megatron", 65_499, 2), ("megatron", 65_500, 4)],
)
def test_each_format_widens_where_its_own_tools_do(name, size, width, work):
    model = wide_tokenizer("wide.json", {"w0": 0, "last": size - 1})
    encode(iter(["last"]), "out.bin", model=model, format=name, no_eos=True)
    assert Path("out.bin").read_bytes() == (size - 1).to_bytes(width, "little")


@pytest.mark.parametrize("rows_worth_numpy", [0, 100])
@pytest.mark.parametrize("name", BINARY)
def test_offsets_past_32_bits(name, rows_worth_numpy, work, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.formats.binary._ROWS_WORTH_NUMPY", rows_worth_numpy)
    index, length = FORMATS[name].index, struct.pack("<i", 600_000_000)
    content = b"".join(index.content(lambda: [length * 2, length], 3, "int32"))
    if name == "bin":
        assert struct.unpack("<3q", content) == (600_000_000, 1_200_000_000, 1_800_000_000)
    else:
        header = 34 if name == "megatron" else 26
        assert struct.unpack_from("<3q", content, header + 12) == (0, 2_400_000_000, 4_800_000_000)
        assert content[header + 36 :] == struct.pack("<4q", 0, 1, 2, 3) * (name == "megatron")
    Path("index").write_bytes(content)
    with Path("index").open("rb") as file:
        bounds = index.bounds(file, 3, range(2, 3), "int32")
    assert bounds.tolist() == [1_200_000_000, 1_800_000_000]


@pytest.mark.parametrize("name", ["megatron", "bin"])
def test_no_shard_is_without_tokens_at_any_chunk_size(name, work, model):
    lines = ["", ""] * 9 + ["a b"] + [""] * 30 + ["c", "", "d"] + [""] * 25
    Path("in.txt").write_text("".join(f"{line}\n" for line in lines))
    outputs = []
    for size in (1, 3, 1000):
        result = encode(
            "in.txt",
            str(size),
            model=model,
            format=name,
            no_eos=True,
            shard_size=8,
            chunk_size=size,
        )
        assert all(path.stat().st_size for path in result.files)
        outputs.append(snapshot(str(size)))
    assert outputs[0] == outputs[1] == outputs[2]
    oracle = SpmOracle(model)
    assert [row.tolist() for row in TokenDataset("1")] == [oracle(line)[0] for line in lines]
    blank = encode(iter(["", ""]), "blank.bin", model=model, format=name, no_eos=True)
    assert "holds no token" in blank.warnings[0]
    assert (blank.trainer_line, verify("blank.bin").records) == (None, 2)


@pytest.mark.parametrize("name", BINARY)
def test_an_index_is_verified_guarded_and_moved_with_its_data(name, corpus, model, refused):
    job = partial(encode, "in.txt", "out.bin", model=model, format=name)
    index = Path("out.bin.ends" if name == "bin" else "out.idx")
    index.write_text("mine")
    refused(job, f"{index} exists")
    job(overwrite=True)
    job()
    for path in Path().glob("out.*"):
        path.rename(path.name.replace("out", "new.v2"))
    assert verify("new.v2.bin", deep=True).records == len(corpus)
    moved = Path(index.name.replace("out", "new.v2"))
    moved.write_bytes(moved.read_bytes()[:-1] + b"\1")
    with pytest.raises(VerificationError, match=f"{moved} has another checksum"):
        verify("new.v2.bin")


def test_no_stale_index_stays_and_none_is_taken_for_input(corpus, model):
    Path("d").mkdir()
    Path("in.txt").rename("d/in.txt")
    for name in BINARY:
        assert encode("d", "d/out.bin", model=model, format=name).records == len(corpus)
        Path("d/dict.txt").unlink(missing_ok=True)
    assert set(snapshot("d")) == {"in.txt", "out.bin", "out.bin.ends", "out.bin.manifest.json"}


def test_a_file_for_each_input(work, model):
    write_files({"d/train.txt": b"a b\n", "d/valid.txt": b"c\n", "d/x/none.txt": b""})
    encode("d", "o", model=model, format="fairseq", per_file=True)
    names = {f"{n}{suffix}" for n in ("train", "valid", "x/none") for suffix in (".bin", ".idx")}
    assert set(snapshot("o")) == {*names, "dict.txt", ".manifest.json"}
    assert verify("o", deep=True).records == 2


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("out.bin", {}, "--format: pieces, ids, parquet, megatron, fairseq, bin"),
        ("out.ds", {}, "Say what to write with --format"),
        ("out.npy", {}, "Say what to write with --format"),
        ("-", {"format": "megatron"}, "writes two files"),
        ("out.bin", {"format": "megatron", "dtype": "uint32"}, "has no uint32"),
        ("out.parquet", {"dtype": "uint16"}, "always int32"),
        ("out.txt", {"pack": 8}, "--pack is for trainers' formats"),
        ("out.parquet", {"pack": 0}, "from 1 to"),
        ("out.parquet", {"pack_tail": "pad"}, "Pass --pack N"),
        ("out.bin", {"format": "bin", "provenance": True}, "Pass --format parquet"),
        ("out.parquet", {"pack": 8, "provenance": True}, "a packed row holds several"),
        ("out.parquet", {"keep_field": "id"}, "is for formats with fields"),
        ("out.parquet", {"keep_field": "input_ids"}, "its own column"),
    ],
)
def test_options_that_do_not_go_together(output, options, message, corpus, model, refused):
    refused(lambda: encode("in.txt", output, model=model, **options), message)
