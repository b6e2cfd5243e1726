"""Only what this tool wrote is replaced, and only by something whole."""

import errno
import json
import os
import shutil
import signal
import stat
import tarfile
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from released.write_5802272 import ARCHIVE, CASES, JOBS
from released.write_5802272 import job as released_job
from support import lines_of, only_message, run, snapshot, write_files

from tokenize_corpus import (
    InputError,
    OutputError,
    UsageError,
    VerificationError,
    encode,
    mix,
    verify,
)
from tokenize_corpus.storage.unstaged import write_small_files


class TestFile:
    @pytest.fixture
    def job(self, corpus, model):
        return partial(encode, "in.txt", "out.txt", model=model)

    def test_a_glob_destroys_nothing(self, corpus, work, model):
        Path("precious.txt").write_text("mine\n")
        before = snapshot(work)
        done = run("--model", model, "in.txt", "precious.txt", status=2)
        assert "--overwrite" in only_message(done.stderr)
        assert snapshot(work) == before
        run("--model", model, "--overwrite", "in.txt", "precious.txt")
        assert len(lines_of("precious.txt")) == 400

    def test_an_empty_file_and_our_own_are_replaced(self, job, work):
        Path("out.txt").touch()
        Path("out.txt").chmod(0o600)
        job()
        job(format="ids")
        assert lines_of("out.txt")[0].split()[0].isdigit()
        assert set(snapshot(work)) == {"in.txt", "out.txt", "out.txt.manifest.json"}
        assert stat.S_IMODE(Path("out.txt").stat().st_mode) == 0o600

    @pytest.mark.parametrize("nothing", [[], [""]])
    def test_no_records_replace_some_only_on_request(self, nothing, job, model, refused):
        def empty(**options):
            return encode(iter(nothing), "out.txt", model=model, skip_empty=True, **options)

        job()
        refused(empty, "gave no records, and out.txt has 400.*--overwrite")
        assert empty(overwrite=True).records == empty().records == 0

    def test_ours_is_not_once_it_was_edited(self, job, refused):
        job()
        Path("out.txt").write_bytes(Path("out.txt").read_bytes().replace(b"e", b"x", 1))
        refused(job, "has changed")

    @pytest.mark.parametrize("content", ["{}", "[1]", "notes", '{"tool": "tokenize-corpus"}'])
    def test_a_stranger_under_the_name_of_the_manifest_is_kept(self, content, job, refused):
        Path("out.txt.manifest.json").write_text(content)
        refused(job, "not a manifest")

    def test_a_link_is_written_through(self, job):
        Path("out.txt").symlink_to("real.txt")
        job()
        job()
        assert Path("out.txt").is_symlink()
        assert len(lines_of("real.txt")) == 400

    @pytest.mark.parametrize("link", [os.link, os.symlink])
    def test_an_input_is_never_the_output(self, link, corpus, model, refused):
        link("in.txt", "alias.txt")
        for output in ("in.txt", "./in.txt", "alias.txt"):
            refused(partial(encode, "in.txt", output, model=model), "would destroy", overwrite=True)

    def test_nor_through_a_redirection(self, corpus, model):
        with Path("in.txt").open("ab") as appended, Path("in.txt").open("rb") as read:
            run("--model", model, "in.txt", "-", stdout=appended, status=2)
            run("--model", model, "--overwrite", "-", "in.txt", stdin=read, status=2)
        assert lines_of("in.txt") == corpus

    def test_nor_is_the_model(self, corpus, model, refused):
        shutil.copy(model, "my.model")
        job = partial(encode, "in.txt", "my.model", model="my.model", overwrite=True)
        refused(job, "would destroy")

    def test_a_second_run_on_one_output_is_refused(self, job):
        messages = []

        def second_run(progress):
            if not progress.records:
                with pytest.raises(OutputError) as raised:
                    job(format="ids")
                messages.append(str(raised.value))

        assert job(progress=second_run).records == len(lines_of("out.txt"))
        assert "another run is writing out.txt" in messages[0]

    @pytest.mark.parametrize("number", [524, errno.ENOLCK, errno.ENOSYS])
    def test_a_file_system_without_locks_stops_nothing(self, number, job, work, monkeypatch):
        def flock(*_):
            raise OSError(number, os.strerror(number))

        monkeypatch.setattr("fcntl.flock", flock)
        assert job().records == 400
        assert set(snapshot(work)) == {"in.txt", "out.txt", "out.txt.manifest.json"}


