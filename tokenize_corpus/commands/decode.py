"""The `decode` command: an output's tokens, back as text."""

from collections.abc import Iterator

from tokenize_corpus.commands.arguments import checked_name
from tokenize_corpus.commands.stored_tokens import StoredTokens
from tokenize_corpus.util.paths import StrPath


def decode(output: StrPath, *, model: StrPath | None = None) -> Iterator[str]:
    """The text of each row of `output`, as its tokenizer's library decodes it.

    `model` says where the tokenizer is, if it has moved.
    """
    stored = StoredTokens(checked_name("OUTPUT", output), model)
    _ = stored.vocabulary  # A missing tokenizer is an error now, not at the first row.
    return map(stored.text, stored.rows())
