"""Writes a text of many one-word lines, in which a mix's cost for each document shows most.

usage: tiny_documents.py COUNT OUTPUT
"""

import random
import sys
from pathlib import Path

WORDS = ["the\n", "of\n", "and\n", "to\n", "in\n", "is\n", "it\n", "for\n"]
AT_ONCE = 1_000_000

if __name__ == "__main__":
    count, generator = int(sys.argv[1]), random.Random(0)
    with Path(sys.argv[2]).open("w") as output:
        for done in range(0, count, AT_ONCE):
            output.write("".join(generator.choices(WORDS, k=min(AT_ONCE, count - done))))
