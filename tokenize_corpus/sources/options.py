"""What a user can say about how inputs are read."""

from tokenize_corpus.core.settings import ReadSettings


class ReadOptions(ReadSettings, frozen=True, kw_only=True):
    """The settings, and what else the readers need to know."""

    max_record_size: int
    # The names of the fields that become columns of the output.
    keep_fields: tuple[str, ...] = ()
    # The format that --input-format gave to all files, if it was passed.
    input_format: str | None = None
    # Inputs that an earlier run has accepted are not refused for what they seem to be.
    were_accepted: bool = False