@pytest.mark.parametrize(
    ("output", "theirs"),
    [("out.bin", "out.bin"), ("out.bin", "out.idx"), ("out", "out/part-00001.bin")],
)
@pytest.mark.parametrize("workers", [1, 8])
def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_work(
    output, theirs, workers, corpus, model
):
    job = partial(encode, "in.txt", output, model=model, format="megatron", shard_size="4kB")
    with pytest.raises(UsageError, match="--overwrite") as raised:
        job(workers=workers, progress=lambda _: Path(theirs).write_text("mine"))
    assert "kept" in raised.value.__notes__[0]
    assert Path(theirs).read_text() == "mine"
    Path(theirs).unlink()
    assert job().unpacked_bytes == 0


class TestFolder:
    @pytest.fixture
    def job(self, corpus, model):
        return partial(encode, "in.txt", "out", model=model, format="parquet", shard_size="10kB")

    def test_the_same_job_leaves_it_alone(self, job):
        first = job()
        inodes = [path.stat().st_ino for path in first.files]
        again = job(workers=1, chunk_size=999, engine="library")
        assert (first.up_to_date, again.up_to_date) == (False, True)
        assert (again.records, again.tokens) == (first.records, first.tokens)
        assert [path.stat().st_ino for path in again.files] == inodes
        assert not job(overwrite=True).up_to_date

    def test_another_job_is_refused_saying_what_changed(self, job, models, refused):
        job()
        refused(job, "eos_token was None and is now '</s>'", eos=True)
        refused(job, "shard_size", shard_size="1kB")
        refused(job, "the tokenizer differs", model=models["swiss"])
        Path("in.txt").write_bytes(Path("in.txt").read_bytes().swapcase())
        refused(job, r"in\.txt has changed")

    def test_a_stream_is_never_the_same_job(self, work, model, refused):
        def job():
            encode(iter(["a"]), "out", model=model, format="parquet")

        job()
        refused(job, "a stream")

    @pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"x")])
    def test_a_damaged_one_is_not_called_done(self, damage, job, refused):
        damage(job().files[1])
        refused(job, r"part-00001\.parquet")

    def test_overwrite_deletes_our_old_shards_and_nothing_else(self, job, work):
        assert len(job().files) > 2
        Path("out/notes.txt").write_text("mine")
        job(overwrite=True, shard_size="1GB")
        assert set(snapshot("out")) == {".manifest.json", "notes.txt", "part-00000.parquet"}

    def test_shards_of_others_are_refused_and_never_deleted(self, job, refused):
        Path("out").mkdir()
        Path("out/part-00099.parquet").write_text("theirs")
        refused(job, r"part-00099\.parquet")
        with pytest.raises(UsageError, match=r"part-00099\.parquet is no part of this output"):
            job(overwrite=True)
        Path("out/part-00099.parquet").rename("out/theirs.parquet")
        refused(job, r"theirs\.parquet is no part of this output.* Move it", overwrite=True)
        Path("out/theirs.parquet").rename("theirs.parquet")
        assert job().unpacked_bytes == 0

    @pytest.mark.parametrize("who", [{"workers": 1}, {"workers": 8}, {"task": "0/1"}])
    def test_nor_is_an_index_that_has_no_shard(self, who, job, refused):
        Path("out").mkdir()
        Path("out/part-00000.idx").write_text("theirs")
        refused(job, r"part-00000\.idx", format="megatron", **who)

    def test_a_manifest_cannot_have_files_outside_the_folder_deleted(self, job):
        path = job().manifest
        manifest = json.loads(path.read_text())
        manifest["files"][0]["name"] = "../in.txt"
        path.write_text(json.dumps(manifest))
        job(overwrite=True)
        assert Path("in.txt").exists()

    def test_a_file_is_not_turned_into_one(self, job, refused):
        Path("out").write_text("mine")
        refused(job, "is a file", overwrite=True)

    def test_ctrl_c_among_the_last_renames_waits_for_them(self, job, monkeypatch):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        job(shard_size="5kB")
        replace = os.replace

        def interrupted(*paths):
            replace(*paths)
            if Path(paths[1]).name == "part-00001.parquet":
                signal.raise_signal(signal.SIGINT)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(os, "replace", interrupted)
            job(overwrite=True)
        assert pq.read_table("out").num_rows == 400
        assert job().up_to_date


