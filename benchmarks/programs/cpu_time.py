"""Writes the CPU seconds that the driver takes once the tokenizer is loaded, and the workers'.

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
    moments: list[tuple[float, float]] = []

    def note_start(_: object) -> None:
        if not moments:
            moments.append((time.thread_time(), time.process_time()))

    tokenize_corpus.encode(source, target, progress=note_start, **json.loads(keywords))
    driver = time.thread_time() - moments[0][0]
    threads = time.process_time() - moments[0][1] - driver
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    Path(result).write_text(json.dumps([driver, workers.ru_utime + workers.ru_stime + threads]))
