"""What a user can say about how inputs are read."""

from tokenize_corpus.core.settings import ReadSettings


class ReadOptions(ReadSettings, frozen=True, kw_only=True):
    """The settings, and what else the readers need to know."""

    max_record_size: int
    # The names of the fields that become columns of the output.
    keep_fields: tuple[str, ...] = ()
