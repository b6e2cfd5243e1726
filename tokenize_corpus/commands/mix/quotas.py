"""Divides the budget among the sources, or refuses one that they cannot meet."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.util.errors import UsageError

# A source's training tokens, by how often earlier stages have used them.
Levels = Mapping[int, int]


class Quota(NamedTuple):
    share: float
    # Every document ends up used this often, and a sample of so many tokens once more.
    epochs: int
    sample_tokens: int


def quotas_of(settings: MixSettings, sources: Mapping[str, Levels]) -> dict[str, Quota]:
    """Return what is asked of each label."""
    left = {
        label: sum(tokens * max(settings.max_epochs - uses, 0) for uses, tokens in levels.items())
        for label, levels in sources.items()
    }
    weights = _weights(settings, sources, left)
    if not (total := sum(weights.values())):
        raise _used_up("every source", settings)
    shares = {label: weight / total for label, weight in weights.items()}
    if not (settings.is_weighted or settings.max_tokens):
        uses = settings.max_epochs if settings.after_checksum else 1
        return {label: Quota(float(share), uses, 0) for label, share in shares.items()}
    # The largest budget that each source allows.
    limits = {label: left[label] / share for label, share in shares.items() if share}
    scarcest = min(limits, key=limits.__getitem__)
    if not any(sources[scarcest].values()):
        raise UsageError(
            f"{scarcest} has a weight, but no tokens for training. "
            "Give it the weight 0, or loosen the length rules."
        )
    if not left[scarcest]:
        raise _used_up(scarcest, settings)
    budget = settings.max_tokens or limits[scarcest]
    if budget > limits[scarcest]:
        who, levels, needed = scarcest, sources[scarcest], budget * shares[scarcest]
        if not settings.is_weighted:
            who, levels = "the sources", sum(map(Counter, sources.values()), Counter[int]())
            needed = Fraction(budget)
        epochs = _epochs_for(needed, levels)
        raise UsageError(
            f"--max-tokens {budget:,} cannot be met: {who} would give {floor(needed):,} tokens "
            f"from {sum(levels.values()):,}, which is {ceil(epochs * 100) / 100:,.2f} epochs. "
            f"Pass --max-epochs {ceil(epochs)}, or --max-tokens {floor(limits[scarcest])} or less."
        )
    return {n: _quota(share, floor(budget * share), sources[n]) for n, share in shares.items()}


def _used_up(what: str, settings: MixSettings) -> UsageError:
    return UsageError(
        f"the earlier stages have used up {what}, at --max-epochs {settings.max_epochs}. "
        "Raise that to repeat documents, or name other sources."
    )


def _quota(share: Fraction, tokens: int, levels: Levels) -> Quota:
    epochs, part = divmod(_epochs_for(tokens, levels), 1)
    return Quota(float(share), epochs, int(part * sum(t for n, t in levels.items() if n <= epochs)))


def _epochs_for(tokens: Fraction | int, levels: Levels) -> Fraction:
    """Return how often documents end up used, if the least used ones always give the next token."""
    epochs = giving = 0
    for uses, own in sorted(levels.items()):
        if tokens < giving * (uses - epochs):
            break
        tokens -= giving * (uses - epochs)
        epochs, giving = uses, giving + own
    return epochs + Fraction(tokens, giving or 1)


def _weights(
    settings: MixSettings, sources: Mapping[str, Levels], left: Mapping[str, int]
) -> dict[str, Fraction]:
    if settings.weights is not None:
        return {label: Fraction(str(settings.weights[label])) for label in sources}
    sizes = {label: sum(levels.values()) for label, levels in sources.items()}
    if settings.alpha in (None, 1):
        return {label: Fraction(n) for label, n in (sizes if settings.alpha else left).items()}
    largest = max(sizes.values())
    # The last digits of a power differ from one C library to another, so they are rounded off.
    return {
        label: Fraction(f"{(tokens / largest) ** settings.alpha:.10g}" if tokens else 0)
        for label, tokens in sizes.items()
    }
