"""The jobs that commit 5802272 finished, or left unfinished, in `5802272.tar.xz`.

To write that archive again, run this file with that commit first on PYTHONPATH. It uses only the
public API, apart from asking for a checkpoint after every chunk.
"""

import gzip
import json
import os
import random
import shutil
import tarfile
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import pytest
from sentencepiece import SentencePieceTrainer

from tokenize_corpus import encode

ARCHIVE = Path(__file__).with_name("5802272.tar.xz").absolute()

_SHARDS = {"output": "o/out", "shard_size": 1500}
JOBS = {
    "text": {"output": "o/out.txt"},
    "megatron-file": {"output": "o/out.bin", "format": "megatron"},
    "packed-file": {"output": "o/out.bin", "format": "bin", "pack": 70, "pack_tail": "drop"},
    "per-file": {"output": "o/out", "per_file": True},
    "fairseq": _SHARDS | {"format": "fairseq"},
    "packed": _SHARDS | {"format": "parquet", "pack": 70},
    "columns": _SHARDS | {"format": "parquet", "keep_field": "text", "provenance": True},
}
# Each is a job, and how it was left.
CASES = [
    *((name, "killed") for name in JOBS),
    *((name, "half-shared") for name in ("per-file", "fairseq", "packed", "columns")),
    *((name, "killed-in-commit") for name in ("megatron-file", "fairseq")),
    ("fairseq", "killed-in-shared-commit"),
]


def job(name):
    options = {"model": "m.model", "eos": True, "workers": 1, "chunk_size": 400}
    return partial(encode, "d", on_error="skip", **options | JOBS[name])


def make_inputs_portable(patch):
    """Work records the path and the time of each input, so those must be the same anywhere."""
    resolve = Path.resolve
    patch.setattr(Path, "resolve", lambda p, **o: p if p.parts[:1] == ("d",) else resolve(p, **o))
    for path in Path("d").iterdir():
        os.utime(path, (0, 0))


def _write_inputs():
    draw = random.Random(0)
    words = partial(draw.choices, ["a", "ab", "abb", "ü1", "#", "x"])
    a, b, c = ([" ".join(words(k=draw.randrange(12))) for _ in range(130)] for _ in range(3))
    rows = [json.dumps({"text": line}) for line in b]
    Path("d").mkdir()
    Path("d/a.txt").write_text("\n".join(a))
    Path("d/b.jsonl").write_text("\n".join([rows[0], "{", *rows[1:]]))
    Path("d/c.txt.gz").write_bytes(gzip.compress("\n".join(c).encode(), mtime=0))
    with Path("m.model").open("wb") as model:
        SentencePieceTrainer.train(
            sentence_iterator=iter(a),
            model_writer=model,
            vocab_size=14,
            normalization_rule_name="identity",
            minloglevel=2,
        )


def _leave_unfinished(run, how):
    def die_late(progress):
        if progress.input_bytes > progress.total_bytes * 0.7:
            os._exit(0)

    def die_after_a_data_file(source, target, replace=os.replace):
        replace(source, target)
        if str(target).endswith(".bin"):
            os._exit(0)

    if not (child := os.fork()):
        if how == "killed":
            run(progress=die_late)
        elif how == "half-shared":
            run(task="0/2")
            os._exit(0)
        elif how == "killed-in-shared-commit":
            run(task="0/1")
        os.replace = die_after_a_data_file
        run()
        os._exit(1)
    assert not os.waitpid(child, 0)[1]


def _write_archive():
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        _write_inputs()
        make_inputs_portable(patch := pytest.MonkeyPatch())
        patch.setattr("tokenize_corpus.commands.resuming.CHECKPOINT_SECONDS", 0)
        for name, how in [*((name, "finished") for name in JOBS), *CASES]:
            Path("o").mkdir()
            job(name)() if how == "finished" else _leave_unfinished(job(name), how)
            shutil.move("o", f"{name}.{how}")
        with tarfile.open(ARCHIVE, "w:xz", format=tarfile.USTAR_FORMAT) as archive:
            archive.add(".")


if __name__ == "__main__":
    _write_archive()
