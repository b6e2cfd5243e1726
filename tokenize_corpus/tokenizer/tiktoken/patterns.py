"""Tries a pattern on tiktoken's regex engine, before any work."""

import tiktoken

from tokenize_corpus.core.errors import TokenizeCorpusError

# These texts have every kind of character that patterns tell apart, and every kind of ending.
PROBES = (
    "",
    "".join(map(chr, range(0x80))),
    "I've  said: THEY'LL pay 1234567.89 for camelCase/URLs!\r\n\r\n\tdef f(x):  \n    pass \n ",
    "Grüezi Vie\u0323\u0302t ǅ ʰ ½ ² Ⅷ ٣ мир 日本語、かな ไทย हिन्दी 한 €",
    "🙂\u200d\u00a0\u2028\u0085\ue000 ",
    "a\n\n",
    "12 \n \n  b",
)

_EMPTY = 0x100


def check_pattern(pattern: str, place: str, error: type[TokenizeCorpusError]) -> list[str]:
    """Raise `error` if tiktoken cannot run the pattern. Return a warning if it drops text."""
    # Here each id is a byte of a match. The empty token keeps tiktoken from crashing on no bytes.
    ranks = {bytes([byte]): byte for byte in range(0x100)} | {b"": _EMPTY}
    try:
        encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    except ValueError as cause:
        reason = " ".join(str(cause).split()).rstrip(".")
        raise error(f"{place} does not compile: {reason}. Correct the expression.") from cause
    matched = list(map(encoding.encode_ordinary, PROBES))
    if any(_EMPTY in ids for ids in matched):
        raise error(
            f"{place} can match the empty string, on which tiktoken crashes. "
            "Make each of its alternatives take at least one character."
        )
    for probe, kept in zip(PROBES, map(encoding.decode, matched), strict=True):
        if kept != probe:
            # Letters and digits make the clearest example.
            lost = max((c for c in probe if kept.count(c) < probe.count(c)), key=str.isalnum)
            return [f"{place} skips some text, such as {lost!r}, and tiktoken drops what it skips."]
    return []
