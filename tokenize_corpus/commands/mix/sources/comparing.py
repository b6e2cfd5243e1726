"""Refuses outputs whose ids are to be compared, if they give one text different ids.

Releases differ in whether a control token in the text gets its id. The ids of such tokens are
*ambiguous*. They matter only to text that holds one, so only such text is refused.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from tokenize_corpus.commands.mix.sources.boundaries import reframed
from tokenize_corpus.commands.mix.sources.shared_tokenizer import library_of
from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.commands.mix.sources.stretches import whole_stretch
from tokenize_corpus.options.tokenizer import TextOptions, TokenizerOptions
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.errors import UsageError

# These show differences in normalizing and in cutting text into words.
_PROBES = (
    "The  quick Fox's 1234567 HTTPServers,\n\n\tdon't (stop)! ",
    " Grüezi Vie\u0323\u0302t ﬁ ½ a\u00a0b 日本語の文章。 हिन्दी 𓀀𓀁\r\n",
    "def f(x):\n        return x  # ==> .....",
)
_PIECES_PER_PROBE = 8


class _Way(NamedTuple):
    """How an output was tokenized. `rules` is None for foreign files, which do not tell."""

    name: str
    library: Library
    rules: int | None = None


def ambiguous_ids(
    made: Sequence[tuple[str, Manifest]],
    foreign: tuple[str, Library] | None,
    benchmarks: Sequence[Source],
    given: TokenizerOptions | None,
) -> list[int]:
    """Refuse any other difference, and a benchmark that holds an ambiguous token."""
    made = [*made, *((each.name, each.manifest) for each in benchmarks if each.manifest)]
    distinct = list({_text_key(manifest): (name, manifest) for name, manifest in made}.values())
    if len(distinct) + bool(foreign) < 2:
        return []
    ways = [_Way(name, library_of(each, given)[0], each.settings.rules) for name, each in distinct]
    ways += [_Way(*foreign)] if foreign else []
    ambiguous = dict(found for pair in combinations(ways, 2) for found in _compared(*pair))
    widest = max((way.library for way in ways), key=lambda library: library.id_count())
    for benchmark in benchmarks if ambiguous else ():
        _refuse_tokens(benchmark, list(ambiguous), widest)
    return sorted(ambiguous.values())


def _text_key(manifest: Manifest) -> tuple[str, str]:
    unframed = TextOptions.of(manifest.settings, bos_token=None, eos_token=None, no_eos=False)
    return manifest.tokenizer.sha256, repr(unframed.recorded())


def _compared(first: _Way, second: _Way) -> Iterator[tuple[str, int]]:
    """Yield each ambiguous token with its id."""
    specials = first.library.special_kinds() | second.library.special_kinds()
    spelled = (t for t in _vocabulary_texts(first.library) if not any(map(t.count, specials)))
    probes = dict.fromkeys((*_PROBES, *spelled), "")
    probes |= {f"a {token}b": token for token in specials if second.rules}
    results = (way.library.encode(list(probes)) for way in (first, second))
    for (text, token), one, other in zip(probes.items(), *results, strict=True):
        if list(one.ids) == list(other.ids):
            continue
        number = first.library.token_id(token) if token and first.rules != second.rules else None
        if number is None or number != second.library.token_id(token):
            raise UsageError(
                f"{first.name} and {second.name} were tokenized in ways that give {text!r} "
                "different ids, so one's text would not be recognised in the other. "
                "Tokenize them with the same tokenizer and options."
            )
        if number != first.library.unknown_id:
            yield token, number


def _vocabulary_texts(library: Library) -> Iterator[str]:
    """Spell out every ordinary piece, so that a difference in a single one is met."""
    specials = library.special_kinds()
    pieces = [piece for _, piece in sorted(library.vocabulary().items()) if piece not in specials]
    for start in range(0, len(pieces), _PIECES_PER_PROBE):
        yield library.decode(pieces[start : start + _PIECES_PER_PROBE])


def _refuse_tokens(benchmark: Source, tokens: Sequence[str], library: Library) -> None:
    stretch, pieces = whole_stretch(benchmark), library.vocabulary()
    for rows in stretch.blocks():
        ids = reframed(rows, stretch.frame, (None, None)).ids.tolist()
        text = library.decode([pieces[number] for number in ids])
        if token := next((token for token in tokens if token in text), None):
            raise UsageError(
                f"an item of {benchmark.name} holds {token}, to which an earlier release gave "
                "other ids, so it might not be found. Tokenize the older outputs again."
            )
