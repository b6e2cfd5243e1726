"""Writes the CPU seconds of `Encoder.encode_batch`, those of the library, and whether they agree.

usage: encoder_speed.py LIBRARY MODEL_FILE INPUT RESULT PATTERN

Both run on one thread, and start with empty caches. Loading is not timed.
"""

import json
import sys
import time
from pathlib import Path

from library_pool import blocks_of_lines
from peer import batch_encoder, texts_of

from tokenize_corpus import Encoder

if __name__ == "__main__":
    library, model, source, result, pattern = sys.argv[1:]
    encoder = Encoder(model, pattern=pattern or None)
    encode = batch_encoder(library, model, pattern)
    encoder.encode_batch([""])  # This imports NumPy.
    ours, theirs, equal = 0.0, 0.0, True
    for texts in map(texts_of, blocks_of_lines(Path(source))):
        start = time.process_time()
        found = encoder.encode_batch(texts)
        between = time.process_time()
        right = encode(texts)
        ours, theirs = ours + between - start, theirs + time.process_time() - between
        equal &= [row.tolist() for row in found] == right
    Path(result).write_text(json.dumps([ours, theirs, equal]))