def modes_in(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: stat.S_IMODE(path.stat().st_mode) for path in files if "lock" not in path.name}


@pytest.mark.parametrize("output", ["o/out.bin", "o/shards", "o/mixed"])
def test_files_keep_their_modes_and_are_as_private_while_they_are_staged(output, corpus, model):
    Path("o").mkdir()
    job = partial(encode, "in.txt", model=model, format="fairseq", shard_size="20kB", workers=1)
    if output == "o/mixed":
        job = partial(mix, job("source").manifest, split="valid=0.2", workers=1)
    job(output)
    for path in modes_in("o"):
        path.chmod(0o600 if "manifest" in path.name else 0o660)
    before, staged = modes_in("o"), {}
    smaller = {"shard_tokens": 3000} if output == "o/mixed" else {"shard_size": "9kB"}
    job(output, overwrite=True, progress=lambda _: staged.update(modes_in("o")), **smaller)
    after = modes_in("o")
    assert {staged[path] for path in staged.keys() - before.keys()} == {0o600}
    assert after == dict.fromkeys(after, 0o660) | before
    assert len(after) > len(before) or output == "o/out.bin"


def test_a_small_file_keeps_its_mode(work):
    (work / "page").touch(0o600)
    write_small_files({work / "page": b"new"}, overwrite=True, sources={})
    assert modes_in(work) == {work / "page": 0o600}


def test_skipping_does_not_shift_parallel_texts(work, model):
    write_files({"d/de.txt": b"eins\n\n\xff\n", "d/fr.txt": b"un\ndeux\ntrois\n"})
    job = partial(encode, "d", "out", model=model, per_file=True, overwrite=True, workers=1)
    assert job(on_error="replace").records == 6
    before = snapshot(work)
    with pytest.raises(InputError, match=r"d/de\.txt has as many .* use --on-error replace\."):
        job(on_error="skip")
    with pytest.raises(InputError, match="leave out --skip-empty"):
        job(on_error="replace", skip_empty=True)
    assert snapshot(work) == before
    write_files({"d/fr.txt": b"un\n"})
    assert job(on_error="skip").records == 3


class TestUnfinishedWorkOfAnotherRelease:
    @pytest.mark.parametrize(("name", "how"), CASES)
    def test_of_5802272(self, name, how, work):
        with tarfile.open(ARCHIVE) as archive:
            archive.extractall(filter="data")
        Path(f"{name}.{how}").rename("o")
        self.check(released_job(name), JOBS[name]["output"])

    @pytest.mark.parametrize("left", ["work/job", "commit"])
    @pytest.mark.parametrize("output", ["o/out.bin", "o/out"])
    def test_under_the_names_of_65d669f(self, output, left, corpus, model):
        prefix = "o/out/.unfinished." if output == "o/out" else "o/.out.bin.unfinished."
        write_files({prefix + left: b"never read"})
        self.check(partial(encode, "in.txt", output, model=model, format="bin"), output)

    def test_a_file_with_a_like_name_is_none(self, corpus, model):
        write_files({"out/.unfinished.txt.unfinished.work-2/job": b"that of out/unfinished.txt"})
        encode("in.txt", "out", model=model, format="bin", overwrite=True)
        assert Path("out/.unfinished.txt.unfinished.work-2/job").exists()

    def check(self, job, output):
        before = {name: data for name, data in snapshot("o").items() if not name.endswith("lock")}
        with pytest.raises(UsageError, match=r"unfinished work of another release.*--overwrite"):
            job()
        with pytest.raises(VerificationError, match="is not finished"):
            verify(output)
        assert snapshot("o") == before
        assert job(overwrite=True).resumed_bytes == 0
        assert verify(output).records and not list(Path("o").rglob("*unfinished*"))
