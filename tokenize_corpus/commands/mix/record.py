"""Describes a mix as its manifest will, and refuses one whose sources do not go together."""

from collections.abc import Sequence

from msgspec.structs import replace

from tokenize_corpus.commands.mix.best_fit import is_padded
from tokenize_corpus.commands.mix.job import MixJob
from tokenize_corpus.commands.mix.sources.boundaries import (
    Frame,
    asked_frame,
    refuse_unlike_frames,
    stored_frames,
)
from tokenize_corpus.commands.mix.sources.comparing import ambiguous_ids
from tokenize_corpus.commands.mix.sources.shared_tokenizer import (
    SharedTokenizer,
    shared_tokenizer,
    unloaded_tokenizer,
)
from tokenize_corpus.commands.output_arguments import pad_token
from tokenize_corpus.formats.binary import NARROW, NARROW_IDS
from tokenize_corpus.formats.table import FORMATS, format_of
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.rules import RULES
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.storage.mix_record import FrameIds, MixRecord, Numbered, SourceEntry
from tokenize_corpus.tokenizer.layouts import XLMR_HEAD
from tokenize_corpus.util.errors import UsageError

_FAIRSEQ_FRAME = Frame(None, XLMR_HEAD[2])


def record_of(job: MixJob) -> tuple[JobRecord, dict[str, bytes]]:
    """Return the record, and the files that describe its tokenizer to the trainer."""
    shared, chosen = _tokenizer_of(job), FORMATS[job.writing.format]
    library, entry, settings, id_bound = shared
    stored, frame = _frames(job, shared)
    _refuse_misfits(job, shared, frame)
    # The BOS and EOS that all documents have.
    common = Frame(None, None) if job.chat.chat else frame
    if library:
        chosen = chosen.for_tokenizer(job.writing.dtype, library, entry.model)
    elif id_bound <= NARROW_IDS:
        chosen = chosen.typed(NARROW, id_bound, id_bound)
    pad = None
    if library and (option := _padding_option(job)):
        pad = pad_token(library, frame.eos, option)
    tokens = [*settings.special_tokens, *(t for each in (*stored, frame) for t in each), pad]
    id_of = library.token_id if library else entry.added_tokens.get
    added = {token: n for token in filter(None, tokens) if (n := id_of(token)) is not None}

    def ids_of(tokens: Frame) -> FrameIds:
        return added.get(tokens.bos or ""), added.get(tokens.eos or "")

    sources = [
        SourceEntry(
            each.label, *ids_of(own), each.checksums(), bool(each.train_on), list(each.made_from)
        )
        for each, own in zip(job.sources, stored, strict=True)
    ]
    made_by = next((source.manifest for source in job.sources if source.manifest), None)
    record = JobRecord(
        engine=made_by.engine if made_by else "unknown",
        engine_reason=made_by.engine_reason if made_by else None,
        tokenizer=replace(entry, added_tokens=added),
        libraries=made_by.libraries if made_by else library.versions if library else {},
        settings=Settings.of(
            settings,
            InputOptions.of(rules=settings.rules),
            job.writing,
            job.chat,
            bos_token=common.bos,
            eos_token=common.eos,
            no_eos=not common.eos and _is_bare_on_purpose(job),
            skip_empty=False,
            dtype=chosen.dtype,
            pad_token=pad,
        ),
        inputs=[source.entry for source in job.sources],
        mix=MixRecord(
            job.mixing,
            id_bound,
            sources,
            frame=ids_of(frame) if job.mixing.sets_frame else None,
            rules=RULES,
            numbered=_numbered_sources(job),
            benchmarks=_numbered_benchmarks(job),
            after=stages[-1].reference if (stages := job.history.stages) else None,
            stage=len(stages) + 1,
            ambiguous_ids=_compare_tokenizing(job, shared),
        ),
    )
    return record, format_of(record.settings).shared_files(record, library)


def _tokenizer_of(job: MixJob) -> SharedTokenizer:
    chosen = FORMATS[job.writing.format]
    needs_vocabulary = chosen.needs_vocabulary or _padding_option(job)
    must_load = needs_vocabulary or job.tokenizer or job.writing.dtype or job.mixing.sets_frame
    unloaded = None if must_load else unloaded_tokenizer(job.sources, chosen)
    return unloaded or shared_tokenizer(job.sources, job.tokenizer)


