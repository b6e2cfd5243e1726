"""A mix resumes, is shared out, and is committed as any job is."""

import itertools
import json
import os
import shutil
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import fsspec
import pytest
from clusters import local_cluster
from faults import run_until_fault
from mixes import data_in, source, word_tokenizer
from support import snapshot, write_files

from tokenize_corpus import OutputError, verify
from tokenize_corpus.commands.mix import gather
from tokenize_corpus.run import orders, recorded_job
from tokenize_corpus.storage.stores import ObjectStore, Store

OPTIONS = {"weight": {"web": 1, "code": 1}, "split": {"valid": 0.1}, "shard_tokens": 3000}
MEMORY = fsspec.filesystem("memory")


@pytest.fixture
def job(mix, web, code, small_parts):
    small_parts()
    return partial(mix, ["web", "code"], **OPTIONS)


@pytest.fixture
def right(job):
    job("right")
    return data_in("right")


@pytest.fixture
def url():
    yield "memory://mixes"
    MEMORY.store.clear()


def stop_at(fraction):
    def stop(progress):
        if progress.input_bytes >= fraction * progress.total_bytes:
            raise KeyboardInterrupt

    return stop


def test_progress_rises_to_the_sources_size_and_a_second_run_does_nothing(job, refused):
    seen = []
    result = job("out", progress=seen.append)
    done = [progress.input_bytes for progress in seen]
    assert done == sorted(done) and len(set(done)) > 10
    assert (done[0], done[-1]) == (0, result.input_bytes) and seen[0].total_bytes == done[-1]
    assert seen[-1].tokens == sum(split.tokens for split in result.splits.values())
    again = job("out")
    assert again.up_to_date and (again.sources, again.splits) == (result.sources, result.splits)
    refused(job, "another job: seed was 0 and is now 1", output="out", seed=1)
    write_files({"mine/valid/a.bin": b"mine"})
    refused(job, "mine/valid holds a.bin, which no manifest lists", output="mine")


@pytest.mark.parametrize("fraction", [0.5, 0.8])
def test_a_stopped_mix_carries_on_to_the_same_bytes(fraction, job, right, refused):
    with pytest.raises(KeyboardInterrupt):
        job("out", progress=stop_at(fraction))
    assert not list(Path("out").glob("[!.]*"))
    refused(job, "unfinished work from another job: seed", output="out", seed=1)
    result = job("out", workers=2)
    assert fraction - 0.15 < result.resumed_bytes / result.input_bytes < fraction + 0.05
    assert json.loads(result.manifest.read_text())["resumed_bytes"] == result.resumed_bytes
    assert data_in("out") == right


@pytest.mark.parametrize(
    "options", [{}, {"pack": 50, "no_shuffle": True}, {"pack": 50, "pack_mode": "best-fit"}]
)
def test_all_workers_gather_one_file_and_ctrl_c_saves_their_work(
    options, mix, web, small_parts, monkeypatch
):
    small_parts(1000)
    monkeypatch.setattr(orders, "CHECKPOINT_SECONDS", 1000)
    monkeypatch.setattr(gather, "_LARGEST_WINDOW", 700)
    mix("web", "right.bin", **options)
    origin_entries = gather.origin_entries

    def noting_the_process(*arguments):
        Path(f"{os.getpid()}.pid").touch()
        return origin_entries(*arguments)

    monkeypatch.setattr(gather, "origin_entries", noting_the_process)
    with pytest.raises(KeyboardInterrupt):
        mix("web", "out.bin", progress=stop_at(0.9), workers=3, **options)
    assert len({path.stem for path in Path().glob("*.pid")} - {str(os.getpid())}) == 3
    result = mix("web", "out.bin", workers=2, **options)
    assert result.resumed_bytes >= 0.9 * result.input_bytes
    for suffix in ("bin", "idx"):
        assert Path(f"out.{suffix}").read_bytes() == Path(f"right.{suffix}").read_bytes()
    verify("out.bin", deep=True, workers=1)


@pytest.mark.parametrize("offset", [40, -3])
def test_damaged_staged_files_are_made_again(offset, job, right):
    with pytest.raises(KeyboardInterrupt):
        job("out", progress=stop_at(0.7))
    for path in [*Path("out").rglob("*.buckets"), *Path("out").rglob("*.0")]:
        data = bytearray(path.read_bytes())
        data[offset] ^= 0x40
        path.write_bytes(data)
    result = job("out")
    assert result.resumed_bytes == result.input_bytes // 3  # The check's part, which has no files.
    assert data_in("out") == right


