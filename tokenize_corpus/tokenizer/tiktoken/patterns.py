"""Tries a pattern on tiktoken's regex engine, before any work."""

from itertools import combinations_with_replacement

import tiktoken

from tokenize_corpus.util.errors import TokenizeCorpusError

# These texts have every kind of character that patterns tell apart, and every kind of ending.
PROBES = (
    "",
    *("".join(map(chr, range(start, start + 0x20))) for start in range(0, 0x80, 0x20)),
    "I've  said: THEY'LL pay 1234567.89 for camelCase/URLs!",
    "x!\r\n\r\n\tdef f(x):  \n    pass \n ",
    "Grüezi Vie\u0323\u0302t ǅ ʰ ½ ² Ⅷ ٣ мир 日本語、かな ไทย हिन्दी 한 €",
    "🙂\u200d\u00a0\u2028\u0085\ue000 ",
    "a\n\n",
    "12 \n \n  b",
)


def check_pattern(pattern: str, place: str, error: type[TokenizeCorpusError]) -> list[str]:
    """Raise `error` if tiktoken cannot run the pattern. Return a warning if it drops text."""
    try:
        matches = words_of_probes(pattern)
    except ValueError as cause:
        reason = " ".join(str(cause).split()).rstrip(".")
        raise error(f"{place} does not compile: {reason}. Correct the expression.") from cause
    if any("" in words for words in matches):
        raise error(
            f"{place} can match the empty string, on which tiktoken crashes. "
            "Make each of its alternatives take at least one character."
        )
    for probe, kept in zip(PROBES, map("".join, matches), strict=True):
        if kept != probe:
            # Letters and digits make the clearest example.
            lost = max((c for c in probe if kept.count(c) < probe.count(c)), key=str.isalnum)
            return [f"{place} skips some text, such as {lost!r}, and tiktoken drops what it skips."]
    return []


def words_of_probes(pattern: str) -> list[list[str]]:
    """Return the pattern's matches in each probe. Raise ValueError if it does not compile."""
    # tiktoken does not show its matches. But where every stretch is a token, each match is one.
    words = list(
        {
            probe[start:end]
            for probe in PROBES
            for start, end in combinations_with_replacement(range(len(probe) + 1), 2)
        }
    )
    ranks = {word.encode(): rank for rank, word in enumerate(words)}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return [[words[rank] for rank in encoding.encode_ordinary(probe)] for probe in PROBES]
