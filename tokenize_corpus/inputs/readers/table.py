"""The table of input formats, and the choice among them."""

from dataclasses import replace

from tokenize_corpus.inputs.blocks import first_bytes
from tokenize_corpus.inputs.readers.arrow import ArrowInput, DatasetInput
from tokenize_corpus.inputs.readers.base import Input, InputFormat
from tokenize_corpus.inputs.readers.csv_rows import CsvInput
from tokenize_corpus.inputs.readers.json_array import JsonArrayInput, starts_an_array
from tokenize_corpus.inputs.readers.json_lines import JsonLinesInput
from tokenize_corpus.inputs.readers.parquet import ParquetInput
from tokenize_corpus.inputs.readers.text import StringsInput, TextInput
from tokenize_corpus.options.inputs import RecordKind
from tokenize_corpus.util.compression import Compression, split_compression

INPUT_FORMATS: dict[str, InputFormat] = {
    entry.name: entry
    for entry in (
        TextInput(),
        JsonArrayInput(),
        JsonLinesInput(),
        CsvInput(),
        ParquetInput(),
        ArrowInput(),
        StringsInput(),
        DatasetInput(),
    )
}
# The later format gets a suffix that two have. A .json is JSON Lines until its content is seen.
# These are the choices of --input-format.
INPUT_FORMAT_NAMES = tuple(name for name, entry in INPUT_FORMATS.items() if entry.suffixes)
FORMAT_BY_SUFFIX = {
    suffix: name for name, entry in INPUT_FORMATS.items() for suffix in entry.suffixes
}


def format_of_file(
    name: str, given: str | None, record: RecordKind = "line"
) -> tuple[InputFormat, Compression | None]:
    """Return the format that is `given`, or else the one that the name tells, and a compression."""
    bare, compression = split_compression(name)
    told = FORMAT_BY_SUFFIX.get(bare.suffix.lower(), "text")
    # Whoever asks for paragraphs or whole files reads documents, and a table is one of them.
    chosen = INPUT_FORMATS[given or ("text" if told == "csv" and record != "line" else told)]
    # In the name of a Parquet file, such a suffix tells the codec that is used inside.
    return chosen, compression if chosen.is_text else None


def may_be_array(source: Input) -> bool:
    suffix = split_compression(source.name)[0].suffix.lower()
    return source.format.name == "jsonl" and suffix in INPUT_FORMATS["json"].suffixes


def with_array_recognised(source: Input) -> Input:
    """Give a .json file the format for arrays, if that is what it holds."""
    is_array = may_be_array(source) and starts_an_array(first_bytes(source))
    return replace(source, format=INPUT_FORMATS["json"]) if is_array else source
