"""Refuses sources that hold the same text in a way that comparing their ids would not find.

One of them would then be trained on while the other is held out, or be used again uncounted.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from tokenize_corpus.storage.mix_record import RawText
from tokenize_corpus.util.errors import UsageError

# Unrelated sources may share a few inputs, such as a licence, but not this much of the smaller.
_MOST_SHARED = 0.1


class Texts(NamedTuple):
    """A source of this mix, or of an earlier stage."""

    name: str
    made_from: Sequence[RawText]


def refuse_hidden_copies(sources: Sequence[Texts], *, holds_out: bool) -> None:
    """Check the sources of a mix that compares documents by their ids."""
    for name, made_from in sources:
        if len({bool(text.train_on) for text in made_from}) > 1:
            raise UsageError(
                f"{name} is a mix of conversations and plain text, which no longer tells them "
                "apart, so copies of its documents would not be found. Name its sources instead."
            )
    for first, second in combinations(sources, 2) if holds_out else ():
        if not all(_shared_texts(first, second)):
            raise UsageError(
                f"{first.name} and {second.name} hold the same text, cut or written differently, "
                "so --split would train on what it holds out. Leave out one of them, or --split."
            )


def refuse_used_text(new: Sequence[Texts], used: Sequence[Texts], *, dedup: bool) -> None:
    """Refuse a source that would pass for new, though an earlier stage had its text."""
    for source, earlier in product(new, used):
        are_alike = list(_shared_texts(source, earlier))
        if are_alike and not (dedup and all(are_alike)):
            raise UsageError(
                f"{source.name} was made from the same text as {earlier.name}, which an earlier "
                f"stage had, so that would be used again uncounted. Name {earlier.name} and give "
                f"only new text as a further source{', or pass --dedup exact' * all(are_alike)}."
            )


def _shared_texts(first: Texts, second: Texts) -> Iterator[bool]:
    """Yield, for each text that both have, whether they made the same documents of it."""
    for one, other in product(first.made_from, second.made_from):
        if set(one.fields).intersection(other.fields):
            shared = sum(one.sizes[each] for each in one.sizes.keys() & other.sizes.keys())
            if shared > _MOST_SHARED * min(sum(text.sizes.values()) for text in (one, other)):
                yield one.form == other.form
