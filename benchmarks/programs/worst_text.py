"""Draws from a corpus a text on which a word cache is of little use, or just a part of it.

usage: worst_text.py 'Japanese'|'no word twice'|'10 kB'|'every fifth line' INPUT OUTPUT
"""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

KANA = re.compile("[\u3041-\u30ff]")


def new_words(lines: Iterable[str]) -> Iterator[str]:
    seen: set[str] = set()
    for line in lines:
        if words := [word for word in dict.fromkeys(line.split()) if word not in seen]:
            seen.update(words)
            yield " ".join(words) + "\n"


if __name__ == "__main__":
    kind, source, target = sys.argv[1:]
    with (
        Path(source).open(encoding="utf-8-sig", newline="\n") as lines,
        Path(target).open("w", encoding="utf-8", newline="\n") as output,
    ):
        if kind == "Japanese":
            output.writelines(filter(KANA.search, lines))
        elif kind == "no word twice":
            output.writelines(new_words(lines))
        elif kind == "every fifth line":
            output.writelines(islice(lines, 0, None, 5))
        else:
            output.writelines(lines.readlines(10_000))
