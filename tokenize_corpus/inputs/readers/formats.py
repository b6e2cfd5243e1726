"""The table of input formats, and the choice among them."""

import re
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import PurePath
from typing import Any

from tokenize_corpus.inputs.blocks import first_bytes, first_text
from tokenize_corpus.inputs.readers import strings
from tokenize_corpus.inputs.readers.base import Input, InputFormat
from tokenize_corpus.inputs.readers.csv_rows import TableSyntax
from tokenize_corpus.inputs.readers.json_lines import JsonArray, JsonLines, starts_an_array
from tokenize_corpus.inputs.readers.text import WholeFile, text_syntax
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.util.compression import Compression, split_compression


def _call(module: str, function: str, *arguments: object) -> Any:
    return getattr(import_module(f"{__package__}.{module}"), function)(*arguments)


def _columnar(name: str, *suffixes: str, has_row_groups: bool = False) -> InputFormat:
    """Its reader is imported only when it is used, since pyarrow takes a while to load."""
    segments, fields = partial(_call, name, "segments"), partial(_call, name, "field_reader")
    return InputFormat(name, suffixes, "row", None, segments, fields, has_row_groups=has_row_groups)


INPUT_FORMATS: dict[str, InputFormat] = {
    entry.name: entry
    for entry in (
        InputFormat("text", (".txt",), "line", text_syntax, has_fields=False),
        # Text that is one record because of its suffix, and not because of --record.
        InputFormat("source", (), "line", WholeFile, has_fields=False),
        InputFormat("json", (".json",), "item", JsonArray),
        InputFormat("jsonl", (".json", ".jsonl", ".ndjson"), "line", JsonLines),
        InputFormat("csv", (".csv", ".tsv"), "line", TableSyntax, is_untyped=True),
        _columnar("parquet", ".parquet", ".pq", has_row_groups=True),
        _columnar("arrow", ".arrow", ".feather"),
        InputFormat("strings", (), "item", segments=strings.segments, has_fields=False),
        InputFormat(
            "dataset",
            (),
            "row",
            segments=partial(_call, "arrow", "dataset_segments"),
            has_fields=False,
        ),
    )
}
# These are the choices of --input-format.
INPUT_FORMAT_NAMES = tuple(name for name, entry in INPUT_FORMATS.items() if entry.suffixes)
# The later format gets a suffix that two have. A .json is JSON Lines until its content is seen.
FORMAT_BY_SUFFIX = {
    suffix: name for name, entry in INPUT_FORMATS.items() for suffix in entry.suffixes
}


SOURCE_SUFFIXES = frozenset(
    """.bash .bat .c .cc .cjs .clj .cmake .cpp .css .cu .cuh .cxx .dart .erl .ex .exs .f90 .go
    .groovy .h .hh .hpp .hs .htm .html .java .jl .js .jsx .kt .kts .less .lisp .lua .m .markdown .md
    .mdx .mjs .mm .php .pm .proto .ps1 .pxd .py .pyi .pyx .r .rb .rs .rst .scala .scss .sh .sql
    .svelte .swift .tex .toml .ts .tsx .vb .vue .yaml .yml .zig .zsh""".split()  # noqa: SIM905
)
# These are also the codes of languages, as in train.cs, so the content decides.
_SOURCE_OR_LANGUAGE = (".cs", ".el", ".ml", ".pl", ".sv")
_LINE_OF_CODE = re.compile(r"(?m)^(?:\t|  |#!|;;)|[;{}]\r?$")


def format_of_file(name: str, given: str | None) -> tuple[InputFormat, Compression | None]:
    """Return the format that is `given`, or else the one that the name tells, and a compression."""
    bare, compression = split_compression(name)
    told = INPUT_FORMATS[FORMAT_BY_SUFFIX.get(bare.suffix.lower(), "text")]
    chosen = INPUT_FORMATS[given] if given else told
    # In the name of a Parquet file, such a suffix tells the codec that is used inside.
    return chosen, compression if chosen.is_text else None


def with_format_settled(source: Input, options: InputOptions) -> Input:
    """Give an input the format that --record, or the start of its content, calls for."""
    name, bare = source.format.name, split_compression(source.name)[0]
    if not options.input_format:
        if options.record == "file" or (options.record == "paragraph" and name == "csv"):
            name = "text"
        elif bare.suffix.lower() == ".json" and starts_an_array(first_bytes(source)):
            name = "json"
    if name == "text" and options.guesses_record and _is_source_code(source, bare, options):
        name = "source"
    return replace(source, format=INPUT_FORMATS[name])


def _is_source_code(source: Input, name: PurePath, options: InputOptions) -> bool:
    suffix = name.suffix.lower()
    if suffix in _SOURCE_OR_LANGUAGE:
        head = first_text(source, options.encoding)
        return 4 * len(_LINE_OF_CODE.findall(head)) > head.count("\n")
    # One side of a parallel corpus is named like corpus.en-ts.ts.
    pair = PurePath(name.stem).suffix[1:].split("-")
    return suffix in SOURCE_SUFFIXES and not (pair[1:] and suffix[1:] in pair)
