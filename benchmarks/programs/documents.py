"""Writes a text as JSON Lines, in documents of whole lines with about 3,000 characters.

usage: documents.py TEXT REPEATS OUTPUT
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

DOCUMENT_CHARACTERS = 3000


def documents(lines: Iterable[str]) -> Iterator[str]:
    document = ""
    for line in lines:
        document += line
        if len(document) >= DOCUMENT_CHARACTERS:
            yield document
            document = ""
    if document:
        yield document


if __name__ == "__main__":
    source, repeats, target = sys.argv[1:]
    with Path(source).open(encoding="utf-8-sig") as text:
        records = (json.dumps({"text": each}, ensure_ascii=False) for each in documents(text))
        data = "".join(f"{record}\n" for record in records).encode()
    with Path(target).open("wb") as output:
        output.writelines([data] * int(repeats))
