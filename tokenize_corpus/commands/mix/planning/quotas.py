"""Divides the budget among the sources, or refuses one that they cannot meet."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.util.errors import UsageError


class Quota(NamedTuple):
    share: float
    tokens: int


def quotas_of(settings: MixSettings, available: Mapping[str, int]) -> dict[str, Quota]:
    """Return what is asked of each label, given the tokens that it has for training."""
    weights = _weights(settings, available)
    total = sum(weights.values())
    shares = {label: weight / total for label, weight in weights.items()}
    # The largest budget that one epoch of each source allows.
    limits = {label: available[label] / share for label, share in shares.items() if share}
    scarcest = min(limits, key=limits.__getitem__)
    if not available[scarcest]:
        raise UsageError(
            f"{scarcest} has a weight, but no tokens for training. "
            "Give it the weight 0, or loosen the length rules."
        )
    most = limits[scarcest] * settings.max_epochs
    is_weighted = settings.is_weighted
    budget = settings.max_tokens or (most if is_weighted else limits[scarcest])
    if budget > most:
        needed, epochs = budget * shares[scarcest], budget / limits[scarcest]
        who = f"{scarcest} would give" if is_weighted else "the sources would give"
        tokens, has = (needed, available[scarcest]) if is_weighted else (budget, limits[scarcest])
        raise UsageError(
            f"--max-tokens {budget:,} cannot be met: {who} {floor(tokens):,} tokens from "
            f"{floor(has):,}, which is {ceil(epochs * 100) / 100:,.2f} epochs. "
            f"Pass --max-epochs {ceil(epochs)}, or --max-tokens {floor(most)} or less."
        )
    return {label: Quota(float(share), floor(budget * share)) for label, share in shares.items()}


def _weights(settings: MixSettings, available: Mapping[str, int]) -> dict[str, Fraction]:
    if settings.weights is not None:
        return {label: Fraction(str(settings.weights[label])) for label in available}
    if settings.alpha in (None, 1):
        return {label: Fraction(tokens) for label, tokens in available.items()}
    largest = max(available.values())
    # The last digits of a power differ from one C library to another, so they are rounded off.
    return {
        label: Fraction(f"{(tokens / largest) ** settings.alpha:.10g}" if tokens else 0)
        for label, tokens in available.items()
    }
