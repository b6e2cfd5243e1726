"""What may be a source, what is refused, and how damage to one is found."""

import json
import os
import shutil
import struct
from functools import partial
from pathlib import Path

import pytest
from mixes import BOS, EOS, bodies, rows_in, source, word_tokenizer, write_foreign
from support import snapshot, wide_tokenizer

from tokenize_corpus import (
    InputError,
    TokenDataset,
    TokenizerError,
    VerificationError,
    decode,
    encode,
    inspect,
    verify,
)
from tokenize_corpus.commands.mix.sources.source import SourceFile
from tokenize_corpus.storage.stores import DiskStore

FORMATS = ["megatron", "bin", "llmc", "nanotron", "parquet", "ids"]


def flip(path, offset):
    """Damage a file, and keep its size and time. A second call mends it."""
    status, data = Path(path).stat(), bytearray(Path(path).read_bytes())
    data[offset] ^= 1
    Path(path).write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("name", FORMATS)
def test_converting_gives_the_bytes_of_encode_and_an_output_like_any_other(name, mix, small_parts):
    small_parts(700)
    suffix = {"nanotron": ".ds", "parquet": ".parquet", "ids": ".txt"}.get(name, ".bin")
    documents = source("wide.bin", bodies(1, 200), dtype="int64")
    source(f"right{suffix}", bodies(1, 200), format=name)
    mix("wide.bin", f"ours{suffix}", format=name, no_shuffle=True)
    assert Path(f"ours{suffix}").read_bytes() == Path(f"right{suffix}").read_bytes()

    result = mix(f"ours{suffix}", "again/", shard_tokens=1000)
    report, rows = inspect("again"), [tuple(row.tolist()) for row in TokenDataset("again")]
    assert sorted(rows) == documents and len(result.files) == 5
    assert report.manifest["settings"]["format"] == name
    assert report.manifest["unknown_tokens"] == sum(row.count(0) for row in rows)
    assert list(decode("again")) == [" ".join(f"w{n}" for n in row[:-1]) for row in rows]
    assert verify("again", deep=True, workers=1).compared_with == "its sources"


def test_fairseq_needs_its_layout_and_each_split_gets_a_dictionary(mix, corpus, model, refused):
    encode("in.txt", "right/", model=model, format="fairseq", workers=1)
    encode("in.txt", "spm.bin", model=model, format="bin", eos=True, workers=1)
    mix("right", "out", split="valid=0.2")
    for name in ("train", "valid"):
        assert Path(f"out/{name}/dict.txt").read_bytes() == Path("right/dict.txt").read_bytes()
        assert verify(f"out/{name}", workers=1).files[0].name == f"{name}.bin"
    job = partial(mix, output="other")
    refused(job, "fairseq needs ids in the xlmr", sources="spm.bin", format="fairseq")
    refused(job, "id 0 is '<unk>' in spm.bin, and '<s>' in", sources=["right", "spm.bin"])


def test_ids_must_mean_the_same_tokens_but_one_source_may_have_more(mix, code, refused):
    source("other", bodies(3, 5), model=word_tokenizer("other.json", [0, 2, 1, *range(3, 1000)]))
    for token in ("<a>", "<b>"):
        source(token[1], bodies(4, 5), special_token=token)
    refused(mix, "id 1 is 'w2' in other, and 'w1' in code", sources=["code", "other"], output="o")
    refused(mix, "id 1003 is '<b>' in b, and '<a>' in a", sources=["a", "b"], output="o")
    mix(["code", "a"], "o")
    assert inspect("o").manifest["tokenizer"]["added_tokens"] == {"<a>": 1003, "</s>": EOS}


def test_a_benchmarks_tokenizer_may_not_differ_in_a_single_word(mix, code, refused):
    model = word_tokenizer("other.json", [*range(700), 701, 700, *range(702, 1000)])
    source("evals", bodies(3, 5, shortest=20), model=model)
    refused(mix, "in ways that give '.*w700", sources="code", output="o", exclude="evals")


def test_model_says_where_the_tokenizer_has_moved(mix, code):
    Path("words.json").rename("moved.json")
    assert mix("code", "needs-none").records == len(code)
    with pytest.raises(TokenizerError, match="Say where it is with --model"):
        mix("code", "out", pack=9, pack_tail="pad")
    with pytest.raises(TokenizerError, match=r"other.json is not the tokenizer"):
        mix("code", "out", model=word_tokenizer("other.json", range(9)))
    mix("code", "out", model="moved.json")
    assert next(decode("out")).startswith("w2 w0")


