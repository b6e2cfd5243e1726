"""nanotron's format, as datatrove writes it: the ids, the documents' ends, and three lines."""

from tokenize_corpus.formats.binary import BinaryFormat
from tokenize_corpus.formats.indexes import RowEnds
from tokenize_corpus.rows import ID_WIDTHS
from tokenize_corpus.storage.manifest import ShardEntry
from tokenize_corpus.util.visible import visible

_PREFIXES = ("", "k", "M", "G", "T", "P")


class DocumentEnds(RowEnds):
    is_required = True

    def name_beside(self, data_name: str, *, in_folder: bool) -> str:
        return f"{data_name}.index"


class NanotronFormat(BinaryFormat):
    shard_suffix = ".ds"

    def metadata_name(self, data_name: str) -> str:
        return f"{data_name}.metadata"

    def metadata(self, shard: ShardEntry, tokenizer_name: str) -> bytes:
        # Readers split the file at line breaks, and its first line at the bar.
        name = visible(tokenizer_name).replace("|", r"\x7c")
        lines = f"{name}|{ID_WIDTHS[self.dtype]}", str(shard.tokens), _for_people(shard.tokens)
        return "\n".join(lines).encode()


def _for_people(tokens: int) -> str:
    """Give three digits and a metric prefix, with T for tokens: 1,234,567 is `1.23 MT`."""
    digits, _, exponent = f"{tokens:.2e}".partition("e")
    power, shift = divmod(int(exponent), 3)
    return f"{float(digits) * 10**shift:.{2 - shift}f} {_PREFIXES[power]}T"
