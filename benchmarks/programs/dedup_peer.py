"""Has another tool compute the MinHash signatures of some text, and stores the CPU seconds.

    python dedup_peer.py NAME DOCUMENTS.jsonl STEP FOLDER

It takes one document in STEP. Only the signing is timed: no import, reading or matching.
"""

import json
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

WORDS_PER_SHINGLE, VALUES = 5, 128


def datatrove(folder: Path) -> Callable[[list[str]], object]:
    from datatrove.data import Document
    from datatrove.pipeline.dedup import MinhashDedupSignature

    step = MinhashDedupSignature(str(folder / "signatures"))
    return lambda texts: step.run(Document(text, str(n)) for n, text in enumerate(texts))


def rensa(folder: Path) -> Callable[[list[str]], object]:
    from rensa import RMinHash

    def shingles(text: str) -> list[str]:
        words = text.split()
        return list(
            map(" ".join, zip(*(words[n:] for n in range(WORDS_PER_SHINGLE)), strict=False))
        )

    return lambda texts: [RMinHash(VALUES, 0).update(shingles(text)) for text in texts]


if __name__ == "__main__":
    name, documents, step, folder = sys.argv[1:]
    with Path(documents).open("rb") as lines:
        texts = [json.loads(line)["text"] for line in islice(lines, 0, None, int(step))]
    sign = {"datatrove": datatrove, "rensa": rensa}[name](Path(folder))
    sign(texts[:2])  # This loads whatever the tool loads late.
    started = time.process_time()
    sign(texts)
    figures = {"seconds": time.process_time() - started, "bytes": len("".join(texts).encode())}
    (Path(folder) / "figures.json").write_text(json.dumps(figures))
