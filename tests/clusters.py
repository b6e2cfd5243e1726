"""Real Dask clusters on 127.0.0.1, and what tells whether two outputs are the same."""

import json
from contextlib import contextmanager

from support import snapshot


@contextmanager
def local_cluster(workers=2):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    quiet = {"silence_logs": 100, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=workers, **options, **quiet) as cluster, Client(cluster) as client:
        yield client


def content_of(folder):
    """Every file, but for what tells how it came about."""
    files = snapshot(folder)
    how = dict.fromkeys(["resumed_bytes", "engine", "engine_reason"])
    return files | {".manifest.json": json.loads(files[".manifest.json"]) | how}
