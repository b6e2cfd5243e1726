"""A job array and a Dask cluster give the bytes of a run on one machine, whatever fails."""

import gzip
import json
import os
import random
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from clusters import content_of, local_cluster
from support import (
    TOOL,
    json_lines,
    only_message,
    page,
    prose,
    run,
    snapshot,
    wait_until,
    write_files,
)

from tokenize_corpus import (
    EngineError,
    InputError,
    OutputError,
    VerificationError,
    encode,
    verify,
)
from tokenize_corpus.outputs.shards import ShardWriter
from tokenize_corpus.storage import stores

SHAPES = {
    "parquet": {"format": "parquet", "keep_field": "text", "provenance": True},
    "packed": {"format": "parquet", "pack": 700, "pack_tail": "pad", "eos": True},
    "megatron": {"format": "megatron", "backend": "hf"},
    "fairseq": {"format": "fairseq", "pack": 300, "pack_tail": "drop"},
    "bin": {"format": "bin", "skip_empty": True},
    "text": {"per_file": True},
}
STAGING = Path("out/.unfinished.shards")


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


@pytest.fixture
def job(corpus, model):
    return partial(encode, "in.txt", model=model, format="bin", eos=True, shard_size="5kB")


@pytest.fixture
def command(job, model):
    return ["--model", model, "--format", "bin", "--eos", "--shard-size", "5kB", "in.txt", "out"]


@pytest.fixture
def is_right(right_ids):
    def is_right():
        shards = sorted(Path("out").glob("*.bin"))
        found = np.concatenate([np.fromfile(shard, "uint16") for shard in shards])
        assert not STAGING.exists() and verify("out").records == len(right_ids)
        return found.tolist() == [token for row in right_ids for token in row]

    return is_right


def by_array(job, shares, **options):
    for share in reversed(range(shares)):
        result = job(task=(share, shares), **options)
    assert (result.missing_shards, result.manifest) == (0, None)
    return job(**options)


def alone(job):
    """What one machine gives. It is written under the same name, which the shards may carry."""
    job("alone/out")
    return content_of("alone/out")


@pytest.mark.parametrize("shape", SHAPES)
def test_every_way_gives_the_same_bytes(shape, mixed_inputs, model, client):
    write_files({"d/bad.txt": b"gut\n" * 3000 + b"\xff\n", "d/blank.txt": b"\n" * 20000 + b"a"})
    Path("alone").mkdir()
    options = {"model": model, "on_error": "replace"} | SHAPES[shape]
    job = partial(encode, "d", **options | ({} if shape == "text" else {"shard_size": "7kB"}))
    right = alone(job)
    assert len(right) > 6
    assert by_array(partial(job, "out"), 3, workers=2, chunk_size=900).unpacked_bytes == 0
    assert content_of("out") == right
    shutil.rmtree("out")
    job("out", scheduler=client)
    assert content_of("out") == right
    verify("out", deep=True)


@pytest.mark.parametrize("seed", range(12))
def test_shards_are_the_same_wherever_their_bounds_fall(seed, work, model):
    draw = random.Random(seed)
    for number in range(draw.randint(1, 5)):
        lines = prose(seed + number, draw.choice([0, 1, 8]), draw.choice([0, 3, 40]))
        text = "".join(line + draw.choice(["\n", "\r\n", "\n\n"]) for line in lines).encode()
        suffix = draw.choice([".txt", ".txt", ".txt.gz", ".jsonl"])
        forms = {".txt": text, ".txt.gz": gzip.compress(text), ".jsonl": json_lines(lines)}
        write_files({f"d/{number}{suffix}": forms[suffix]})
    write_files({"d/2a.txt": b"ein Wort\n\n", "alone/.keep": b""})
    options = {"record": draw.choice(["line", "paragraph", "file"]), "workers": 1}
    options |= {"format": "megatron", "shard_size": draw.choice([30, 90, 400])}
    job = partial(encode, "d", model=model, **options)
    by_array(partial(job, "out"), 2)
    assert content_of("out") == alone(job)


def test_an_empty_input_gives_one_empty_shard(work, model):
    write_files({"in.txt": b"", "alone/.keep": b""})
    job = partial(encode, "in.txt", model=model, format="parquet")
    by_array(partial(job, "out"), 2)
    assert content_of("out") == alone(job)


