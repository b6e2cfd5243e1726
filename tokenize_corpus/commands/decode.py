"""The `decode` command: an output's tokens, back as text."""

from collections.abc import Iterator

from tokenize_corpus.commands.dataset import StoredTokens
from tokenize_corpus.formats.finished import open_finished
from tokenize_corpus.options.base import takes
from tokenize_corpus.options.tokenizer import FinishedOutputOptions


@takes(FinishedOutputOptions)
def decode(options: FinishedOutputOptions) -> Iterator[str]:
    """The text of each row of `output`, as its tokenizer's library decodes it.

    `model` says where the tokenizer is, if it has moved.
    """
    stored = StoredTokens(open_finished(options.output), options.model)
    _ = stored.vocabulary  # A missing tokenizer is an error now, not at the first row.
    return map(stored.text, stored.rows())
