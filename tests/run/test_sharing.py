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
    VerificationError,
    encode,
    verify,
)
from tokenize_corpus.run.pipeline import parts
from tokenize_corpus.storage import stores
from tokenize_corpus.storage.staging import Staging

SHAPES = {
    "parquet": {"format": "parquet", "keep_field": "text", "provenance": True},
    "packed": {"format": "parquet", "pack": 700, "pack_tail": "pad", "eos": True},
    "megatron": {"format": "megatron", "backend": "hf"},
    "fairseq": {"format": "fairseq", "pack": 300, "pack_tail": "drop"},
    "bin": {"format": "bin", "skip_empty": True},
    "text": {"per_file": True},
}
STAGING = Path("out/.unfinished.work-2")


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
@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_unit_that_another_process_holds_is_done_apart_from_it(job, is_right):
    job("out", task="0/2")
    write_files({STAGING / "1/theirs.0": b"begun"})
    with Staging(stores.store_at("out", "out")).attempt("1"):
        assert job("out", task="1/2").missing_shards == 0
    assert (STAGING / "1/theirs.0").read_bytes() == b"begun"
    assert job("out").unpacked_bytes == 0
    assert is_right()


def flip_a_bit(path):
    data = path.read_bytes()
    path.write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 10), flip_a_bit])
@pytest.mark.parametrize("pattern", ["3/*.0", "3/*.index", "3/*.done"])
def test_a_harmed_shard_is_redone(job, is_right, harm, pattern):
    job("out", task="0/1", workers=1)
    harm(next(STAGING.glob(pattern)))
    result = job("out", workers=1)
    assert result.unpacked_bytes == result.input_bytes - result.resumed_bytes == 5000
    assert is_right()


@pytest.mark.parametrize("harm", [os.unlink, flip_a_bit])
def test_a_shard_that_is_harmed_in_a_broken_commit_is_redone(job, is_right, harm, monkeypatch):
    job("out", shard_size="2kB")
    real = stores.DiskStore.move

    def cut_off(store, name, new_name):
        if "00002" in new_name:
            raise KeyboardInterrupt
        real(store, name, new_name)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stores.DiskStore, "move", cut_off)
        job("out", overwrite=True)
    with pytest.raises(VerificationError, match="only the manifest is missing"):
        verify("out")
    harm(next(STAGING.glob("3/*.0")))
    assert job("out").unpacked_bytes == 5000
    assert is_right()


@pytest.mark.parametrize("workers", [1, 3])
def test_a_share_that_a_plain_run_overtakes_leaves_nothing(job, is_right, workers):
    def finish_meanwhile(progress):
        if progress.records and not Path("out/.manifest.json").exists():
            job("out", workers=1)

    assert job("out", task="0/2", workers=workers, progress=finish_meanwhile).up_to_date
    assert is_right()


def test_a_stopped_run_is_shared_out(job, is_right):
    def stop(progress):
        if progress.input_bytes > 12_000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job("out", workers=1, chunk_size=500, progress=stop)
    assert job("out", task="0/2").resumed_bytes == 7500
    assert job("out", task="1/2").resumed_bytes == 5000
    assert job("out").unpacked_bytes == 0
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


def test_a_worker_loads_the_tokenizer_once_and_tasks_are_bounded(
    job, client, is_right, monkeypatch
):
    def count_loads():
        from tokenize_corpus.commands.encode import work
        from tokenize_corpus.run.executors.dask_cluster import _Loaded

        _Loaded.parcel, work.loads, load = None, [], work.load_tokenizer
        work.load_tokenizer = lambda *given, loads=work.loads: loads.append(1) or load(*given)

    def loads():
        from tokenize_corpus.commands.encode import work

        return len(work.loads)

    submitted, waiting, submit = [], [], client.submit

    def look(progress):
        waiting.append(len(submitted) - len(waiting))

    client.run(count_loads)
    monkeypatch.setattr(client, "submit", lambda *a, **o: submitted.append(1) or submit(*a, **o))
    job("out", scheduler=client, shard_size="2kB", progress=lambda p: p.records and look(p))
    assert max(client.run(loads).values()) == 1 and 0 < max(waiting) <= 4 < len(waiting)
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

        from tokenize_corpus.storage.staging import Attempt

        real = Attempt.add

        def held(attempt, receipt, **options):
            is_due = receipt.is_done and receipt.cursor.window == number
            if is_due and not (folder / "was-held").exists():
                (folder / "was-held").write_text(str(os.getpid()))
                (folder / "held").touch()
                while (folder / "held").exists():
                    time.sleep(0.02)
            real(attempt, receipt, **options)

        Attempt.add = held

    client.run(install, Path.cwd())


def start_driver(command, client):
    arguments = [*TOOL, *command, "--scheduler", client.scheduler.address]
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("where", ["cluster", "here"])
@pytest.mark.slow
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
    wait_until(lambda: not STAGING.exists())  # A unit of the killed driver may still be ending.
    assert is_right()
    Path("held").unlink(missing_ok=True)
    # The late worker leaves the output as it is.
    wait_until(lambda: not any(client.processing().values()))
    wait_until(lambda: not any(client.run(is_at_work).values()))
    assert is_right() and job("out").up_to_date


def is_at_work(dask_worker):
    return bool(dask_worker.active_threads)


is_at_work.__module__ = "__main__"  # So that it travels by value.


@pytest.mark.slow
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
    @pytest.mark.parametrize("shape", ["parquet", "packed", "fairseq", "bin"])
    def test_the_bytes_are_the_same(self, shape, job):
        shapes = SHAPES | {"parquet": {"format": "parquet", "provenance": True}}
        job = partial(job, **{"eos": shape != "fairseq", "chunk_size": 900} | shapes[shape])
        job("out", workers=16)
        assert content_of("out") == alone(partial(job, workers=1))
        assert job("out", workers=9).up_to_date

    def test_all_work_on_the_few_units_that_are_left_and_progress_moves(self, job, monkeypatch):
        work, seen = parts._work, []

        def wait_for_the_others(*arguments):
            Path(f"worker-{os.getpid()}").touch()
            wait_until(lambda: len(list(Path().glob("worker-*"))) >= 8)
            return work(*arguments)

        job = partial(job, "out", shard_size=-(-Path("in.txt").stat().st_size // 4), chunk_size=500)
        job(task="0/2")
        monkeypatch.setattr(parts, "_work", wait_for_the_others)
        job(workers=8, progress=seen.append)
        done = [progress.input_bytes for progress in seen]
        assert done == sorted(done) and done[-1] == seen[-1].total_bytes
        assert done[0] == seen[0].resumed_bytes > 0 and len(set(done)) > 30

    @pytest.mark.parametrize("workers", [1, 8])
    def test_a_repaired_input_costs_no_shard_before_it(self, workers, corpus, model):
        job = partial(encode, ["in.txt", "b.txt"], model=model, format="parquet", shard_size="2kB")
        write_files({"b.txt": b"gut\n\xff\n", "alone/.keep": b""})
        with pytest.raises(InputError, match=r"b\.txt, line 2"):
            job("out", workers=workers)
        write_files({"b.txt": b"gut\nbesser\n"})
        whole_shards = Path("in.txt").stat().st_size // 2000
        assert job("out", workers=workers).resumed_bytes == whole_shards * 2000
        assert content_of("out") == alone(job)