def test_all_shares_run_at_once(command, is_right):
    start = partial(subprocess.Popen, stderr=subprocess.PIPE, text=True)
    shares = [start([*TOOL, *command, "--task", f"{share}/4"]) for share in (0, 1, 3)]
    assert all("did its share" in share.communicate()[1] for share in shares)
    planned = -(-Path("in.txt").stat().st_size // 5000)
    missing = ", ".join(map(str, range(2, planned, 4)))
    said = only_message(run("verify", "out", status=1).stderr)
    assert f"of its {planned} planned shards are missing ({missing})" in said
    assert [path.name for path in Path("out").iterdir()] == [STAGING.name]
    assert "resumed" in run(*command).stderr
    assert is_right()
    assert "up to date" in run(*command, "--task", "2/4").stderr


def test_the_slurm_script(demo_files):
    script = page("docs/clusters.md").split("```bash\n")[1].split("```")[0]
    write_files({"corpus/in.txt": Path("in.txt").read_bytes()})
    path = f"{Path(TOOL[0]).parent}{os.pathsep}{os.environ['PATH']}"
    for share in ({"SLURM_ARRAY_TASK_ID": "0", "SLURM_ARRAY_TASK_COUNT": "64"}, {}):
        assert not Path("shards/.manifest.json").exists()
        subprocess.run(["bash", "-c", script], check=True, env=os.environ | share | {"PATH": path})
    assert verify("shards").records == 24


def test_a_shard_is_locked_and_not_the_output(job, is_right):
    with stores.DiskStore("out").locked(f"{STAGING.name}/1.lock", "it"):
        job("out", task="0/2")
        with pytest.raises(OutputError, match="shard 1 of out"):
            job("out", task="1/2")
    job("out")
    assert is_right()


def test_a_shard_that_ran_twice_does_no_harm(job, is_right):
    job("out", task="0/1")
    (STAGING / "3.done").unlink()
    assert job("out", task="1/2").unpacked_bytes == 5000
    assert len(list(STAGING.glob("3.*.0"))) == 2
    job("out")
    assert is_right()


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 10)])
@pytest.mark.parametrize("pattern", ["3.*.0", "3.done"])
def test_a_harmed_shard_is_redone(job, is_right, harm, pattern):
    job("out", task="0/1")
    harm(next(STAGING.glob(pattern)))
    assert job("out").unpacked_bytes == 5000
    assert is_right()


@pytest.mark.parametrize("step", ["remove", "publish", "remove_folder"])
def test_a_commit_that_is_cut_off_is_finished(job, is_right, step, monkeypatch):
    job("out", shard_size="2kB")
    real, calls = getattr(stores.DiskStore, step), []

    def cut_off(*arguments):
        calls.append(step)
        if step == "remove_folder" or len(calls) == 3:
            raise KeyboardInterrupt
        real(*arguments)

    STAGING.mkdir()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stores.DiskStore, step, cut_off)
        job("out", overwrite=True)
    if step == "publish":
        with pytest.raises(VerificationError, match="only the manifest is missing"):
            verify("out")
    assert job("out").unpacked_bytes == 0
    assert is_right()


def test_a_shard_that_vanishes_in_the_commit_is_noticed(job, is_right, monkeypatch):
    job("out", task="0/1")
    real = stores.DiskStore.publish

    def lose_one(store, name, new_name):
        store.place_of(name).unlink() if "/3." in name else real(store, name, new_name)

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="bin went missing"):
        patch.setattr(stores.DiskStore, "publish", lose_one)
        job("out")
    assert not Path("out/.manifest.json").exists()
    job("out", overwrite=True)
    assert is_right()


def test_another_job_does_not_mix_in(job, refused, models, is_right):
    job("out", task="0/2", bos=True)
    for task in ("1/2", None):
        refused(partial(job, "out", task=task), "another job: .*bos")
        refused(partial(job, "out", task=task, bos=True), "another job", model=models["bpe"])
    assert job("out", overwrite=True).resumed_bytes == 0
    assert is_right()


def test_what_cannot_be_shared_is_refused(job, refused, model):
    for task in ("2/2", "1", "-1/2", "0/0", "a/b"):
        refused(partial(job, "out", task=task), "give I/N")
    refused(partial(job, "out", task="0/2", overwrite=True), "does not go with --task")
    refused(partial(job, "out.bin", task="0/2"), "would be one file")
    refused(partial(job, "out.txt", task="0/2", format="pieces"), "for text, pass --per-file")
    refused(partial(encode, iter("ab"), "out", task="0/2", format="bin"), "only once", model=model)


def test_a_worker_loads_the_tokenizer_once_and_tasks_are_bounded(job, client, is_right):
    def engines():
        from tokenize_corpus.job.cluster_work import _Loaded

        return _Loaded.parcel and id(_Loaded.tools[0].engine)

    seen, waiting = set(), []

    def look(progress):
        waiting.append(len(client.futures))
        if progress.records:
            seen.update(pair for pair in client.run(engines).items() if pair[1])

    job("first", scheduler=client)
    job("out", scheduler=client, shard_size="2kB", progress=look)
    assert len(seen) == 2 and 0 < max(waiting) <= 8 < len(waiting)
    assert is_right()


@pytest.mark.parametrize("way", ["cluster", "array"])
def test_a_bad_record_fails_with_the_usual_message(job, corpus, client, way):
    whole = Path("in.txt").read_bytes()
    Path("in.txt").write_bytes(whole + b"\xff\n")
    with pytest.raises(InputError) as usual:
        job("alone")
    shared = {"scheduler": client} if way == "cluster" else {"task": "0/1", "workers": 1}
    with pytest.raises(InputError) as failure:
        job("out", **shared)
    assert str(failure.value) == str(usual.value)
    assert f"in.txt, line {len(corpus) + 1}:" in str(failure.value)
    result = job("out", on_error="skip")
    assert result.resumed_bytes and result.first_bad_records[0].startswith("in.txt, line 401")


