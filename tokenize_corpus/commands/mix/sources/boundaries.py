"""The BOS and EOS of documents: which ones a source has, and which ones the mix gives them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.sources.source import Source
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.rules import FIRST_RULES
from tokenize_corpus.rows import Array, Rows
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.storage.mix_record import FrameIds
from tokenize_corpus.tokenizer.library import Boundary, Library
from tokenize_corpus.util.errors import UsageError

_FLAGS = "Pass --eos, --bos or both to give every document just those, or --no-eos for neither."


class Frame(NamedTuple):
    """The tokens that documents start and end with."""

    bos: str | None
    eos: str | None

    def __str__(self) -> str:
        named = [f"the {end.upper()} {token}" for end, token in self._asdict().items() if token]
        return " and ".join(named) or "no BOS or EOS"


class StoredFrame(NamedTuple):
    frame: Frame
    # This is False if only some of the source's documents have the tokens.
    is_uniform: bool = True


def stored_frames(
    sources: Sequence[Source], settings: MixSettings, library: Library | None, named: Frame
) -> list[StoredFrame]:
    """Return each source's frame. `named` has --bos-token and --eos-token."""
    recorded = [_recorded_frame(each.manifest) if each.manifest else None for each in sources]
    known = list(dict.fromkeys(stored.frame for stored in recorded if stored))
    return [
        stored or _foreign_frame(source, settings, library, named, known)
        for source, stored in zip(sources, recorded, strict=True)
    ]


def asked_frame(
    settings: MixSettings, library: Library, named: Frame, stored: Sequence[StoredFrame]
) -> Frame:
    """Return what --bos and --eos ask for: the named token, the sources' or the tokenizer's."""

    def token_at(end: Boundary) -> str | None:
        if not getattr(settings, end):
            return None
        used = {getattr(each.frame, end) for each in stored} - {None}
        token = getattr(named, end) or (used.pop() if len(used) == 1 else None)
        if not (token := token or library.boundary_token(end)) or library.token_id(token) is None:
            raise UsageError(
                f"--{end}: the tokenizer does not say which token is its {end.upper()}. "
                f"Name one of its tokens with --{end}-token."
            )
        return library.piece_of(token)

    return Frame(token_at("bos"), token_at("eos"))


def refuse_unlike_frames(
    sources: Sequence[tuple[Source, StoredFrame]], *, needs_separator: bool
) -> None:
    """Refuse what only --bos, --eos or --no-eos can settle."""
    for source, (frame, is_uniform) in sources:
        if not is_uniform:
            raise UsageError(f"only some documents of {source.name} have {frame}. {_FLAGS}")
        if frame != sources[0][1].frame:
            raise UsageError(
                f"the documents of {sources[0][0].name} have {sources[0][1].frame}, and those of "
                f"{source.name} have {frame}. {_FLAGS}"
            )
    for source, (frame, _) in sources:
        if needs_separator and not any(frame) and not source.was_made_with_no_eos:
            raise UsageError(
                f"the documents of {source.name} have {frame}, so they would run together in "
                f"this output. {_FLAGS}"
            )


def content_bounds(rows: Rows, frame: FrameIds) -> tuple[Array, Array]:
    """Return where each document starts and stops among the ids, without its BOS and EOS."""
    (bos_id, eos_id), ids, starts, stops = frame, rows.ids, rows.offsets[:-1], rows.offsets[1:]
    if bos_id is not None and len(ids):
        starts = starts + ((starts < stops) & (ids.take(starts, mode="clip") == bos_id))
    if eos_id is not None and len(ids):
        stops = stops - ((starts < stops) & (ids[stops - 1] == eos_id))
    return starts, stops


def reframed(rows: Rows, stored: FrameIds, wanted: FrameIds) -> Rows:
    """Take off the `stored` BOS and EOS where a document has them, and add the `wanted` ones."""
    (starts, stops), offsets = content_bounds(rows, stored), rows.offsets
    framing = np.concatenate((offsets[:-1][starts > offsets[:-1]], stops[stops < offsets[1:]]))
    bare = Rows(np.delete(rows.ids, framing), stops - starts)
    ends = zip((bare.offsets[:-1], bare.offsets[1:]), wanted, strict=True)
    if not (added := [(places, token) for places, token in ends if token is not None]):
        return bare
    places, tokens = zip(*added, strict=True)
    ids = np.insert(bare.ids, np.column_stack(places).ravel(), np.tile(tokens, len(bare)))
    return Rows(ids, bare.lengths + len(tokens))


def _recorded_frame(manifest: Manifest) -> StoredFrame:
    frame = Frame(manifest.settings.bos_token, manifest.settings.eos_token)
    if not manifest.mix or manifest.mix.rules != FIRST_RULES:
        return StoredFrame(frame)
    # Release 0.1.0 mixed sources with different frames, and then recorded none for the mix.
    tokens = {number: token for token, number in manifest.tokenizer.added_tokens.items()}
    ends = zip(*(entry.frame for entry in manifest.mix.sources), strict=True)
    found = Frame(*(next((tokens[n] for n in ids if n is not None), None) for ids in ends))
    return StoredFrame(found, is_uniform=found == frame)


def _foreign_frame(
    source: Source,
    settings: MixSettings,
    library: Library | None,
    named: Frame,
    known: Sequence[Frame],
) -> StoredFrame:
    """Foreign files do not say which tokens they have, so their first documents have to tell."""
    assert library
    rows = source.first_documents()
    rows = rows.where(rows.lengths > 1)  # One token alone could be either.

    def token_at(end: Boundary, places: Array) -> tuple[str | None, bool]:
        found, wanted = set(rows.ids[places].tolist()), getattr(named, end)
        usual = [wanted, *(getattr(frame, end) for frame in known), library.boundary_token(end)]
        tokens = [t for t in usual if t and library.token_id(t) is not None]
        token = next((t for t in tokens if library.token_id(t) in found), None)
        if settings.sets_frame:  # A later document may have the token, and must not get it twice.
            token = token or next(iter(tokens), None)
        elif wanted and token != wanted:
            raise UsageError(
                f"the documents of {source.name} do not have the {end.upper()} {wanted}. "
                f"Pass --{end} to add it, or leave out --{end}-token."
            )
        return token and library.piece_of(token), not token or found == {library.token_id(token)}

    bos, all_have_bos = token_at("bos", rows.offsets[:-1])
    eos, all_have_eos = token_at("eos", rows.offsets[1:] - 1)
    return StoredFrame(Frame(bos, eos), all_have_bos and all_have_eos)
