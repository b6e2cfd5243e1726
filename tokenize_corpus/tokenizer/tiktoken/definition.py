"""What defines a tokenizer for tiktoken, whichever kind of file it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tokenize_corpus.tokenizer.library import Boundary


@dataclass(frozen=True)
class Definition:
    # The id of each ordinary token. Of two possible merges, the one with the lower id comes first.
    ranks: dict[bytes, int]
    # This regular expression finds the words that are merged. Text that it skips is dropped.
    pattern: str
    # The ids of the model's special tokens. Two names may share an id, and ids may have gaps.
    control_ids: Mapping[str, int] = field(default_factory=dict)
    boundary_tokens: Mapping[Boundary, str] = field(default_factory=dict)
    sha256: str = ""
    warnings: tuple[str, ...] = ()
