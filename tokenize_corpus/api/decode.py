"""The `decode` command: an output's tokens, back as text."""

from collections.abc import Iterator

from tokenize_corpus.api.arguments import checked_name
from tokenize_corpus.core.paths import StrPath
from tokenize_corpus.readback.stored_tokens import StoredTokens


def decode(output: StrPath, *, model: StrPath | None = None) -> Iterator[str]:
    """The text of each row of `output`, as its tokenizer's library decodes it.

    `model` says where the tokenizer is, if it has moved.
    """
    stored = StoredTokens(checked_name("OUTPUT", output), model)
    _ = stored.vocabulary  # A missing tokenizer is an error now, not at the first row.
    return map(stored.text, stored.rows())
