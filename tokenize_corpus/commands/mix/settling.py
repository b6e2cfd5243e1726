"""Settles all that depends on the sources' tokenizer into the mix's record."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tokenize_corpus.commands.mix.job import MixJob
from tokenize_corpus.commands.mix.sources.shared_tokenizer import (
    Frame,
    SharedTokenizer,
    shared_tokenizer,
    unloaded_tokenizer,
)
from tokenize_corpus.formats.binary import NARROW, NARROW_IDS, BinaryFormat
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.run.report import RunNotes
from tokenize_corpus.run.settling import pad_token, typed_format
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.storage.mix_record import MixRecord, SourceEntry
from tokenize_corpus.tokenizer.layouts import XLMR_HEAD
from tokenize_corpus.util.errors import UsageError

_FAIRSEQ_FRAME = (None, XLMR_HEAD[2])


def settle(job: MixJob, notes: RunNotes) -> tuple[JobRecord, bytes | None]:
    """Return the record, and fairseq's dictionary if the format has one."""
    shared, chosen, dictionary = _tokenizer_of(job), FORMATS[job.writing.format], None
    library, entry, settings, id_bound, frames = shared
    _refuse_misfits(job, shared)
    if library:
        chosen, dictionary = typed_format(job.writing, library, entry.model)
        notes.warnings += library.warnings
    elif isinstance(chosen, BinaryFormat) and id_bound <= NARROW_IDS:
        chosen = chosen.typed(NARROW, id_bound, id_bound)
    # The mix has a BOS or an EOS only if all its documents have the same.
    bos, eos = (ends[0] if len(set(ends)) == 1 else None for ends in zip(*frames, strict=True))
    pad = None
    if library and (option := _padding_option(job)):
        pad = pad_token(library, next(filter(None, (end for _, end in frames)), None), option)
    named = filter(None, [*settings.special_tokens, *(t for frame in frames for t in frame), pad])
    id_of = library.token_id if library else entry.added_tokens.get
    added = {token: n for token in named if (n := id_of(token)) is not None}
    sources = [
        SourceEntry(label, added.get(start or ""), added.get(end or ""), source.checksums())
        for source, label, (start, end) in zip(job.sources, job.labels, frames, strict=True)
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
            bos_token=bos,
            eos_token=eos,
            skip_empty=False,
            dtype=chosen.dtype,
            pad_token=pad,
        ),
        inputs=[source.entry for source in job.sources],
        mix=MixRecord(job.mixing, id_bound, sources),
    )
    notes.warnings += [*_frame_warnings(job, frames), *_source_warnings(job)]
    notes.hints = tuple(_hints(job, frames))
    return record, dictionary


def _tokenizer_of(job: MixJob) -> SharedTokenizer:
    chosen = FORMATS[job.writing.format]
    needs_vocabulary = chosen.has_dictionary or not chosen.dtype or _padding_option(job)
    must_load = needs_vocabulary or job.tokenizer or job.writing.dtype
    unloaded = None if must_load else unloaded_tokenizer(job.sources, chosen)
    return unloaded or shared_tokenizer(job.sources, job.tokenizer)


def _padding_option(job: MixJob) -> str | None:
    if job.mixing.pack_mode == "best-fit":
        return "--pack-mode best-fit"
    return "--pack-tail pad" if job.writing.pack_tail == "pad" else None


def _refuse_misfits(job: MixJob, shared: SharedTokenizer) -> None:
    longest, is_fairseq = job.mixing.max_length, FORMATS[job.writing.format].has_dictionary
    for source, frame in zip(job.sources, shared.frames, strict=True):
        if longest and longest <= (framed := len(list(filter(None, frame)))):
            raise UsageError(
                f"--max-length {longest} leaves no room beside the BOS and EOS of {source.name}. "
                f"Give {framed + 1} or more."
            )
        is_xlmr = shared.settings.id_layout == "xlmr"
        if is_fairseq and (frame != _FAIRSEQ_FRAME or not is_xlmr):
            raise UsageError(
                f"fairseq needs ids in the xlmr layout, and documents that end in </s> and have no "
                f"BOS; {source.name} is not such. Tokenize it with --format fairseq, or choose "
                "another --format."
            )


def _frame_warnings(job: MixJob, frames: Sequence[Frame]) -> Iterator[str]:
    for end, tokens in zip(("BOS", "EOS"), zip(*frames, strict=True), strict=True):
        # One source for each token that is in use, or for none.
        names = dict(zip(tokens[::-1], (source.name for source in job.sources[::-1]), strict=True))
        if len(names) > 1:
            found = ", ".join(f"{name} has {token or 'none'}" for token, name in names.items())
            verb = "start" if end == "BOS" else "end"
            yield (
                f"the sources' documents do not all {verb} with the same {end}: {found}. "
                f"Unless that is meant, tokenize them all with --{end.lower()}."
            )
        named = job.tokenizer and getattr(job.tokenizer, f"{end.lower()}_token")
        for source, token in zip(job.sources, tokens, strict=True):
            if named and not token and not source.manifest:
                yield f"the documents of {source.name} do not have the {end} {named}, and get none."


def _source_warnings(job: MixJob) -> Iterator[str]:
    places = Counter(file.place for source in job.sources for file in source.files)
    if twice := next((place for place, count in places.items() if count > 1), None):
        yield (
            f"{twice} is given more than once, so its documents repeat beyond the epochs shown. "
            "To repeat a source, pass --weight and --max-epochs."
        )
    for source in job.sources:
        writing = source.manifest and source.manifest.settings
        if writing and (writing.keep_fields or writing.provenance):
            yield f"{source.name} has further columns. The mix holds only its ids."


def _hints(job: MixJob, frames: Sequence[Frame]) -> Iterator[str]:
    mixing = job.mixing
    if mixing.max_epochs > 1 and not (mixing.is_weighted or mixing.max_tokens):
        yield "--max-epochs is only a cap. To repeat documents, pass --max-tokens or --weight too."
    if job.writing.pack and not any(any(frame) for frame in frames):
        yield "no token tells the model where a document ends; tokenize the sources with --eos."
