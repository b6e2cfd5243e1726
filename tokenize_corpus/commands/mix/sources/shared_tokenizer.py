"""Finds the tokenizer of a mix's sources, and refuses those whose ids mean different tokens."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tokenize_corpus.commands.mix.documents import bounds_of
from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.binary import NARROW, NARROW_IDS, BinaryFormat
from tokenize_corpus.formats.finished import reading
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.rows import Rows
from tokenize_corpus.run.recorded_job import recorded_tokenizer
from tokenize_corpus.storage.manifest import Manifest, TokenizerEntry
from tokenize_corpus.tokenizer.library import Boundary, Library
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import TokenizerError, UsageError

_DOCUMENTS_LOOKED_AT = 1000
_WIDE_IDS = 1 << 31

Frame = tuple[str | None, str | None]


class Described(NamedTuple):
    """A tokenizer, and how a manifest would describe it."""

    library: Library
    entry: TokenizerEntry
    settings: Settings


class SharedTokenizer(NamedTuple):
    """The tokenizer whose vocabulary holds that of every source."""

    # None if it has not been loaded.
    library: Library | None
    entry: TokenizerEntry
    settings: Settings
    # Every id lies below this number.
    id_bound: int
    # For each source: the BOS and the EOS of its documents.
    frames: list[Frame]


def unloaded_tokenizer(sources: Sequence[Source], written_as: Format) -> SharedTokenizer | None:
    """Describe the tokenizer from the manifests, if they agree and the ids' width is evident.

    Loading XLM-R takes as long as shuffling 40 million of its tokens.
    """
    manifests = [source.manifest for source in sources if source.manifest]
    if len(manifests) < len(sources) or len(set(map(_vocabulary_key, manifests))) > 1:
        return None
    stored_as = sources[0].files[0].format
    if isinstance(stored_as, BinaryFormat) and stored_as.dtype == NARROW:
        if (
            isinstance(written_as, BinaryFormat)
            and written_as.narrow_up_to < stored_as.narrow_up_to
        ):
            return None
        id_bound = NARROW_IDS
    elif _first_block(sources[0]).ids.max(initial=0) >= NARROW_IDS:
        id_bound = _WIDE_IDS
    else:
        return None
    added = {token: n for each in manifests for token, n in each.tokenizer.added_tokens.items()}
    entry, settings = manifests[0].tokenizer, manifests[0].settings
    frames = list(map(_frame_of, manifests))
    return SharedTokenizer(None, replace(entry, added_tokens=added), settings, id_bound, frames)


def shared_tokenizer(sources: Sequence[Source], given: TokenizerOptions | None) -> SharedTokenizer:
    """`given` is the tokenizer of the foreign sources, or says where one of the others' is now."""
    tokenizers = _tokenizers(sources, given)
    described = tokenizers[0][1] if len(tokenizers) == 1 else _widest(tokenizers)
    ours = [source.manifest.settings for source in sources if source.manifest]
    frames = []
    for source in sources:
        if source.manifest:
            frames.append(_frame_of(source.manifest))
        else:
            assert given
            bos, eos = (_found_at(end, source, described, given, ours) for end in ("bos", "eos"))
            frames.append((bos, eos))
    return SharedTokenizer(*described, described.library.id_count(), frames)


def _frame_of(manifest: Manifest) -> Frame:
    return manifest.settings.bos_token, manifest.settings.eos_token


def _tokenizers(
    sources: Sequence[Source], given: TokenizerOptions | None
) -> list[tuple[Source, Described]]:
    """Load each different tokenizer once. Return it with the first source that has it."""
    distinct: dict[object, Source] = {}
    for source in sources:
        distinct.setdefault(source.manifest and _vocabulary_key(source.manifest), source)
    foreign, found = distinct.pop(None, None), []
    if foreign and not given:
        raise UsageError(
            f"{foreign.name} has no manifest that says which tokenizer made it. "
            "Name that with --model."
        )
    if given and not foreign and (option := _foreign_option(given)):
        raise UsageError(f"{option} describes foreign files, and no SOURCE is such. Leave it out.")
    misfits = []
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


def _vocabulary_key(manifest: Manifest) -> tuple[object, ...]:
    settings = manifest.settings
    unframed = settings.backend, settings.pattern, settings.special_tokens, settings.id_layout
    return manifest.tokenizer.sha256, unframed


def _foreign_option(given: TokenizerOptions) -> str | None:
    names = (n for n in ("id_layout", "pattern", "bos_token", "eos_token") if getattr(given, n))
    return next((f"--{name.replace('_', '-')}" for name in names), None)


def _recorded(manifest: Manifest, model: str | None) -> Described:
    library, entry = recorded_tokenizer(manifest, model).library, manifest.tokenizer
    if model:
        entry = replace(entry, model=model, path=_path_of(model))
    return Described(library, entry, manifest.settings)


def _given(given: TokenizerOptions) -> Described:
    library = load_tokenizer(find_model(given), given).library
    entry = TokenizerEntry(
        given.model, _path_of(given.model), library.sha256, library.unknown_id, {}
    )
    resolved = {"backend": library.backend, "id_layout": library.id_layout}
    return Described(library, entry, Settings.of(given, **resolved))


def _path_of(model: str) -> str | None:
    return str(Path(model).absolute()) if os.path.exists(model) else None  # noqa: PTH110


def _widest(tokenizers: list[tuple[Source, Described]]) -> Described:
    """Return the tokenizer with the most ids. The others may lack some, but not differ in one."""
    vocabularies = [described.library.vocabulary() for _, described in tokenizers]
    widest = max(vocabularies, key=len)
    widest_source, described = tokenizers[vocabularies.index(widest)]
    for (source, _), vocabulary in zip(tokenizers, vocabularies, strict=True):
        differing = (number for number, piece in vocabulary.items() if widest.get(number) != piece)
        if (number := min(differing, default=None)) is not None:
            other = repr(widest[number]) if number in widest else "no token"
            raise UsageError(
                f"the sources' ids mean different tokens: id {number} is {vocabulary[number]!r} in "
                f"{source.name}, and {other} in {widest_source.name}. "
                "Tokenize them with one tokenizer, and the same --id-layout and --special-token."
            )
    return described


def _found_at(
    end: Boundary,
    source: Source,
    described: Described,
    given: TokenizerOptions,
    ours: Sequence[Settings],
) -> str | None:
    """Return the BOS or the EOS that a foreign source's first documents all have, if any."""
    library, named = described.library, getattr(given, f"{end}_token")
    if named and library.token_id(named) is None:
        raise UsageError(f"--{end}-token {named!r} is not in the vocabulary. Name another.")
    usual = [*(getattr(each, f"{end}_token") for each in ours), library.boundary_token(end)]
    block = _first_block(source)
    ids, lengths = block.ids, block.lengths
    bounds = bounds_of(lengths[lengths > 0])
    found = set(ids[bounds[:-1] if end == "bos" else bounds[1:] - 1].tolist())
    tokens = filter(None, [named] if named else usual)
    return next((library.piece_of(t) for t in tokens if found == {library.token_id(t)}), None)


def _first_block(source: Source) -> Rows:
    """Return the first documents that hold any tokens."""
    for file in source.files:
        rows = range(min(file.shard.entry.records, _DOCUMENTS_LOOKED_AT))
        with reading(file.place):
            for block in file.format.reader(file.shard).rows(rows):
                if len(block.ids):
                    return block
    return Rows(np.empty(0, np.int64), np.empty(0, np.int64))
