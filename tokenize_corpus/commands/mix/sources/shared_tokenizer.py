"""Finds the tokenizer of a mix's sources, and refuses those whose ids do not go together."""

import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.commands.mix.sources.stretches import WIDE_IDS
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.binary import NARROW, NARROW_IDS
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.options.tokenizer import TextOptions, TokenizerOptions
from tokenize_corpus.run.recorded_job import recorded_tokenizer
from tokenize_corpus.storage.manifest import Manifest, TokenizerEntry
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import TokenizerError, UsageError

# Tokenizers that share a vocabulary differ on texts like these, if they differ at all.
_PROBES = (
    "The  quick Fox's 1234567 HTTPServers,\n\n\tdon't (stop)! ",
    " Grüezi Vie\u0323\u0302t ﬁ ½ a\u00a0b 日本語の文章。 हिन्दी 𓀀𓀁\r\n",
    "def f(x):\n        return x  # ==> .....",
)


class SharedTokenizer(NamedTuple):
    """A tokenizer, and how a manifest would describe it."""

    # None if it has not been loaded.
    library: Library | None
    entry: TokenizerEntry
    settings: Settings
    # Every id lies below this number.
    id_bound: int


def unloaded_tokenizer(sources: Sequence[Source], written_as: Format) -> SharedTokenizer | None:
    """Describe the tokenizer from the manifests, if they agree and the ids' width is evident.

    Loading XLM-R takes as long as shuffling 40 million of its tokens.
    """
    manifests = [source.manifest for source in sources if source.manifest]
    if len(manifests) < len(sources) or len(set(map(_vocabulary_key, manifests))) > 1:
        return None
    limit = written_as.narrow_up_to or NARROW_IDS
    stored = (source.files[0].format for source in sources)
    if any(each.dtype == NARROW and each.narrow_up_to <= limit for each in stored):
        id_bound = NARROW_IDS
    elif any(source.first_documents().ids.max(initial=0) >= NARROW_IDS for source in sources):
        id_bound = WIDE_IDS
    else:
        return None
    added = {token: n for each in manifests for token, n in each.tokenizer.added_tokens.items()}
    entry = replace(manifests[0].tokenizer, added_tokens=added)
    return SharedTokenizer(None, entry, manifests[0].settings, id_bound)


def shared_tokenizer(sources: Sequence[Source], given: TokenizerOptions | None) -> SharedTokenizer:
    """Load the tokenizer whose vocabulary holds that of every source.

    `given` is the tokenizer of the foreign sources, or says where one of the others' is now.
    """
    tokenizers = _tokenizers(sources, given)
    shared = tokenizers[0][1] if len(tokenizers) == 1 else _widest(tokenizers)
    for file in (file for source in sources if not source.manifest for file in source.files):
        if file.format.dtype == NARROW and shared.id_bound > NARROW_IDS:
            raise UsageError(
                f"{file.place} holds {NARROW} ids, and {shared.entry.model} has "
                f"{shared.id_bound:,} ids, which do not fit. Either the ids have wrapped, and the "
                "text has to be tokenized again, or --model should name another tokenizer."
            )
    return shared


def refuse_unlike_tokenizing(
    made: Sequence[tuple[str, Manifest]], foreign: tuple[str, Library] | None, model: str | None
) -> list[int]:
    """Refuse outputs that give one text different ids. Their ids are to be compared.

    Releases differ in whether a control token in the text gets its id, which matters only to text
    that holds one. Return the ids of such tokens.
    """
    distinct = {_text_key(manifest): (name, manifest) for name, manifest in made[::-1]}
    if len(distinct) + bool(foreign) < 2:
        return []
    ways = [(name, _library_of(m, model), m.settings.rules) for name, m in distinct.values()]
    ambiguous = set[int | None]()
    # Nothing says what foreign files did with control tokens.
    for first, second in combinations([*ways[::-1], *([(*foreign, 0)] if foreign else [])], 2):
        names, libraries, rules = (
            (first[0], second[0]),
            (first[1], second[1]),
            (first[2], second[2]),
        )
        specials = dict.fromkeys(token for each in libraries for token in each.special_kinds())
        texts = {
            **dict.fromkeys(_PROBES),
            **{f"a {t}b": t for t in specials if all(rules)},
        }
        results = (library.encode(list(texts)) for library in libraries)
        for (text, token), one, other in zip(texts.items(), *results, strict=True):
            if list(one.ids) == list(other.ids):
                continue
            ids = {library.token_id(token) if token else None for library in libraries}
            if rules[0] == rules[1] or len(ids) > 1 or None in ids:
                raise UsageError(
                    f"{names[0]} and {names[1]} were tokenized in ways that give {text!r} "
                    "different ids, so one's text would not be recognised in the other. "
                    "Tokenize them with the same tokenizer and options."
                )
            ambiguous |= ids - {libraries[0].unknown_id}
    return sorted(number for number in ambiguous if number is not None)


