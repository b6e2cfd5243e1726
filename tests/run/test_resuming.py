"""However a run is stopped, the same command gives the bytes of an unbroken run."""

import errno
import itertools
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from functools import partial
from pathlib import Path

import pytest
from support import TOOL, json_lines, only_message, prose, run, snapshot, wait_until, write_files

from tokenize_corpus import InputError, OutputError, encode, mix, verify
from tokenize_corpus.run import orders
from tokenize_corpus.run.pipeline.tally import Tally

OUTPUTS = {
    "out.txt": {},
    "out.txt.gz": {},
    "out.parquet": {},
    "shards": {"format": "parquet", "shard_size": "15kB"},
    "megatron": {"format": "megatron", "shard_size": "15kB"},
    "packed.bin": {"format": "fairseq", "pack": 300, "pack_tail": "drop"},
    "packed": {"format": "parquet", "shard_size": "15kB", "pack": 3000, "pack_tail": "pad"},
    "columns": {
        "format": "parquet",
        "shard_size": "15kB",
        "keep_field": "text",
        "provenance": True,
    },
    "each": {"per_file": True},
    "each_parquet": {"per_file": True, "format": "parquet"},
}
DISK_CALLS = ("write", "fsync", "replace", "unlink", "ftruncate", "open", "mkdir", "rmdir")


