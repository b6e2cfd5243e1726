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
# A SentencePiece model starts with the tag and the length of its first piece, and a tag again.
_SPM_START = re.compile(rb"\n.\n", re.DOTALL)


def is_tiktoken_file(path: Path, *, expected: bool = False) -> bool:
    """Tell whether this is a ranks file or a tekken.json, even a damaged one.

    If the user `expected` one, it need only be no other tokenizer: loading then names the fault.
    """
    if path.suffix == RANKS_SUFFIX or path.name == TEKKEN_JSON:
        return True
    head = b""
    # Loading the file will report an error. A pipe is left alone, since it can be read only once.
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_SIZE).removeprefix(BOM_UTF8)
    if is_json(head):
        return b'"default_num_special_tokens"' in head
    lines = list(filter(bytes.strip, head.splitlines()[:_LINES_SEEN]))
    ranks_lines = list(filter(re.compile(RANKS_LINE).fullmatch, lines))
    return 2 * len(ranks_lines) > len(lines) or (expected and not _SPM_START.match(head))


def is_json(content: bytes) -> bool:
    return content[:_HEAD_SIZE].lstrip().startswith(b"{")
