"""Writes COUNT short lines of random words, one in ten of them a copy of the line before."""

import random
import sys
from pathlib import Path

WORDS = "the of and to in is that it was for on are as with they at be this have from".split()  # noqa: SIM905

if __name__ == "__main__":
    count, draw, line = int(sys.argv[1]), random.Random(0), ""
    with Path(sys.argv[2]).open("w") as file:
        for number in range(count):
            if number % 10 != 9:
                line = " ".join(draw.choices(WORDS, k=16))
            print(line, file=file)