@pytest.mark.parametrize("module", ["tokenize_corpus", "sentencepiece"])
def test_a_worker_with_another_version_is_refused_up_front(job, client, module):
    def set_version(version):
        library = __import__(module)
        library.__version__, before = version, library.__version__
        return before

    odd = [next(iter(client.nthreads()))]
    (real,) = client.run(set_version, "0.0.7", workers=odd).values()
    try:
        with pytest.raises(EngineError, match=f"{odd[0]} has {module} 0.0.7, and the driver"):
            job("out", scheduler=client)
    finally:
        client.run(set_version, real, workers=odd)
    assert not snapshot("out")


def hold_up_shard(client, number):
    """Its worker stops with the shard written and no receipt, until the file `held` is removed."""

    def install(folder):
        import time

        from tokenize_corpus.storage.shared_work import SharedWork

        real = SharedWork.add_receipt

        def held(work, unit, receipt):
            if unit == number and not (folder / "was-held").exists():
                (folder / "was-held").write_text(str(os.getpid()))
                (folder / "held").touch()
                while (folder / "held").exists():
                    time.sleep(0.02)
            real(work, unit, receipt)

        SharedWork.add_receipt = held

    client.run(install, Path.cwd())


def start_driver(command, client):
    arguments = [*TOOL, *command, "--scheduler", client.scheduler.address]
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("where", ["cluster", "here"])
def test_a_killed_driver_resumes(job, command, client, is_right, where):
    hold_up_shard(client, 6)
    with start_driver(command, client) as driver:
        wait_until(Path("held").exists)
        driver.kill()
    with pytest.raises(VerificationError, match="planned shards are missing"):
        verify("out")
    if where == "cluster":
        Path("held").unlink()
    assert job("out", scheduler=client if where == "cluster" else None).resumed_bytes
    assert is_right()
    Path("held").unlink(missing_ok=True)
    # The late worker leaves the output as it is.
    wait_until(lambda: not any(client.processing().values()))
    assert job("out").up_to_date


def test_a_killed_workers_shard_is_redone(command, client, is_right):
    hold_up_shard(client, 5)
    with start_driver(command, client) as driver:
        wait_until(Path("held").exists)
        os.kill(int(Path("was-held").read_text()), signal.SIGKILL)
        assert "wrote out" in driver.communicate()[1]
    assert is_right()
    assert json.loads(Path("out/.manifest.json").read_text())["resumed_bytes"] == 0
    client.wait_for_workers(2)


def test_no_scheduler_at_the_address(job):
    with pytest.raises(EngineError, match="cannot reach a Dask scheduler at nonsense"):
        job("out", scheduler="nonsense://127.0.0.1:1")


class TestManyWorkers:
    """They write their own shards, unasked."""

    @staticmethod
    def shares(job, output, **options):
        seen = []
        job(output, progress=lambda _: seen.append(STAGING.is_dir()), **options)
        return any(seen)

    @pytest.mark.parametrize("shape", ["packed", "megatron", "fairseq", "bin"])
    def test_the_bytes_are_the_same(self, shape, job, kernel):
        job = partial(job, **{"shard_size": "2kB", "eos": shape != "fairseq"} | SHAPES[shape])
        Path("few").mkdir()
        job("few/out", workers=2)
        assert self.shares(job, "out", workers=9)
        assert content_of("out") == content_of("few/out")
        assert job("out", workers=9).up_to_date

    @pytest.mark.parametrize(
        "options", [{"workers": 7}, {"shard_size": "20kB"}, {"engine": "library"}]
    )
    def test_not_where_the_parent_keeps_up(self, options, job):
        assert not self.shares(job, "out", **{"workers": 8} | options)

    @pytest.mark.parametrize(("copies", "expected"), [(1, True), (30, False)])
    def test_not_where_one_input_dwarfs_the_rest(self, copies, expected, work, model, kernel):
        write_files({f"in/{number}.txt": b"a b c\n" * 50 for number in range(9)})
        Path("in/0.txt").write_text("a b c\n" * 50 * copies)
        job = partial(encode, "in", model=model, format="bin", per_file=True)
        assert self.shares(job, "out", workers=8) == expected

    def test_a_stopped_run_is_finished_by_few_workers(self, job, kernel):
        def stop(progress):
            if progress.records:
                raise KeyboardInterrupt

        job("whole")
        with pytest.raises(KeyboardInterrupt):
            job("out", workers=8, progress=stop)
        assert job("out", workers=1).resumed_bytes > 0
        assert content_of("out") == content_of("whole")

    def test_progress_moves_within_a_shard(self, job, monkeypatch):
        finish, seen = ShardWriter.finish, []

        def once_reported(*arguments, **options):
            wait_until(Path("reported").exists)
            return finish(*arguments, **options)

        def note(progress):
            seen.append(progress)
            if progress.input_bytes:
                Path("reported").touch()

        monkeypatch.setattr(ShardWriter, "finish", once_reported)
        job("out", task="0/1", workers=2, progress=note)
        done = [progress.input_bytes for progress in seen]
        assert done == sorted(done) and done[-1] == seen[-1].total_bytes