def _compare_tokenizing(job: MixJob, shared: SharedTokenizer) -> list[int]:
    """Refuse all that is compared by its ids, if it gives one text different ids.

    Return the ids that no document may hold.
    """
    mixing, history = job.mixing, job.history
    outputs = [*job.sources, *history.dropped]
    made = [(source.name, source.manifest) for source in outputs if source.manifest]
    fingerprints = {source.entry.fingerprint for source in job.sources}
    if history.stages and fingerprints.isdisjoint(history.fingerprints()):
        made.append((history.stages[-1].reference.name, history.stages[-1].manifest))
    elif not (mixing.splits or mixing.removes_documents):
        return []
    name = next((source.name for source in job.sources if not source.manifest), None)
    foreign = (name, shared.library) if name and shared.library else None
    ambiguous = ambiguous_ids(made, foreign, job.benchmarks, job.tokenizer)
    has_two_releases = len({manifest.settings.rules for _, manifest in made}) > 1
    return ambiguous if has_two_releases and (mixing.splits or mixing.dedup) else []


def _numbered_sources(job: MixJob) -> list[Numbered]:
    """Among copies the first stays, so the sources of earlier stages come first."""
    numbered = [source.numbered() for source in (*job.sources, *job.history.dropped)]
    places = {fingerprint: n for n, fingerprint in enumerate(job.history.fingerprints())}
    return sorted(numbered, key=lambda source: places.get(source.fingerprint, len(places)))


def _numbered_benchmarks(job: MixJob) -> list[Numbered]:
    if not job.mixing.removes_documents:
        return []
    try:
        from tokenize_corpus.commands.mix.removal import describe_benchmarks
    except ImportError as error:
        raise UsageError(
            "--dedup and --exclude need the C++ kernel, which is not installed. "
            "Reinstall with a C++17 compiler to get it."
        ) from error
    return describe_benchmarks(job.benchmarks)


def _frames(job: MixJob, shared: SharedTokenizer) -> tuple[Sequence[Frame], Frame]:
    """Return the frame that each source has, and the one that plain text has in the mix."""
    stored = stored_frames(job.sources, job.mixing, shared.library, job.named_frame)
    frames = [each.frame for each in stored]
    # A conversation has only the tokens of its template, so the rules are for the other sources.
    plain = [pair for pair in zip(job.sources, stored, strict=True) if not pair[0].train_on]
    if job.mixing.sets_frame:
        assert shared.library
        return frames, asked_frame(job.mixing, shared.library, job.named_frame, stored)
    needs_separator = FORMATS[job.writing.format].is_flat or bool(job.writing.pack)
    refuse_unlike_frames(plain, needs_separator=needs_separator)
    return frames, plain[0][1].frame if plain else Frame(None, None)


def _is_bare_on_purpose(job: MixJob) -> bool:
    return job.mixing.no_eos or all(source.was_made_with_no_eos for source in job.sources)


def _padding_option(job: MixJob) -> str | None:
    if job.mixing.pack_mode == "best-fit":
        return "--pack-mode best-fit" if is_padded(Settings.of(job.writing, job.chat)) else None
    return "--pack-tail pad" if job.writing.pack_tail == "pad" else None


def _refuse_misfits(job: MixJob, shared: SharedTokenizer, frame: Frame) -> None:
    longest, framed = job.mixing.max_length, len(list(filter(None, frame)))
    if longest and longest <= framed:
        raise UsageError(
            f"--max-length {longest} leaves no room beside {frame}. Give {framed + 1} or more."
        )
    if FORMATS[job.writing.format].has_dictionary:
        if shared.settings.id_layout != "xlmr":
            raise UsageError(
                "fairseq needs ids in the xlmr layout, which the sources do not have. "
                "Tokenize them with --format fairseq, or choose another --format."
            )
        if frame != _FAIRSEQ_FRAME and not job.chat.chat:
            raise UsageError(
                f"fairseq needs documents with just {_FAIRSEQ_FRAME}, and these have {frame}. "
                "Pass --eos without --bos, or choose another --format."
            )


def hints_for(job: MixJob) -> tuple[str, ...]:
    mixing, hints = job.mixing, []
    may_repeat = mixing.is_weighted or mixing.max_tokens or job.history.stages
    if mixing.max_epochs > 1 and not may_repeat:
        hints.append(
            "--max-epochs is only a cap. To repeat documents, pass --max-tokens or --weight too."
        )
    for source in job.sources:
        if (made := source.manifest) and (made.settings.keep_fields or made.settings.provenance):
            return (*hints, f"{source.name} has further columns, which the mix does not carry.")
    return tuple(hints)
