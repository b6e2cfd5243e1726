"""Folders, globs and pipes, and a result for each input."""

import gzip
import os
import subprocess
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support import TOOL, SpmOracle, as_pipe, ids_of, json_lines, snapshot, write_files

from tokenize_corpus import InputError, UsageError, encode, verify


def named_files(*names):
    write_files({name: name.encode() for name in names})


def test_a_folder_is_read_in_byte_order_without_hidden_files(work, records_in):
    visible = ["d/B.txt", "d/a/z", "d/a b.txt", "d/a.txt", "d/b/c/é.TXT", "d/z"]
    named_files(*reversed(visible), "d/.hidden", "d/.git/config", "d/b/._c")
    Path("d/b/up").symlink_to("..")
    assert records_in("d") == visible
    assert records_in("d/.hidden") == ["d/.hidden"]


def test_globs(work, records_in):
    named_files("d/b.txt", "d/a.txt", "d/a.md", "d/sub/c.txt", "d/[x].txt")
    assert records_in("d/?.txt") == ["d/a.txt", "d/b.txt"]
    assert records_in("d/**/?.txt") == ["d/a.txt", "d/b.txt", "d/sub/c.txt"]
    assert records_in("d/[x].txt") == ["d/[x].txt"]
    assert records_in("d/*/") == records_in("*/sub/**/c.txt") == ["d/sub/c.txt"]
    for name in ("up", "up again"):
        Path("d/sub", name).symlink_to("..")
    for pattern in ("d/**", "d/*", "d/**/*"):
        assert records_in(pattern) == records_in("d")


@pytest.mark.parametrize("name", ["empty", "*.gz"])
def test_a_name_that_stands_for_no_file_is_an_error(name, work, records_in):
    Path("empty").mkdir()
    with pytest.raises(InputError, match="names no file"):
        records_in(name)


def test_a_broken_link_or_a_pipe_in_a_folder_is_not_passed_over(work, records_in):
    named_files("d/a.txt", "e/a.txt")
    Path("d/b.txt").symlink_to("gone")
    os.mkfifo("e/b.txt")
    for folder in "de":
        with pytest.raises(InputError, match=rf"{folder}/b\.txt"):
            records_in(folder)


@pytest.mark.parametrize("inputs", ["d", "d/**"])
def test_our_own_outputs_are_left_out(inputs, work, model, records_in):
    named_files("d/a.txt", "d/sub/b.txt")
    outputs = {"d/out.txt": {}, "d/shards": {"format": "parquet"}, "d/each": {"per_file": True}}
    for _ in range(2):
        for output, options in outputs.items():
            assert encode(inputs, output, model=model, **options).records == 2
    named_files("d/out.txt", "d/shards/note.txt")
    assert records_in(inputs) == ["d/a.txt", "d/out.txt", "d/shards/note.txt", "d/sub/b.txt"]


@pytest.mark.parametrize("is_url", [False, True])
@pytest.mark.parametrize("named", ["out.txt", "each/sub/b.txt", "each/sub/*.txt", "each"])
def test_an_output_is_an_input_only_if_its_format_is_given(named, is_url, work, model):
    named_files("d/a.txt", "d/sub/b.txt")
    job = partial(encode, model=model, workers=1)
    job("d/sub", "out.txt"), job("d", "each", per_file=True)
    place = f"file://{work}/{named}" if is_url else named
    with pytest.raises(InputError, match=r"output.*--input-format"):
        job(place, "again.txt")
    assert named == "each" or job(place, "again.txt", input_format="text").records == 1


def test_process_substitution_and_standard_input(work, model):
    write_files({"a.gz": gzip.compress(json_lines(["eins"])), "b": json_lines(["zwei"])})
    script = '"$@" --input-format jsonl --format ids <(gzip -dc a.gz) - out.txt < b'
    subprocess.run(["bash", "-c", script, "-", *TOOL, "--model", model], check=True)
    assert ids_of("out.txt") == [SpmOracle(model)(text)[0] for text in ("eins", "zwei")]


@pytest.mark.parametrize("suffix", [".txt", ".txt.gz"])
def test_many_small_files_share_few_shards(suffix, work, model):
    pack = gzip.compress if suffix.endswith("gz") else bytes
    write_files({f"d/{n:04}{suffix}": pack(b"Nummer %d\n" % n) for n in range(200)})
    result = encode("d", "out", model=model, format="parquet", shard_size="2kB")
    assert 2 <= len(result.files) <= 4
    right = [SpmOracle(model).processor.encode(f"Nummer {n}") for n in (0, 199)]
    assert pq.read_table("out")["input_ids"].to_pylist()[::199] == right


class TestPerFile:
    @pytest.fixture
    def job(self, work, model):
        write_files(
            {
                "d/de.train.txt": b"eins\nzwei\n",
                "d/de.valid.txt": b"",
                "d/fr/train.jsonl.gz": gzip.compress(json_lines(["trois"])),
            }
        )
        return partial(encode, "d", "out", model=model, per_file=True, format="ids", chunk_size=3)

    def test_each_input_keeps_its_name(self, job, model):
        result = job()
        ids = [SpmOracle(model)(text)[0] for text in ("eins", "zwei", "trois")]
        found = {name: ids_of(f"out/{name}") for name in snapshot("out") if name[0] != "."}
        assert found == {"de.train.txt": ids[:2], "de.valid.txt": [], "fr/train.txt": ids[2:]}
        assert verify("out", deep=True).files == result.files
        assert job().up_to_date

    def test_as_parquet(self, job, work):
        files = job(format="parquet").files
        assert {str(p.relative_to(work / "out")): pq.read_table(p).num_rows for p in files} == {
            "de.train.parquet": 2,
            "de.valid.parquet": 0,
            "fr/train.parquet": 1,
        }

    def test_files_of_one_name_keep_their_folders(self, work, model):
        named_files("a/de/train.txt", "a/fr/train.txt")
        encode(["a/de/train.txt", "a/de/../fr/train.txt"], "out", model=model, per_file=True)
        assert set(snapshot("out")) == {".manifest.json", "de/train.txt", "fr/train.txt"}

    def test_two_inputs_never_share_a_result(self, job, refused):
        write_files({"d/de.train.txt.gz": gzip.compress(b"drei")})
        refused(job, r"both d/de\.train\.txt and d/de\.train\.txt\.gz")

    def test_nothing_of_others_is_replaced(self, job, model, refused):
        named_files("out/de.train.txt")
        refused(job, r"holds de\.train\.txt")
        named_files("out/fr")
        refused(job, "is in the way", overwrite=True)
        in_place = partial(encode, "d", "d", model=model, per_file=True, overwrite=True)
        refused(in_place, "would destroy")

    def test_streams_are_refused(self, job, model):
        with pytest.raises(UsageError, match="--per-file needs"):
            encode("d", "-", model=model, per_file=True)
        with pytest.raises(UsageError, match="pipe is none"):
            encode(as_pipe(b""), "out", model=model, per_file=True)


@pytest.mark.parametrize("kind", ["mapping", "frame", "none"])
def test_what_would_give_its_keys_or_nothing_is_no_input(kind, model, refused):
    import pandas as pd

    texts = {"de": ["ein Satz"]}
    inputs = {"mapping": texts, "frame": pd.DataFrame(texts), "none": None}[kind]
    for given in (inputs, [inputs]):
        refused(partial(encode, given, "out.txt", model=model), "cannot be of type")
