import gc
import importlib
import os
import resource
import signal
import threading
import time

import numpy as np
import psutil
import pytest
from support import ids_of

from tokenize_corpus import EngineError, InputError, encode
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.executors.pools import chained, chunk_pool
from tokenize_corpus.run.executors.teams import run_on_this_machine
from tokenize_corpus.run.options import usable_cpus
from tokenize_corpus.tokenizer.loading import find_model


def test_results_keep_their_order_and_one_slow_task_holds_the_rest_back():
    handed_out = []

    def tasks():
        for number in range(200):
            handed_out.append(number)
            yield number

    def work(number):
        time.sleep(0.3 if number == 0 else 0)
        return number, os.getpid()

    with chunk_pool(work, 3) as run:
        results = run(tasks())
        first = next(results)
        assert len(handed_out) <= 12
        numbers, workers = zip(first, *results, strict=True)
    assert list(numbers) == list(range(200))
    assert len(set(workers) - {os.getpid()}) == 3
    assert not any(map(psutil.pid_exists, workers))


def test_a_worker_leaves_the_callers_garbage_alone(tmp_path):
    class Garbage:
        def __del__(self):
            (tmp_path / str(os.getpid())).touch()

    def work(_):
        gc.collect()
        return gc.isenabled()

    garbage = Garbage()
    garbage.cycle = garbage
    gc.collect()  # It is now old, so only a full collection finds it.
    del garbage
    with chunk_pool(work, 2) as run:
        assert list(run(range(2))) == [True, True]
    gc.collect()
    assert gc.isenabled() and list(tmp_path.iterdir()) == [tmp_path / str(os.getpid())]


def test_workers_are_multiprocess_processes_and_outnumber_the_limit_on_files():
    import multiprocess

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 10, limits[1]))
    try:
        with chunk_pool(lambda _: os.getpid(), 8) as run:
            assert set(run(range(8))) <= {child.pid for child in multiprocess.active_children()}
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_dead_worker_is_noticed_by_a_caller_that_ignores_its_children():
    handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with chunk_pool(os._exit, 2) as run, pytest.raises(EngineError, match="exited"):
            list(run([3]))
    finally:
        signal.signal(signal.SIGCHLD, handler)


def test_chained_results_keep_their_order_and_are_made_only_a_little_ahead(tmp_path):
    def work(task):
        for number in range(20):
            (tmp_path / f"{task}-{number}").touch()
            yield task, number, bytes(10_000_000 * (number == 0))

    results = chained(work, range(4), 2, ahead=3)
    first = next(results)
    assert len(list(tmp_path.glob("[13]-*"))) <= 3
    assert [each[:2] for each in (first, *results)] == [divmod(n, 20) for n in range(80)]


def test_large_tasks_and_large_results_do_not_block_each_other():
    tasks = [bytes([number]) * 20_000_000 for number in range(4)]
    with chunk_pool(bytes.swapcase, 2) as run:
        assert list(run(tasks)) == tasks


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_loading_leaves_no_thread_for_the_fork_to_copy(backend, model):
    before = set(threading.enumerate())
    options = TokenizerOptions(model=str(model), backend=backend, engine="library")
    loaded = load_tokenizer(find_model(options), options)
    assert set(threading.enumerate()) <= before, loaded


def test_the_first_error_in_order_is_the_one_raised():
    def work(number):
        time.sleep(0.2 if number == 1 else 0)
        if number:
            raise InputError(str(number))

    with chunk_pool(work, 3) as run, pytest.raises(InputError, match="1"):
        list(run(range(5)))


def test_an_unexpected_error_brings_its_traceback():
    with chunk_pool(lambda n: 1 / n, 2) as run, pytest.raises(EngineError) as raised:
        list(run([0]))
    assert "1 / n" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/job/step", {"job/cpu.max": "400000 100000", "job/step/cpu.max": "max 100000"}, 4),
        (
            "3:cpu,cpuacct:/x",
            {"cpu/cpu.cfs_quota_us": "5000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_usable_cpus_heeds_affinity_and_quota(membership, files, cpus, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert usable_cpus(tmp_path, tmp_path / "membership") == cpus


def test_one_worker_is_the_calling_process(corpus, right_ids, model, monkeypatch):
    monkeypatch.delattr(os, "fork")
    options = {"model": model, "format": "ids", "eos": True, "chunk_size": 999}
    encode(iter(corpus), "out.txt", workers=np.int64(1), **options)
    assert ids_of("out.txt") == right_ids


@pytest.mark.parametrize("package", ["multiprocess", "multiprocessing"])
def test_it_runs_in_a_daemonic_process(package, corpus, right_ids, model):
    """The workers of `datasets.map` and of a `DataLoader` are such processes."""
    options = {"model": model, "format": "ids", "eos": True, "chunk_size": 999, "workers": 2}
    daemon = (
        importlib.import_module(package)
        .get_context("fork")
        .Process(target=encode, args=[iter(corpus), "out.txt"], kwargs=options, daemon=True)
    )
    daemon.start()
    daemon.join()
    assert ids_of("out.txt") == right_ids


@pytest.mark.parametrize("shares", [[1 / 8] * 8, [0, 0, 0, 0, 0, 0, 0.5, 0.5]])
def test_all_workers_are_given_work_however_few_units_are_left(shares):
    teams = []
    run_on_this_machine(
        lambda _, team, tell: tell(team), shares, 64, lambda share: share, teams.append
    )
    assert sum(team for team in teams if team > 1) == 64
