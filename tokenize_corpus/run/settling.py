"""Resolves the output's defaults that depend on the tokenizer."""

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.binary import BinaryFormat
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.tokenizer import fairseq_dictionary
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.errors import UsageError


def typed_format(
    writing: OutputOptions, library: Library, model: str
) -> tuple[Format, bytes | None]:
    """Return the format with the type that its ids need, and its dictionary if it has one."""
    chosen, dictionary = FORMATS[writing.format], None
    if not isinstance(chosen, BinaryFormat):
        return chosen, None
    id_count = size = library.id_count()
    if chosen.has_dictionary:
        pieces = fairseq_dictionary.dictionary_pieces(library, model)
        dictionary, size = fairseq_dictionary.dictionary_file(pieces), len(pieces)
    return chosen.typed(writing.dtype, id_count, size), dictionary


def pad_token(library: Library, eos: str | None, option: str) -> str:
    """Return the token that fills a short row, for the `option` that asks for that."""
    for token in (library.boundary_token("pad"), eos, library.boundary_token("eos")):
        if token and library.token_id(token) is not None:
            return token
    raise UsageError(
        f"{option}: this tokenizer has neither a padding token nor an EOS. "
        "Add one with --special-token '<pad>'."
    )
