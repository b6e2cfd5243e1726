"""Writes the CPU seconds that the driver takes once the workers have started, and the workers'.

The driver's time is that of its main thread. Its threads that encode Parquet or sync a file run
beside that one, without the GIL, so they count as workers.

usage: cpu_time.py KEYWORDS_AS_JSON INPUT OUTPUT RESULT
"""

import json
import resource
import sys
import time
from pathlib import Path

import pyarrow.parquet  # noqa: F401 (importing it is no cost per byte)

import tokenize_corpus
from tokenize_corpus.engine.loading import keep_tokenizers_loaded

if __name__ == "__main__":
    keywords, source, target, result = sys.argv[1:]
    keep_tokenizers_loaded()  # Nor is freeing the tokenizer.
    moments: list[tuple[float, float, float]] = []

    def note_start(progress: tokenize_corpus.Progress) -> None:
        if progress.input_bytes and not moments:
            left = 1 - progress.input_bytes / Path(source).stat().st_size
            moments.append((time.thread_time(), time.process_time(), left))

    tokenize_corpus.encode(source, target, progress=note_start, **json.loads(keywords))
    thread_time, process_time, left = moments[0]
    driver = time.thread_time() - thread_time
    threads = time.process_time() - process_time - driver
    # These are scaled up, for the part of the input that was done before the first report.
    driver, threads = (seconds / (left or 1) for seconds in (driver, threads))
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    Path(result).write_text(json.dumps([driver, workers.ru_utime + workers.ru_stime + threads]))