def _vocabulary_key(manifest: Manifest) -> tuple[object, ...]:
    settings = manifest.settings
    unframed = settings.backend, settings.pattern, settings.special_tokens, settings.id_layout
    return manifest.tokenizer.sha256, unframed


def _text_key(manifest: Manifest) -> tuple[str, str]:
    unframed = TextOptions.of(manifest.settings, bos_token=None, eos_token=None, no_eos=False)
    return manifest.tokenizer.sha256, repr(unframed.recorded())


def _library_of(manifest: Manifest, model: str | None) -> Library:
    """`model` may be the new path of this tokenizer, or of another."""
    try:
        return recorded_tokenizer(manifest, model).library
    except (TokenizerError, UsageError):
        if not model:
            raise
        return _library_of(manifest, None)


def _tokenizers(
    sources: Sequence[Source], given: TokenizerOptions | None
) -> list[tuple[Source, SharedTokenizer]]:
    """Load each different tokenizer once. Return it with the first source that has it."""
    distinct: dict[object, Source] = {}
    for source in sources:
        distinct.setdefault(source.manifest and _vocabulary_key(source.manifest), source)
    foreign, found, misfits = distinct.pop(None, None), [], []
    if foreign and not given:
        raise UsageError(
            f"{foreign.name} has no manifest that says which tokenizer made it. "
            "Name that with --model."
        )
    for source in distinct.values():
        assert source.manifest
        try:
            found.append((source, _recorded(source.manifest, given.model if given else None)))
        except (TokenizerError, UsageError) as error:
            if not given or not (foreign or len(distinct) > 1):
                raise
            misfits.append(error)
            found.append((source, _recorded(source.manifest, None)))
    is_given_used = len(misfits) < len(distinct)
    if given and not foreign and not is_given_used:
        raise misfits[0]
    if given and foreign and (not is_given_used or given.id_layout or given.pattern):
        found.append((foreign, _given(given)))
    return found


def _recorded(manifest: Manifest, model: str | None) -> SharedTokenizer:
    library, entry = recorded_tokenizer(manifest, model).library, manifest.tokenizer
    if model:
        entry = replace(entry, model=model, path=_path_of(model))
    return SharedTokenizer(library, entry, manifest.settings, library.id_count())


def _given(given: TokenizerOptions) -> SharedTokenizer:
    library = load_tokenizer(find_model(given), given).library
    path = _path_of(given.model)
    entry = TokenizerEntry(given.model, path, library.sha256, library.unknown_id, {})
    settings = Settings.of(given, backend=library.backend, id_layout=library.id_layout)
    return SharedTokenizer(library, entry, settings, library.id_count())


def _path_of(model: str) -> str | None:
    return str(Path(model).absolute()) if os.path.exists(model) else None  # noqa: PTH110


def _widest(tokenizers: list[tuple[Source, SharedTokenizer]]) -> SharedTokenizer:
    """Return the tokenizer with the most ids. The others may lack some, but not differ in one."""
    vocabularies = [each.library.vocabulary() for _, each in tokenizers if each.library]
    widest = max(vocabularies, key=len)
    widest_source, tokenizer = tokenizers[vocabularies.index(widest)]
    for (source, _), vocabulary in zip(tokenizers, vocabularies, strict=True):
        differing = (number for number, piece in vocabulary.items() if widest.get(number) != piece)
        if (number := min(differing, default=None)) is not None:
            other = repr(widest[number]) if number in widest else "no token"
            raise UsageError(
                f"the sources' ids mean different tokens: id {number} is {vocabulary[number]!r} in "
                f"{source.name}, and {other} in {widest_source.name}. "
                "Tokenize them with one tokenizer, and the same --id-layout and --special-token."
            )
    return tokenizer
