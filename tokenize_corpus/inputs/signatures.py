"""Recognises, by their first bytes, files that are not what their names say."""

import re
from codecs import BOM_UTF8
from itertools import pairwise

from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.options.inputs import DEFAULT_TEXT_FIELD, UTF8

HEAD_SIZE = 1 << 16
LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:ext-.*\n)*oid ")
ONLY_A_POINTER = "this is a Git LFS pointer, not the file itself", "Fetch that with git lfs pull"

_UNPACK = "Unpack it first"
_NAME_IT = "Name the file itself, and pass --input-format"
_NOT_TEXT = {
    rb"\x1f\x8b\x08": ("gzip", "Give it a name that ends in .gz, or pipe it through zcat"),
    rb"\x28\xb5\x2f\xfd": ("zstd", "Give it a name that ends in .zst, or pipe it through zstdcat"),
    rb"\xfd7zXZ\0": ("xz", "Give it a name that ends in .xz, or pipe it through xzcat"),
    rb"BZh\d1AY&SY": ("bzip2", "Give it a name that ends in .bz2, or pipe it through bzcat"),
    rb"PAR1\x15": ("Parquet", f"{_NAME_IT} parquet"),
    rb"(?s)ARROW1\0\0|\xff{4}..\0\0.\0\0\0": ("Arrow", f"{_NAME_IT} arrow"),
    rb"PK\x03\x04": ("a zip archive", _UNPACK),
    rb"7z\xbc\xaf\x27\x1c": ("a 7z archive", _UNPACK),
    rb"\x04\x22\x4d\x18": ("lz4", _UNPACK),
    rb"(?s).{257}ustar(?:\0|  \0)": ("a tar archive", _UNPACK),
    rb"(?i)WARC/\d+\.\d+\r?\n(?:WARC|Content)-": (
        "a WARC or WET file",
        "Extract its documents as JSON Lines first, with datatrove or warcio",
    ),
}
# The longer of two marks that start alike comes first.
_BYTE_ORDER_MARKS = {
    (b"\xff\xfe\0\0", b"\0\0\xfe\xff"): "utf-32",
    (b"\xff\xfe", b"\xfe\xff"): "utf-16",
    (BOM_UTF8,): UTF8,
}
# Without a mark, Latin text in UTF-16 is valid UTF-8, and would give wrong tokens unseen.
_UNMARKED = {"utf-16-le": rb"(?:[^\0]\0){3}", "utf-16-be": rb"(?:\0[^\0]){3}"}

_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_JSON_ARRAY = re.compile(r'\s*\[\s*\{\s*"[^"]*"\s*:')
_LINES_JUDGED = 400
# A line of a book is about as wide as the page, and ends inside a sentence.
_WRAPPED_LINE = re.compile(r".{49,88}[\w,]")
_WIDEST_PAGE = 100
_RAGGED_EDGE = 10
_LEAST_LINES = 10
_WRAPPED_SHARE = 0.3


def why_not_text(head: bytes, options: ReadOptions) -> tuple[str, str] | None:
    """Return the problem and the fix, if a file that starts so is no text in its encoding."""
    if options.were_accepted and options.has_first_rules:
        return None
    if LFS_POINTER.match(head):
        return ONLY_A_POINTER
    for pattern, (kind, fix) in _NOT_TEXT.items():
        if re.match(pattern, head):
            return f"this is not text but {kind}", fix
    for name, pattern in _UNMARKED.items():
        if options.encoding == UTF8 and re.match(pattern, head):
            return "every other byte is NUL, as in UTF-16", f"Pass --encoding {name}"
    marked = next((name for marks, name in _BYTE_ORDER_MARKS.items() if head.startswith(marks)), "")
    if not options.encoding.startswith(marked):
        return (
            f"it starts with the byte order mark of {marked.upper()}",
            f"Pass --encoding {marked}",
        )
    return None


def doubt_about_text(head: str, options: ReadOptions) -> str | None:
    """Return a refusal, if plain text that starts so is probably not meant to be read as it is."""
    if options.were_accepted or options.record == "file":
        return None
    lines = [line.rstrip() for line in head.split("\n")]
    first = lines[:_LINES_JUDGED]
    seen = None if options.input_format else _format_seen(head, list(filter(None, first)))
    # Whoever asks for paragraphs reads documents, and a table may be one of them.
    if seen and (seen[1] != "csv" or options.record == "line"):
        return (
            f"it looks like {seen[0]}, but is not named so. Pass --input-format {seen[1]}, "
            "or --input-format text to tokenize it as it stands."
        )
    # A book may open with a long table of contents.
    later = lines[_LINES_JUDGED:] if len(lines) > _LINES_JUDGED * 3 // 2 else []
    if options.guesses_record and (_is_wrapped(first) or _is_wrapped(later[-_LINES_JUDGED:])):
        return (
            "it looks like a book with wrapped lines, each of which would become a record. "
            "Pass --record file or --record paragraph, or --record line if that is meant."
        )
    return None


def _format_seen(head: str, lines: list[str]) -> tuple[str, str] | None:
    # The last line may have been cut short.
    objects = [_JSON_OBJECT.match(line) and line[-1] == "}" for line in lines[:-1]]
    objects += [bool(_JSON_OBJECT.match(line)) for line in lines[-1:]]
    if 2 * sum(map(bool, objects)) > len(lines):
        return "JSON Lines", "jsonl"
    if _JSON_ARRAY.match(head):
        return "a JSON array", "json"
    names = [name.strip('"').lower() for name in re.split(r"[,;\t|]", "".join(lines[:1]))]
    is_header = names[1:] and all(re.fullmatch(r"[\w.-]*", name) for name in names)
    return ("a table", "csv") if is_header and DEFAULT_TEXT_FIELD in names else None


def _is_wrapped(lines: list[str]) -> bool:
    """Tell whether many lines end only because the next word would not have fitted."""
    lengths = sorted(filter(None, map(len, lines)))
    if len(lengths) < _LEAST_LINES or (width := lengths[len(lengths) * 19 // 20]) > _WIDEST_PAGE:
        return False
    wrapped = sum(
        word[:1].islower()
        and not line.startswith(word)
        and len(line) + len(word) > width - _RAGGED_EDGE
        for line, after in pairwise(lines)
        if " " in line and _WRAPPED_LINE.fullmatch(line)
        for word in after.split()[:1]
    )
    return wrapped >= _WRAPPED_SHARE * len(lengths)
