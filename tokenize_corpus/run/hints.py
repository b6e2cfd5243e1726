"""Hints about a job that will run, but may not be what its user wants. They precede the work."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice, pairwise
from pathlib import Path

from tokenize_corpus.inputs.blocks import first_bytes
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.run.destination.own_files import own_files
from tokenize_corpus.run.job import Job
from tokenize_corpus.storage.trained import REPORT_NAME
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.model_files import TOKENIZER_JSON, ModelFiles
from tokenize_corpus.util.compression import split_compression
from tokenize_corpus.util.errors import TokenizeCorpusError

_SYMBOLS_SHOWN = 6
_SOURCE_SUFFIXES = frozenset(
    """.c .cc .cpp .css .go .h .hpp .html .java .js .jsx .kt .lua .md .php .py .rb .rs .rst .scala
    .sh .sql .swift .tex .ts .tsx""".split()  # noqa: SIM905
)
# Only the first inputs are looked at, so that a job with very many starts without delay.
_FILES_LOOKED_UP = 100
_FILES_GLANCED_AT = 3
# A book has lines of about one length that end inside a sentence.
_WRAPPED_LINE = re.compile(r".{49,88}[\w,]")
_WIDEST_PAGE = 100
_LEAST_LINES = 10
_WRAPPED_SHARE = 0.4


def hints_for(job: Job, files: ModelFiles, library: Library) -> Iterator[str]:
    if symbols := [symbol for symbol in library.uncut_symbols if not symbol.isspace()]:
        shown = " ".join(symbols[:_SYMBOLS_SHOWN]) + (" ..." if symbols[_SYMBOLS_SHOWN:] else "")
        yield (
            f"the model defines {shown}; --special-token cuts the text at such a symbol, "
            f"giving '▁a {symbols[0]} ▁b' in place of '▁a ▁ {symbols[0]} ▁b'."
        )
    layout = None if job.tokenizer.id_layout else _trained_layout(files)
    if layout and layout != library.id_layout:
        yield (
            f"{job.tokenizer.model} alone has the {library.id_layout} id layout, but its folder "
            f"has {layout}, so their ids differ. For the folder's ids, pass --id-layout {layout}."
        )
    texts = [source for source in job.inputs if source.format.name == "text" and source.file]
    if output := _first_output(texts):
        yield (
            f"{output.name} is an output of this tool, and is being tokenized again. "
            "To get its text back, run: tokenize-corpus decode"
        )
    elif job.reading.record == "line" and (document := _first_document(texts)):
        yield (
            f"{document}, and each of its lines becomes a record. "
            "To keep it together, pass --record file or --record paragraph."
        )


def _trained_layout(files: ModelFiles) -> str | None:
    """Return the id layout of the folder that `train` wrote a bare .model into, if it did."""
    if files.sentencepiece and not files.folder:
        with suppress(OSError, ValueError, LookupError, TypeError):
            report = json.loads(files.sentencepiece.with_name(REPORT_NAME).read_bytes())
            if {files.sentencepiece.name, TOKENIZER_JSON} <= set(report["files"]):
                return str(report["settings"]["id_layout"])
    return None


def _first_output(texts: list[Input]) -> Input | None:
    """Find a file that a manifest beside it lists. Folders and globs leave those out already."""
    listed_by_folder = cache(lambda folder: own_files(folder, [MANIFEST_SUFFIX]))
    for source in islice((s for s in texts if s.status), _FILES_LOOKED_UP):
        path = Path(source.name)
        with suppress(TokenizeCorpusError):
            listed = own_files(path.parent, [path.name + MANIFEST_SUFFIX])
            if path in listed or path in listed_by_folder(path.parent):
                return source
    return None


def _first_document(texts: list[Input]) -> str | None:
    """Name an input whose lines belong together, and say what it looks like."""
    for source in texts:
        if split_compression(source.name)[0].suffix.lower() in _SOURCE_SUFFIXES:
            return f"{source.name} is a source file"
    for source in texts[:_FILES_GLANCED_AT]:
        lines = [line.rstrip() for line in first_bytes(source).decode(errors="replace").split("\n")]
        wrapped = sum(
            bool(_WRAPPED_LINE.fullmatch(line)) and after[:1].islower()
            for line, after in pairwise(lines)
        )
        too_long = sum(len(line) > _WIDEST_PAGE for line in lines)
        count = sum(map(bool, lines))
        if count >= _LEAST_LINES and wrapped >= _WRAPPED_SHARE * count and too_long < count / 20:
            return f"{source.name} looks like a book with wrapped lines"
    return None