@pytest.fixture(autouse=True)
def checkpoint_at_every_chunk(monkeypatch):
    monkeypatch.setattr(orders, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("tokenize_corpus.commands.encode.work._MEMBER_INPUT_SIZE", 6000)


def job_for(output, model):
    Path("o").mkdir(exist_ok=True)
    options = {"model": model, "chunk_size": 6000, "workers": 2, "on_error": "replace"}
    return partial(encode, "d", f"o/{output}", **options | OUTPUTS[output])


@pytest.fixture(params=OUTPUTS)
def any_job(request, mixed_inputs, model):
    Path("d/bad.txt").write_bytes(b"gut\n\xff\n")
    return job_for(request.param, model)


@pytest.fixture(params=["out.txt", "shards", "megatron"])
def job(request, mixed_inputs, model):
    return job_for(request.param, model)


def outcome():
    """Every file of the output, but for what tells how it came about."""
    files = snapshot("o")
    for name in [name for name in files if name.endswith("manifest.json")]:
        files[name] = json.loads(files[name]) | dict.fromkeys(
            ["resumed_bytes", "engine", "engine_reason"]
        )
    return files


def clear():
    shutil.rmtree("o")
    Path("o").mkdir()


def unbroken(job, **options):
    """What the job gives from a clean start. The output is left as it was."""
    Path("o").rename("aside")
    Path("o").mkdir()
    job(**options)
    right = outcome()
    shutil.rmtree("o")
    Path("aside").rename("o")
    return right


def interrupt(job, share=0.7, **options):
    """Returns the input bytes that were done."""
    done = []

    def stop(progress):
        if progress.input_bytes >= progress.total_bytes * share:
            done.append(progress.input_bytes)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job(progress=stop, **options)
    return done[0]


def watch_disk_calls(patch, before_each):
    def call(real, *arguments, **options):
        before_each()
        return real(*arguments, **options)

    for name in DISK_CALLS:
        patch(os, name, partial(call, getattr(os, name)))


def count_disk_calls(job):
    calls = itertools.count()
    with pytest.MonkeyPatch.context() as patch:
        watch_disk_calls(patch.setattr, calls.__next__)
        job()
    return next(calls)


def killed_at(step, job):
    """Runs `job` in a child that kills itself before that call. False if it finished first."""
    if not (child := os.fork()):
        calls, victim = itertools.count(), os.getpid()

        def maybe_die():
            if next(calls) == step and os.getpid() == victim:
                os.kill(victim, signal.SIGKILL)

        try:
            watch_disk_calls(setattr, maybe_die)
            job()
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


@pytest.mark.slow
def test_kills_at_seeded_steps_and_again_while_resuming(any_job):
    steps = count_disk_calls(any_job)
    right = outcome()
    generator = random.Random(steps)
    kills = 0
    for step in generator.sample(range(steps), 6):
        clear()
        kills += killed_at(step, any_job)  # With workers, a run may take a few steps less.
        killed_at(generator.randrange(25), any_job)
        any_job(workers=generator.randint(1, 3), chunk_size=generator.randint(500, 9000))
        assert outcome() == right, step
    assert kills >= 4


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("o/out", {"split": "valid=0.2", "shard_tokens": 4000, "dedup": "near"}),
        ("o/out.bin", {"pack": 100, "pack_mode": "best-fit"}),
    ],
)
def test_a_mix_is_killed_at_seeded_steps_too(output, options, corpus, model, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.commands.mix.gather._LARGEST_WINDOW", 1500)
    encode("in.txt", "source", model=model, format="megatron", literal_specials=True, workers=1)
    Path("o").mkdir()
    job = partial(mix, "source", output, workers=1, **options)
    steps, right = count_disk_calls(job), outcome()
    for step in random.Random(0).sample(range(steps), 8):
        clear()
        assert killed_at(step, job)
        job(workers=1 + step % 2)
        assert outcome() == right, step


@pytest.mark.parametrize("output", ["out.txt", "megatron", "columns", "each"])
def test_kills_among_many_workers(output, mixed_inputs, model):
    job = partial(job_for(output, model), workers=9, chunk_size=2000)
    size = job(workers=1).input_bytes
    right = outcome()

    def die_after(share, progress):
        if progress.input_bytes >= size * share:
            os.kill(os.getpid(), signal.SIGKILL)

    clear()
    for share in (0.3, 0.6, 1):
        assert killed_at(-1, partial(job, progress=partial(die_after, share)))
    # How much of a folder was saved depends on which worker was the quickest. The last chunk's
    # checkpoint may still have been waiting for its sync.
    assert job().resumed_bytes >= size - 2000 or output != "out.txt"
    assert outcome() == right


@pytest.mark.parametrize("workers", [1, 8])
def test_an_output_among_its_inputs_is_not_read_after_a_kill_in_the_commit(workers, corpus, model):
    write_files({"o/in.txt": Path("in.txt").read_bytes()})
    job = partial(encode, "o", "o/out", model=model, format="megatron", shard_size="4kB")

    def die_among_the_renames():
        def replace(source, target, real=os.replace):
            real(source, target)
            if Path(target).name == "part-00002.bin":
                os.kill(os.getpid(), signal.SIGKILL)

        os.replace = replace
        job(workers=workers)

    assert killed_at(-1, die_among_the_renames)
    assert job(workers=workers).unpacked_bytes == 0
    assert verify("o/out", deep=True).records == len(corpus)


@pytest.mark.slow
def test_kills_at_every_step_of_a_commit_over_an_earlier_output(mixed_inputs, model):
    job = job_for("megatron", model)
    job(eos=True, shard_size="9kB")
    shutil.copytree("o", "earlier")
    job = partial(job, overwrite=True, shard_size="40kB", workers=1)
    steps = count_disk_calls(job)
    right, size = outcome(), sum(map(len, snapshot("d").values()))
    for step in range(steps - 32, steps):
        shutil.rmtree("o")
        shutil.copytree("earlier", "o")
        assert killed_at(step, job)
        manifests = list(Path("o").rglob("*.manifest.json"))
        if manifests:
            verify(manifests[0])  # The earlier output or the new one, but whole.
        was_done = right.items() <= outcome().items()
        assert job().resumed_bytes > size / 3 or was_done, step
        assert outcome() == right, step


def test_text_goes_on_from_where_it_stopped_and_shards_from_the_last_whole_one(any_job):
    right = unbroken(any_job)
    done = interrupt(any_job, workers=1)
    assert all(".unfinished.work-2/" in name for name in snapshot("o"))
    seen = []
    result = any_job(progress=seen.append, engine="library", workers=1)
    assert outcome() == right
    assert json.loads(result.manifest.read_text())["resumed_bytes"] == result.resumed_bytes
    assert seen[0].input_bytes == result.resumed_bytes
    if result.files[0].suffix != ".parquet":
        assert result.resumed_bytes == done
    elif len(result.files) > 1:
        assert done - 30_000 < result.resumed_bytes <= done


@pytest.mark.parametrize("record", ["paragraph", "file"])
def test_from_every_chunk_of_every_kind_of_input(record, mixed_inputs, model):
    job = partial(job_for("out.txt", model), record=record)
    right = unbroken(job)
    for share in range(5, 101, 5):
        interrupt(job, share / 100)
    job()
    assert outcome() == right


@pytest.mark.parametrize("output", ["out.txt", "megatron"])
def test_a_checkpoint_is_never_ahead_of_the_disk(output, mixed_inputs, model, monkeypatch):
    on_disk, checked, real = {}, [], os.fsync

    def fsync(descriptor):
        for log in Path("o").rglob("*.checkpoints"):
            # This runs on a thread of its own, so the log's next line may be on its way.
            if not (whole_lines := log.read_bytes().split(b"\n")[:-1]):
                continue
            written = json.loads(whole_lines[-1].partition(b" ")[2])["written"]
            for file in filter(None, [written.get("open"), *written["closed"]]):
                checked.append(
                    on_disk[(log.parents[2] / file["name"]).stat().st_ino] >= file["bytes"]
                )
        real(descriptor)
        on_disk[os.fstat(descriptor).st_ino] = os.fstat(descriptor).st_size

    monkeypatch.setattr(os, "fsync", fsync)
    interrupt(job_for(output, model), 1, workers=1)
    assert len(checked) > 5
    assert all(checked)


def test_work_goes_on_during_a_sync(mixed_inputs, model, monkeypatch):
    parts, has_gone_on, waits = itertools.count(1), threading.Event(), []

    def add(tally, part, real=Tally.add):
        if next(parts) == 2:
            has_gone_on.set()
        real(tally, part)

    def fsync(_):
        if threading.current_thread() is not threading.main_thread():
            waits.append(has_gone_on.wait(20))

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(Tally, "add", add)
    job_for("out.txt", model)(workers=1)
    assert waits and all(waits)


def test_a_run_may_outlive_the_main_thread(corpus, model):
    program = f"""
import threading, tokenize_corpus.commands.encode.command as api
import tokenize_corpus.run.orders as unit
unit.CHECKPOINT_SECONDS = 0
def run():
    threading.main_thread().join()
    api.encode("in.txt", "out.txt", model={str(model)!r}, workers=1)
threading.Thread(target=run).start()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert len(Path("out.txt").read_text().split("\n")) == len(corpus) + 1


@pytest.mark.parametrize("output", ["out.txt", "megatron"])
def test_a_sync_that_fails_once_stops_the_run(output, mixed_inputs, model, monkeypatch):
    job, calls = job_for(output, model), itertools.count()
    right = unbroken(job)

    def fsync(_):
        if threading.current_thread() is not threading.main_thread() and next(calls) == 0:
            raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="Input/output"):
        patch.setattr(os, "fsync", fsync)
        job(workers=1)
    assert not list(Path("o").rglob("*.checkpoints"))
    job()
    assert outcome() == right


@pytest.mark.parametrize("damage", ["torn receipt", "cut", "flipped", "deleted", "no receipt"])
def test_damaged_work_is_done_again(damage, job):
    right = unbroken(job)
    interrupt(job, workers=1)
    [unit] = Path("o").rglob("*.work-2/0")
    # A unit that is done has both kinds of receipt, and the last one counts.
    path = max(unit.glob("*.[cd][ho]*" if "receipt" in damage else "*.0"))
    data = path.read_bytes()
    path.unlink()
    if damage == "flipped":
        path.write_bytes(data[:-500] + bytes([data[-500] ^ 1]) + data[-499:])
    elif damage in ("torn receipt", "cut"):
        path.write_bytes(data[:-30])
    interrupt(job, 0.8)
    job()
    assert outcome() == right


def test_writes_that_really_fail(job):
    right = unbroken(job)
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_up(progress):
        if progress.input_bytes > progress.total_bytes * share:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, unlimited[1]))

    def fail():
        with pytest.raises(OutputError, match="Make room") as raised:
            job(progress=fill_up, workers=1)
        assert "kept" in raised.value.__notes__[0]

    for share, limit in ((0.5, 10), (0.55, 1000), (0.6, 2500)):  # noqa: B007
        assert not killed_at(-1, fail)
    assert job().resumed_bytes
    assert outcome() == right


def test_what_changed_is_refused_and_overwrite_starts_again(job, models, refused, monkeypatch):
    shutil.copy(models["plain"], "my.model")
    job = partial(job, model="my.model", workers=1)
    interrupt(job)
    refused(job, "bos_token was None and is now '<s>'.*--overwrite", bos=True)
    refused(job, "record was 'line' and is now 'file'", record="file")
    refused(job, "the input d/b.jsonl was read as jsonl", input_format="text")
    with monkeypatch.context() as patch:
        patch.setattr("sentencepiece.__version__", "9.9")
        refused(job, "sentencepiece was version .* and is now 9.9")
    Path("d/new.txt").touch()
    refused(job, r"d/new\.txt is new")
    Path("d/new.txt").unlink()
    Path("d/b.jsonl").rename("b.jsonl")
    refused(job, r"d/b\.jsonl is no longer there")
    Path("b.jsonl").rename("d/b.jsonl")
    shutil.copy(models["swiss"], "my.model")
    refused(job, "the tokenizer differs")
    shutil.copy(models["plain"], "my.model")
    before = Path("d/a.txt").stat()
    Path("d/a.txt").write_bytes(Path("d/a.txt").read_bytes().swapcase())
    os.utime("d/a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    refused(job, r"d/a\.txt has changed")
    job(overwrite=True)
    assert outcome() == unbroken(job)


def test_overwrite_keeps_work_that_matches(job):
    interrupt(job, workers=1)
    assert job(overwrite=True, max_record_size="1GB").resumed_bytes


@pytest.mark.parametrize(("remedy", "workers"), [("skip", 2), ("repair", 8), ("remove", 1)])
def test_a_bad_record_costs_none_of_the_work_before_its_file(remedy, workers, job):
    job = partial(job, workers=workers)
    size = sum(map(len, snapshot("d").values()))
    Path("d/z.jsonl").write_bytes(json_lines(prose(7, 100)) + b"{\n")
    with pytest.raises(InputError, match=r"z\.jsonl, line 101"):
        job(on_error="stop")
    if remedy == "repair":
        Path("d/z.jsonl").write_bytes(json_lines(prose(8, 100)))
    elif remedy == "remove":
        Path("d/z.jsonl").unlink()
    assert job(on_error="skip").resumed_bytes > size * 0.7
    assert outcome() == unbroken(job, on_error="skip")


def test_on_error_cannot_change_once_it_had_an_effect(job, refused):
    Path("d/0.txt").write_bytes(b"\xff")
    interrupt(job, workers=1)
    refused(job, "on_error was 'replace' and is now 'skip'", on_error="skip")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_real_signals_on_the_command_line(number, work, model):
    write_files({"in.txt": "\n".join(prose(4, 3000)).encode()})
    right = run("--model", model, "in.txt", "-").stdout
    arguments = ["--model", str(model), "in.txt", "out.txt"]
    # Chunks of one byte make the run last, whatever the machine.
    with subprocess.Popen([*TOOL, "--chunk-size", "1", *arguments], stderr=subprocess.PIPE) as tool:
        wait_until(lambda: any(work.glob(".out.txt.unfinished.work-2/0/*.checkpoints")))
        assert "another run" in only_message(run(*arguments, status=1).stderr)
        tool.send_signal(number)
        said = tool.stderr.read().decode()
    assert number == signal.SIGKILL or "interrupted. The work so far is kept" in said
    assert "is not finished" in only_message(run("verify", "out.txt", status=1).stderr)
    assert run(*arguments).stderr.startswith("resuming after ")
    assert Path("out.txt").read_bytes() == right
    assert set(snapshot(work)) == {"in.txt", "out.txt", "out.txt.manifest.json"}
