"""Writes the CPU seconds that a tokenizer takes for batches of texts, and a checksum of each's ids.

usage: batches.py NAME MODEL_FILE DOCUMENTS.jsonl STEP RESULT

It runs in that tool's own environment, on one thread, and takes one record in STEP. Only the calls
are timed, and each tool is called in its fastest way that we know of.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from itertools import islice, pairwise
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

# This is the default of `datasets.map`.
BATCH = 1000

# The call that is timed, and a function that gives the ids of each text in its result.
Calls = tuple[Callable[[list[str]], Any], Callable[[Any], Iterable[Any]]]


def cut(ids: Any, offsets: Any) -> Iterable[Any]:
    ids, offsets = np.frombuffer(ids, np.uint32), np.frombuffer(offsets, np.int64)
    return (ids[start:end] for start, end in pairwise(offsets.tolist()))


def calls_of(name: str, model: str) -> Calls:
    if name == "tokenize-corpus":
        from tokenize_corpus import Encoder

        return Encoder(model, engine="fast", match_specials=True).encode_batch, iter
    if name == "fastokens":
        import fastokens  # type: ignore[import-not-found]

        return fastokens.Tokenizer.from_file(model).encode_batch_flat, lambda flat: cut(*flat)
    if name == "gigatoken":
        import gigatoken

        encode = gigatoken.Tokenizer(model).encode_batch
        return (
            lambda texts: encode(texts, parallel=False),
            lambda rows: cut(rows.layout.content.data, rows.layout.offsets.data),
        )
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(model)
    if name == "tokenizers":
        return (
            lambda texts: tokenizer.encode_batch_fast(texts, add_special_tokens=False),
            lambda rows: (np.array(row.ids, np.uint32) for row in rows),
        )
    encode = tokenizer.compile().encode_batch
    return (
        lambda texts: encode(texts, add_special_tokens=False),
        lambda rows: (np.from_dlpack(row.ids_dlpack).astype(np.uint32) for row in rows),
    )


if __name__ == "__main__":
    name, model, source, step, result = sys.argv[1:]
    os.environ.update(RAYON_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    encode, rows_in = calls_of(name, model)
    encode(["Some tools finish loading only with their first text."])
    seconds, checksums = 0.0, list[int]()
    with Path(source).open("rb") as file:
        lines = islice(file, 0, None, int(step))
        while texts := [json.loads(line)["text"] for line in islice(lines, BATCH)]:
            start = time.process_time()
            found = encode(texts)
            seconds += time.process_time() - start
            checksums += map(crc32, rows_in(found))
            del found
    Path(result).write_text(json.dumps({"seconds": seconds, "checksums": checksums}))
