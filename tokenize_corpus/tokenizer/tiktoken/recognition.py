"""Tells tiktoken's files from other tokenizers' by their first bytes, whatever their names."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

TEKKEN_JSON = "tekken.json"
RANKS_SUFFIX = ".tiktoken"
# Whisper's file has the empty token, written as "=".
RANKS_LINE = (
    rb"[ \t]*(?:(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/][A-Za-z0-9+/=]|==)|=)"
    rb"[ \t]+[0-9]{1,9}[ \t]*"
)

_HEAD_SIZE = 1 << 16
_LINES_SEEN = 100


def is_tiktoken_file(path: Path) -> bool:
    if path.suffix == RANKS_SUFFIX or path.name == TEKKEN_JSON:
        return True
    with suppress(OSError):  # Loading the file will report the error.
        if path.is_file():  # A pipe can be read only once.
            with path.open("rb") as file:
                head = file.read(_HEAD_SIZE).removeprefix(BOM_UTF8).lstrip()
            is_tekken = is_json(head) and b'"default_num_special_tokens"' in head
            # A file with a damaged line is still known, so that the message can name that line.
            first_lines = head.splitlines()[:_LINES_SEEN]
            matches = list(filter(re.compile(RANKS_LINE).fullmatch, first_lines))
            return is_tekken or 2 * len(matches) > len(list(filter(bytes.strip, first_lines)))
    return False


def is_json(content: bytes) -> bool:
    return content[:_HEAD_SIZE].lstrip().startswith(b"{")
