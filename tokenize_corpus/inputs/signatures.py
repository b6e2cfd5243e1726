"""Recognises files that are not what their names say, and refuses them with the cause."""

import re
from codecs import BOM_UTF8

from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.options.inputs import UTF8
from tokenize_corpus.util.errors import InputError, RecordError

HEAD_SIZE = 1 << 16
ONLY_A_POINTER = "this is a Git LFS pointer, not the file itself. Fetch that with: git lfs pull"

_UNPACK = "Unpack it first."
_NAME_IT = "Name the file itself, and pass --input-format"
_NOT_TEXT = {
    rb"\x1f\x8b\x08": "gzip. Give it a name that ends in .gz, or pipe it through zcat.",
    rb"\x28\xb5\x2f\xfd": "zstd. Give it a name that ends in .zst, or pipe it through zstdcat.",
    rb"\xfd7zXZ\0": "xz. Give it a name that ends in .xz, or pipe it through xzcat.",
    rb"BZh\d1AY&SY": "bzip2. Give it a name that ends in .bz2, or pipe it through bzcat.",
    rb"PAR1\x15": f"Parquet. {_NAME_IT} parquet.",
    rb"PK\x03\x04": f"a zip archive. {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7z archive. {_UNPACK}",
    rb"\x04\x22\x4d\x18": f"lz4. {_UNPACK}",
    rb"(?s).{257}ustar(?:\0|  \0)": f"a tar archive. {_UNPACK}",
}
# The longer of two marks that start alike comes first.
_BYTE_ORDER_MARKS = {
    (b"\xff\xfe\0\0", b"\0\0\xfe\xff"): "utf-32",
    (b"\xff\xfe", b"\xfe\xff"): "utf-16",
    (BOM_UTF8,): UTF8,
}
# Without a mark, Latin text in UTF-16 is valid UTF-8, and would give wrong tokens unseen.
_UNMARKED = {"utf-16-le": rb"(?:[^\0]\0){3}", "utf-16-be": rb"(?:\0[^\0]){3}"}
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:ext-.*\n)*oid ")
_ARROW = re.compile(rb"(?s)ARROW1\0\0|\xff{4}..\0\0.\0\0\0")
_WARC = re.compile(rb"WARC/\d+\.\d+\r?\n(?:WARC|Content)-", re.IGNORECASE)


def is_lfs_pointer(head: bytes) -> bool:
    return bool(_LFS_POINTER.match(head))


def check_signature(head: bytes, options: ReadOptions) -> None:
    encoding = options.encoding
    if not options.were_accepted:
        if is_lfs_pointer(head):
            raise RecordError(InputError, 0, ONLY_A_POINTER)
        if _ARROW.match(head):
            raise RecordError(InputError, 0, f"this is not text but Arrow. {_NAME_IT} arrow.")
        if _WARC.match(head):
            raise RecordError(
                InputError,
                0,
                "this is a WARC or WET file, whose headers would be tokenized as text. "
                "Extract its documents as JSON Lines first, with datatrove or warcio.",
            )
    for pattern, verdict in _NOT_TEXT.items():
        if re.match(pattern, head):
            raise RecordError(InputError, 0, f"this is not text but {verdict}")
    for name, pattern in _UNMARKED.items():
        if encoding == UTF8 and re.match(pattern, head):
            raise RecordError(
                InputError, 0, f"every other byte is NUL, as in UTF-16. Pass --encoding {name}."
            )
    marked = next((name for marks, name in _BYTE_ORDER_MARKS.items() if head.startswith(marks)), "")
    if not encoding.startswith(marked):
        raise RecordError(
            InputError,
            0,
            f"it starts with the byte order mark of {marked.upper()}. Pass --encoding {marked}.",
        )