@pytest.mark.parametrize(
    ("largest", "used", "stored_as", "dtype"),
    [
        (65_498, 1, "bin", "uint16"),
        (65_499, 1, "bin", "int32"),
        (70_000, 1, "parquet", "int32"),
        (70_000, 70_000, "llmc", "int32"),
    ],
)
def test_the_type_is_the_one_that_encode_would_choose(largest, used, stored_as, dtype, mix):
    model = wide_tokenizer("wide.json", {"w0": 0, "w1": 1, f"w{largest}": largest})
    source("a", [(used,)], eos=False, model=model, format=stored_as)
    mix("a", "out", format="megatron")
    assert inspect("out").manifest["settings"]["dtype"] == dtype and rows_in("out") == [(used,)]


def test_what_cannot_be_a_source_is_refused(mix, code, refused):
    source("packed", bodies(1, 9), pack=8)
    source("pieces.txt", bodies(1, 9), format="pieces")
    source("begun", bodies(1, 200), shard_size="5kB", task="0/2")
    Path("outputs").mkdir()
    source("outputs/a.bin", bodies(1, 9))
    write_foreign("foreign", code)
    for name, message in {
        "packed": "packed is packed",
        "pieces.txt": "holds pieces, not ids",
        "begun": "begun is not finished",
        "text.txt": "text has to be tokenized first",
        "outputs": "Name each of them, as in outputs/a.bin",
        "foreign": "Name that with --model",
    }.items():
        refused(mix, message, sources=["code", name], output="out")
    refused(mix, "would destroy", sources="code", output="code", overwrite=True)
    with pytest.raises(InputError, match="nowhere does not exist"):
        mix("nowhere", "out")
    assert mix("outputs/a", "out").records == 9


def test_further_columns_are_left_out(mix):
    documents = source("a.parquet", bodies(1, 9), format="parquet", provenance=True)
    assert "further columns" in mix("a.parquet", "out", format="megatron").hints[0]
    assert sorted(rows_in("out")) == documents


def test_a_source_counts_once_and_shares_a_label_only_if_asked(mix, refused):
    for mark, language in enumerate(("de", "rm"), 1):
        Path(language).mkdir()
        source(f"{language}/tok", bodies(mark, 9))
    shutil.copytree("de/tok", "linked", copy_function=os.link)
    job = partial(mix, output="out")
    for again in ("de/tok", "b=de/tok/.manifest.json", "linked"):
        refused(job, "hold the same documents", sources=["de/tok", again])
    refused(job, "both have the label tok.* a=de/tok b=rm/tok", sources=["de/tok", "rm/tok"])
    assert len(job(["de=de/tok", "rm/tok"], dry_run=True).sources) == 2
    assert job(["all=de/tok", "all=rm/tok"]).sources[0].records == 18


def test_the_order_of_the_sources_does_not_change_the_type(mix):
    model = wide_tokenizer("wide.json", {"w0": 0, "w1": 1, "w65520": 65_520})
    source("a", [(1,)], eos=False, model=model, dtype="uint16")
    source("b", [(1, 1)], eos=False, model=model)
    for order in ("ab", "ba"):
        mix(list(order), order)
    assert len({inspect(order).manifest["settings"]["dtype"] for order in ("ab", "ba")}) == 1


def test_foreign_narrow_ids_cannot_come_from_a_wide_tokenizer(mix, refused):
    write_foreign("a", [(1, 1)])
    model = wide_tokenizer("wide.json", {"w0": 0, "w1": 1, "w127999": 127_999})
    refused(mix, "holds uint16 ids.* 128,000", sources="a", output="o", model=model, no_eos=True)


@pytest.mark.parametrize(("no_shuffle", "unit"), [(False, 2000), (True, 2000), (True, 50_000)])
@pytest.mark.parametrize(("suffix", "offset"), [("bin", 6000), ("idx", 34)])
def test_damage_after_the_check_is_found(
    no_shuffle, unit, suffix, offset, mix, small_parts, monkeypatch
):
    """Bit rot moves none of a file's times, and a write through mmap need not."""
    small_parts(unit)
    monkeypatch.setattr(SourceFile, "refuse_change", lambda _: None)
    source("code", [(1, 2), *bodies(2, 300, longest=60)])

    def check_and_damage(entry_store, entry, start=None, check=DiskStore.checksum_of):
        is_sound = check(entry_store, entry, start)
        if entry.name.endswith(".idx"):
            flip(f"code/part-00000.{suffix}", offset)
        return is_sound

    monkeypatch.setattr(DiskStore, "checksum_of", check_and_damage)
    with pytest.raises(InputError, match=r"part-00000.bin changed while it was being read"):
        mix("code", "out", no_shuffle=no_shuffle)
    assert not list(Path("out").glob("[!.]*"))


