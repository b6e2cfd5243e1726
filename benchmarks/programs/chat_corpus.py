"""Writes conversations made of a corpus's lines: one for a question, and three for an answer.

usage: chat_corpus.py CORPUS MEGABYTES TURNS OUTPUT   (with 0 turns, each has from 2 to 8)
"""

import json
import random
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path


def endless_lines(path: Path) -> Iterator[str]:
    while True:
        with path.open(encoding="utf-8") as file:
            yield from filter(str.strip, file)


if __name__ == "__main__":
    corpus, megabytes, turns, output = sys.argv[1:]
    lines, generator = endless_lines(Path(corpus)), random.Random(0)
    with Path(output).open("wb") as file:
        while file.tell() < int(megabytes) * 10**6:
            messages = [
                {"role": role, "content": "".join(islice(lines, count)).strip()}
                for _ in range(int(turns) // 2 or generator.randint(1, 4))
                for role, count in (("user", 1), ("assistant", 3))
            ]
            file.write(f"{json.dumps({'messages': messages}, ensure_ascii=False)}\n".encode())
