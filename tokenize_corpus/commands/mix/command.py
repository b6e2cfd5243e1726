"""The `mix` command: its options, and the job that they make."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from tokenize_corpus.commands.mix.destination import MixDestination, disk_needed, lack_of_disk
from tokenize_corpus.commands.mix.earlier import (
    Stage,
    history_of,
    inherited,
    open_stages,
    refuse_untraceable,
)
from tokenize_corpus.commands.mix.job import (
    MixJob,
    Named,
    Sources,
    chat_options,
    chosen_format,
    labelled,
    names_in,
    refuse_repeats,
    weights_by_label,
)
from tokenize_corpus.commands.mix.record import hints_for, record_of
from tokenize_corpus.commands.mix.results import MixResult, result_of
from tokenize_corpus.commands.mix.same_text import Texts, refuse_hidden_copies
from tokenize_corpus.commands.mix.sources.boundaries import Frame
from tokenize_corpus.commands.mix.sources.raw_texts import texts_of
from tokenize_corpus.commands.mix.sources.source import Source, open_source, reopen_source
from tokenize_corpus.commands.mix.work import MixWork, Opened
from tokenize_corpus.commands.output_arguments import output_options, writes_mask
from tokenize_corpus.options.base import Option, Plain, Switch, option, optional, switch, takes
from tokenize_corpus.options.checks import OneOf, path, path_or_url, text
from tokenize_corpus.options.mix import CURATION, DEFAULT_SIMILARITY, MixSettings
from tokenize_corpus.options.output import FormatOptions
from tokenize_corpus.options.tokenizer import IdLayout, TokenizerOptions
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.run.results import RunNotes
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.run.work import run_work
from tokenize_corpus.storage.unstaged import check_page
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath

# Only a file that starts like this is taken for an earlier list of --removed.
_REMOVED_LINE = r'\{"source": ".*", "input": ".*", "record": \d+, "reason": "\w+", "matched": \{'


class MixOptions(MixSettings, FormatOptions, RunOptions):
    heading: ClassVar[str] = "Tokenizer (by default the sources' own)"

    sources: Option[Sources, list[Named]] = option(
        lambda _, given: labelled(given), "SOURCE", kw_only=False
    )
    output: Option[StrPath, str] = option(path_or_url, "OUTPUT", kw_only=False)
    model: Option[StrPath | None, str | None] = optional(
        path, "M", "The tokenizer of foreign files, or the new path of one that has moved."
    )
    pattern: Plain[str | None] = optional(
        text, "P", "The pattern of foreign files, if --model is a ranks file."
    )
    id_layout: Plain[IdLayout | None] = optional(
        OneOf(IdLayout), help="The numbering of foreign files."
    )
    bos_token: Plain[str | None] = optional(
        text, "T", "The BOS that --bos adds, or that foreign files have."
    )
    eos_token: Plain[str | None] = optional(
        text, "T", "The EOS that --eos adds, or that foreign files have."
    )
    exclude: Option[StrPath | Sequence[StrPath], list[str]] = option(
        lambda _, given: names_in(given),
        "SOURCE",
        "Remove the documents that hold an item of this benchmark: a tokenized output with one "
        "item in each record.",
        default=(),
        repeatable=True,
        heading=CURATION,
    )
    after: Option[StrPath | None, str | None] = optional(
        path_or_url,
        "RUN",
        "Carry on from this earlier mix: keep its splits, length rules, --dedup and --exclude, "
        "and take the least used documents first.",
        heading=CURATION,
    )
    removed: Option[StrPath | None, str | None] = optional(
        path,
        "FILE",
        "List each removed document in this JSON Lines file, with why it went and what it matched.",
        heading=CURATION,
    )
    dry_run: Switch = switch(
        "Show the plan and the disk needed, and write nothing.", heading="Other"
    )

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.pack_mode != "concat" and not self.pack:
            raise UsageError("--pack-mode is for packed rows. Pass --pack N, or leave it out.")
        if self.model is None and (flag := self.flag_for_foreign_files()):
            adding = f", or {flag.removesuffix('-token')} to add it" * flag.endswith("-token")
            raise UsageError(
                f"{flag} says what foreign files were made with. Pass --model too{adding}."
            )

    def flag_for_foreign_files(self) -> str | None:
        """Return a flag that was given, and that can only describe foreign files."""
        given = {
            "--pattern": self.pattern,
            "--id-layout": self.id_layout,
            "--bos-token": self.bos_token and not self.bos,
            "--eos-token": self.eos_token and not self.eos,
        }
        return next((flag for flag, value in given.items() if value), None)


@takes(MixOptions)
def mix(options: MixOptions) -> MixResult:
    """Shuffle, weight, split and pack tokenized `sources` into the training set `output`.

    Keywords mean what the options do. `sources` may map labels to sources, and `weight` and `split`
    may be mappings too. Raises a `TokenizeCorpusError` on failure.

        mix({"web": "tok/web", "code": "tok/code"}, "run1",
            weight={"web": 0.8, "code": 0.2}, max_tokens="10B", split={"valid": 0.001})
    """
    notes, job = RunNotes(), _job_of(options)
    destination = MixDestination(job)
    if not destination.placement.is_folder:
        job = replace(job, mixing=job.mixing.replace(shard_tokens=None))
    read = [*job.sources, *job.benchmarks, *job.history.dropped]
    statuses = {name: status for each in read for name, status in each.statuses().items()}
    statuses |= {n: status for each in job.history.stages for n, status in each.statuses().items()}
    destination.protect(statuses)
    removed_list = Path(options.removed) if options.removed else None
    if removed_list:
        check_page(removed_list, _REMOVED_LINE, overwrite=options.overwrite, sources=statuses)

    def load() -> MixWork:
        notes.hints = hints_for(job)
        opened = Opened(job.sources, job.benchmarks, job.history)
        return MixWork(destination.staging, *record_of(job), opened, removed_list)

    if options.dry_run:
        (work := load()).plan_only(job.run, notes)
        if problem := lack_of_disk(destination.staging, *disk_needed(work.record, work.plan)):
            notes.warnings.append(problem)
        return result_of(work, {}, destination, notes)
    work, manifests = run_work(destination, Runner(job.run, notes), load)
    if removed_list and not work.plan and not options.task:  # The mix was there already.
        work.plan_only(job.run, RunNotes())
    return result_of(work, manifests, destination, notes)


def _job_of(options: MixOptions) -> MixJob:
    named = options.sources
    weights = weights_by_label(options.weights, named)
    sources = [open_source(each.name)._replace(label=each.label) for each in named]
    sources = [source._replace(made_from=texts_of(source)) for source in sources]
    refuse_repeats(named, sources)
    if (flag := options.flag_for_foreign_files()) and all(source.manifest for source in sources):
        raise UsageError(f"{flag} describes foreign files, and no SOURCE is such. Leave it out.")
    stages = open_stages(options.after) if options.after else []
    benchmarks = _benchmarks(options.exclude, stages)
    mixing = MixSettings.of(
        options,
        shuffle=not options.no_shuffle,
        no_shuffle=False,
        weights=weights,
        pack_mode=options.pack_mode if options.pack else None,
        exclude_checksums=tuple(benchmark.entry.fingerprint for benchmark in benchmarks),
    )
    if stages:
        mixing = inherited(mixing, stages[-1])
        refuse_untraceable(stages, sources, options.output, dedup=bool(mixing.dedup))
    if mixing.splits or mixing.dedup:
        texts = [Texts(source.name, source.made_from) for source in sources]
        refuse_hidden_copies(texts, holds_out=bool(mixing.splits))
    chat = chat_options(sources, mixing)
    mixing = _with_defaults(mixing, options, has_conversations=chat.chat)
    chosen = chosen_format(options.format, options.output, sources[0].entry.format)
    has_mask = chat.chat and writes_mask(chosen, trains_on_all=chat.train_on == "all")
    writing = output_options(options, chosen, shard_size=None, has_mask=has_mask)
    tokenizer = TokenizerOptions.of(
        options, engine="library", bos=False, eos=False, train_on="assistant"
    )
    return MixJob(
        sources=sources,
        output=options.output,
        benchmarks=benchmarks,
        history=history_of(stages, sources, mixing),
        tokenizer=tokenizer if options.model else None,
        named_frame=Frame(options.bos_token, options.eos_token),
        mixing=mixing,
        writing=writing.replace(pack_tail=None) if mixing.pack_mode == "best-fit" else writing,
        chat=chat,
        run=RunOptions.of(options),
    )


def _benchmarks(names: Sequence[str], stages: Sequence[Stage]) -> list[Source]:
    """Open those of the stage before, and then the new ones. Each counts once."""
    given = {source.entry.fingerprint: source for source in map(open_source, names)}
    advice = "--exclude carries over to later stages. Restore it, or give its new place there."
    before = {
        entry.fingerprint: given.get(entry.fingerprint) or reopen_source(entry, advice)
        for entry in (stages[-1].mix.benchmarks if stages else ())
    }
    return list((before | given).values())


def _with_defaults(
    mixing: MixSettings, options: MixOptions, *, has_conversations: bool
) -> MixSettings:
    """Fill in and check what depends on the sources, or on settings that --after has brought."""
    if has_conversations and options.pack:
        if options.was_passed("pack_mode") and options.pack_mode != "best-fit":
            raise UsageError("--pack-mode concat would cut conversations. Leave it out.")
        mixing = mixing.replace(pack_mode="best-fit")
    if mixing.pack_mode == "best-fit" and options.pack_tail not in (None, "keep"):
        raise UsageError("best-fit packing has no last row to treat apart. Leave out --pack-tail.")
    has_limit = mixing.max_length or (has_conversations and options.pack)
    if options.overflow != "split" and not has_limit:
        raise UsageError("--overflow is for long documents. Pass --max-length N, or leave it out.")
    if mixing.similarity and mixing.dedup != "near":
        raise UsageError("--similarity is for near copies. Pass --dedup near, or leave it out.")
    if options.removed and not mixing.removes_documents:
        raise UsageError("--removed lists what --dedup and --exclude remove. Pass one of them too.")
    return mixing.replace(
        overflow=mixing.overflow if has_limit else None,
        similarity=(mixing.similarity or DEFAULT_SIMILARITY) if mixing.dedup == "near" else None,
    )
