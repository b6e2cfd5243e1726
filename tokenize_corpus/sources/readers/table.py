"""The table of input formats, and the choice among them."""

from tokenize_corpus.core.compression import Compression, split_compression
from tokenize_corpus.core.settings import RecordKind
from tokenize_corpus.sources.readers.arrow import ArrowInput
from tokenize_corpus.sources.readers.base import InputFormat
from tokenize_corpus.sources.readers.csv_rows import CsvInput
from tokenize_corpus.sources.readers.hub_datasets import DatasetInput
from tokenize_corpus.sources.readers.json_lines import JsonLinesInput
from tokenize_corpus.sources.readers.parquet import ParquetInput
from tokenize_corpus.sources.readers.strings import StringsInput
from tokenize_corpus.sources.readers.text import TextInput

INPUT_FORMATS: dict[str, InputFormat] = {
    entry.name: entry
    for entry in (
        TextInput(),
        JsonLinesInput(),
        CsvInput(),
        ParquetInput(),
        ArrowInput(),
        StringsInput(),
        DatasetInput(),
    )
}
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