@pytest.mark.parametrize("no_shuffle", [False, True])
@pytest.mark.parametrize("unit", [2000, 50_000])
def test_damage_is_found_and_no_work_on_it_survives(no_shuffle, unit, mix, code, small_parts):
    small_parts(unit)
    options = {"no_shuffle": no_shuffle, "shard_tokens": 2000}
    mix("code", "right", **options)
    flip("code/part-00000.bin", 6000)
    with pytest.raises(VerificationError, match=r"part-00000.bin has changed"):
        mix("code", "out", **options)
    assert not list(Path("out").glob("[!.]*"))
    flip("code/part-00000.bin", 6000)
    mix("code", "out", **options)
    assert rows_in("out") == rows_in("right")


def test_a_damaged_index_is_found(mix):
    source("a.bin", [(1, 2, 3)] * 9, format="bin")
    flip("a.bin.ends", 8)
    with pytest.raises(VerificationError, match=r"a.bin.ends has changed"):
        mix("a.bin", "out")


def test_foreign_documents_of_several_sequences_stay_whole(mix, small_parts):
    small_parts(500)
    first, second = ([(BOS, *body, EOS) for body in bodies(mark, 70)] for mark in (3, 4))
    write_foreign("pile/a_text_document", [*first, ()], code=5)
    write_foreign("pile/b_text_document", second)
    options = {"model": word_tokenizer(), "no_shuffle": True}
    mix("pile", "out", **options)
    assert rows_in("out") == [*first, (), *second]
    verify("out", deep=True, workers=1)
    result = mix("pile/b_text_document.idx", "cut", max_length=9, **options)
    assert result.sources[0].label == "b_text_document"
    assert all((row[0], row[-1]) == (BOS, EOS) and len(row) <= 9 for row in rows_in("cut"))


def test_a_foreign_document_without_the_usual_eos_is_not_cut(mix):
    write_foreign("a", [(5, EOS)] * 1000 + [(1, 2, 3, 4, 5, 6)])
    with pytest.raises(InputError, match="a long document of a lacks the BOS or EOS"):
        mix("a", "out", model=word_tokenizer(), max_length=4)


# The index has 34 bytes of header, and then 6 lengths, 6 offsets and the bounds of 3 documents.
@pytest.mark.parametrize(
    ("offset", "form", "value", "problem"),
    [
        (0, "B", 0, "does not start as one"),
        (17, "B", 7, "its ids have type 7"),
        (17, "B", 4, "do not lie back to back"),
        (18, "Q", 2**63, "its header calls for"),
        (26, "Q", 0, "its header calls for"),
        (38, "i", -4, "negative length"),
        (54, "i", 2**31 - 1, "do not lie back to back"),
        (58, "q", 2, "do not lie back to back"),
        (74, "q", -(2**63), "do not lie back to back"),
        (106, "q", 1, "in no document"),
        (114, "q", 5, "out of order"),
        (130, "q", 5, "in no document"),
        (130, "q", 2**62, "beyond its sequences"),
    ],
)
def test_a_foreign_index_is_checked_before_any_work(offset, form, value, problem, mix, work):
    write_foreign("a", [range(1, 8)] * 3)
    index = bytearray(Path("a.idx").read_bytes())
    struct.pack_into(f"<{form}", index, offset, value)
    Path("a.idx").write_bytes(index)
    with pytest.raises(InputError, match=f"a.idx is not a sound Megatron index: .*{problem}"):
        mix("a", "out", model=word_tokenizer(), no_eos=True)
    assert sorted(snapshot(work)) == ["a.bin", "a.idx", "words.json"]


def test_foreign_data_must_fit_the_index_and_the_tokenizer(mix):
    for ids, problem in (([1, 5000], "holds the id 5000"), ([1, -1], "holds the id -1")):
        write_foreign("a", [ids], code=4)
        with pytest.raises(InputError, match=problem):
            mix("a", "out", model=word_tokenizer(), no_eos=True)
    Path("a.bin").write_bytes(b"\1\0\0\0")
    with pytest.raises(InputError, match="do not lie back to back"):
        mix("a", "out", model="words.json")
    Path("a.bin").unlink()
    with pytest.raises(InputError, match=r"a.bin is missing"):
        mix("a", "out", model="words.json")
    assert not Path("out").exists()


def test_deep_verify_needs_the_same_sources_and_finds_another_order(mix, code, web):
    mix(["code", "web"], "out")
    manifest = json.loads(Path("out/.manifest.json").read_text())
    of_code = json.loads(Path("code/.manifest.json").read_text())["files"][0]
    assert manifest["mix"]["sources"][0]["checksums"]["part-00000.bin"] == of_code["checksum"]
    manifest["mix"]["settings"]["seed"] = 1
    Path("out/.manifest.json").write_text(json.dumps(manifest))
    verify("out")
    with pytest.raises(VerificationError, match=r"row 1 of .*part-00000.bin is not what they give"):
        verify("out", deep=True, workers=1)
    shutil.rmtree("code")
    source("code", bodies(2, 299, longest=60))
    with pytest.raises(InputError, match="the source code has changed"):
        verify("out", deep=True, workers=1)