def test_a_job_array_does_a_stage_in_each_round(job, right, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.commands.mix.work.QUICK_SURVEY_BYTES", 0)
    stages = [job("out", task=(share, 2)).unfinished_stage for share in (0, 1, 0, 1, 0)]
    assert stages == ["survey", "check", "scatter", "gather", None]
    assert not list(Path("out").glob("[!.]*"))
    result = job("out")
    assert result.resumed_bytes == result.input_bytes and data_in("out") == right
    assert job("out", task="0/2").up_to_date


def test_a_refusal_after_a_long_survey_leaves_nothing(job, refused, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.commands.mix.work.QUICK_SURVEY_BYTES", 0)
    refused(job, "cannot be met", output="out", max_tokens="1M")


@pytest.fixture
def later_stage(job, web):
    """The options of a mix that runs every stage of the work."""
    source("evals", [row[:-1] for row in web[::50]])
    job("first", max_tokens=5000)
    return {"after": "first", "dedup": "near", "exclude": "evals"}


def test_dask_gives_the_same_bytes(job, later_stage, small_parts):
    small_parts(12_000)
    assert job("right", **later_stage).sources[0].benchmark_records
    with local_cluster() as client:
        job("out", scheduler=client, **later_stage)
    assert data_in("out") == data_in("right")


def test_earlier_stages_and_benchmarks_may_be_urls(job, later_stage, url):
    for name in ("first", "evals"):
        MEMORY.pipe({f"{url}/{name}/{file}": data for file, data in snapshot(name).items()})
    right = job("right", **later_stage)
    remote = later_stage | {"after": f"{url}/first", "exclude": f"{url}/evals"}
    assert job(f"{url}/out", **remote).sources == right.sources
    for name, data in data_in("right").items():
        assert MEMORY.cat_file(f"{url}/out/{name}") == data
    assert job(f"{url}/out", **remote).up_to_date


def test_sources_and_output_may_be_urls(mix, right, url):
    for name in ("web", "code"):
        MEMORY.pipe({f"{url}/{name}/{file}": data for file, data in snapshot(name).items()})
    MEMORY.rm_file(f"{url}/code/.manifest.json")
    result = mix([f"{url}/web", f"{url}/code/"], f"{url}/out", model="words.json", **OPTIONS)
    files = {n.partition("/out/")[2]: MEMORY.cat_file(n) for n in MEMORY.find(f"{url}/out")}
    assert {name: data for name, data in files.items() if "manifest" not in name} == right
    assert verify(f"{url}/out/train", deep=True, workers=1).files == result.files


def test_too_little_disk_is_refused_and_the_estimate_is_close(job, work, monkeypatch):
    peaks, before = [], snapshot(work)
    plan = job("out", dry_run=True)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=plan.disk_bytes - 1))
        with pytest.raises(OutputError, match=r"out needs about .* for scratch files, and has"):
            job("out")
        assert "Make room" in job("out", dry_run=True).warnings[0]
    assert snapshot(work) == before and not Path("out").exists()
    done = job("out", progress=lambda _: peaks.append(sum(map(len, snapshot("out").values()))))
    assert plan.disk_bytes == pytest.approx(max(peaks), rel=0.2)
    assert (plan.sources, plan.tokens, plan.shards) == (done.sources, done.tokens, done.shards)


@pytest.mark.parametrize(("place", "fault"), [("disk", "stops"), ("url", "loses its reply")])
@pytest.mark.slow
def test_a_fault_at_every_operation(place, fault, mix, url, work, monkeypatch):
    """The new mix replaces one with another split, and a file of the user's lies among them."""
    monkeypatch.setattr(recorded_job, "load_tokenizer", cache(recorded_job.load_tokenizer))
    monkeypatch.setattr(ObjectStore, "each", Store.each)
    source("a.bin", [(n, n + 1) for n in range(12)], model=word_tokenizer(words=range(20)))
    root = f"{url}/o" if place == "url" else str(work / "o")
    system, _ = fsspec.core.url_to_fs(root)

    def files():
        found = {n.partition("/o/")[2]: system.cat_file(n) for n in system.find(root)}
        return {
            name: json.loads(data) | {"resumed_bytes": 0} if name.endswith("fest.json") else data
            for name, data in found.items()
        }

    mix("a.bin", root, split="test=0.4")
    system.pipe_file(f"{root}/train/notes.txt", b"mine")
    before, earlier = {name: system.cat_file(name) for name in system.find(root)}, files()
    command = partial(mix, "a.bin", root, split="valid=0.5", overwrite=True)
    command()
    right, operations, mended = files(), set(), []

    for step in itertools.count():
        system.rm(root, recursive=True)
        for name, data in before.items():
            system.makedirs(name.rpartition("/")[0], exist_ok=True)
            system.pipe_file(name, data)
        struck, left = run_until_fault([command], step, fault)
        if not struck:
            break
        operations.add(struck.partition(".")[2])
        found, where = files(), f"step {step}, {struck}"
        # Whatever looks finished is whole, and all of it is of one mix.
        finished = tuple(name.split("/")[0] for name in found if name.endswith("fest.json"))
        shown, *mixes = (
            {name: data for name, data in each.items() if name.startswith(finished)}
            for each in (found, earlier, right)
        )
        assert shown in mixes and found["train/notes.txt"] == b"mine", where
        if fault == "stops" and struck.endswith(("names", "sizes", "stamp", "open")):
            continue  # That left the store as a stop before the next change does.
        if found in mended and left:
            continue  # The command has carried on from just these files already.
        if left or found != right:
            command()
            mended.append(found)
        assert files() == right and not (work / "o/test").exists(), where
    assert {"create", "write", "append", "move", "remove"} <= operations
