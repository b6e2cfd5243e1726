"""Finds the tokenizer of a mix's sources, and refuses those whose ids do not go together."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.commands.mix.sources.stretches import WIDE_IDS
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.binary import NARROW, NARROW_IDS
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.recorded_job import recorded_tokenizer
from tokenize_corpus.storage.manifest import Manifest, TokenizerEntry
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import TokenizerError, UsageError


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


def _vocabulary_key(manifest: Manifest) -> tuple[object, ...]:
    settings = manifest.settings
    unframed = settings.backend, settings.pattern, settings.special_tokens, settings.id_layout
    return manifest.tokenizer.sha256, unframed


def library_of(manifest: Manifest, given: TokenizerOptions | None) -> tuple[Library, bool]:
    """Load an output's tokenizer, and say whether it is the `given` one."""
    if given:
        with suppress(TokenizerError, UsageError):
            return recorded_tokenizer(manifest, given.model).library, True
    return recorded_tokenizer(manifest, None).library, False


def _tokenizers(
    sources: Sequence[Source], given: TokenizerOptions | None
) -> list[tuple[Source, SharedTokenizer]]:
    """Load each different tokenizer once. Return it with the first source that has it."""
    distinct: dict[object, Source] = {}
    for source in sources:
        distinct.setdefault(source.manifest and _vocabulary_key(source.manifest), source)
    foreign, found, is_given_used = distinct.pop(None, None), [], False
    if foreign and not given:
        raise UsageError(
            f"{foreign.name} has no manifest that says which tokenizer made it. "
            "Name that with --model."
        )
    for position, source in enumerate(distinct.values(), 1):
        assert source.manifest
        if given and not (foreign or is_given_used) and position == len(distinct):
            # It is the last one that --model could stand for, so a misfit is an error.
            library, is_given = recorded_tokenizer(source.manifest, given.model).library, True
        else:
            library, is_given = library_of(source.manifest, given)
        entry, settings = source.manifest.tokenizer, source.manifest.settings
        if given and is_given:
            entry = replace(
                TokenizerEntry.of(given.model, library), added_tokens=entry.added_tokens
            )
            is_given_used = True
        found.append((source, SharedTokenizer(library, entry, settings, library.id_count())))
    if given and foreign and (not is_given_used or given.id_layout or given.pattern):
        found.append((foreign, _given(given)))
    return found


def _given(given: TokenizerOptions) -> SharedTokenizer:
    library = load_tokenizer(find_model(given), given).library
    entry = TokenizerEntry.of(given.model, library)
    settings = Settings.of(given, backend=library.backend, id_layout=library.id_layout)
    return SharedTokenizer(library, entry, settings, library.id_count())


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
