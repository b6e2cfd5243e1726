"""The `mix` command: its options, and the job that they make."""

from typing import ClassVar

from msgspec.structs import replace

from tokenize_corpus.commands.mix.destination import MixDestination, disk_needed, lack_of_disk
from tokenize_corpus.commands.mix.job import (
    MixJob,
    Named,
    Sources,
    chosen_format,
    labelled,
    refuse_repeats,
    weights_by_label,
)
from tokenize_corpus.commands.mix.record import hints_for, record_of
from tokenize_corpus.commands.mix.results import MixResult, result_of
from tokenize_corpus.commands.mix.sources.boundaries import Frame
from tokenize_corpus.commands.mix.sources.source import open_source
from tokenize_corpus.commands.mix.work import MixWork
from tokenize_corpus.commands.output_arguments import output_options
from tokenize_corpus.options.base import Flag, Option, Plain, option, takes
from tokenize_corpus.options.checks import OneOf, path, path_or_url, switch, text
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.output import FormatOptions
from tokenize_corpus.options.tokenizer import IdLayout, TokenizerOptions
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.run.results import RunNotes
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.run.work import run_work
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath


class MixOptions(MixSettings, FormatOptions, RunOptions):
    heading: ClassVar[str] = "Tokenizer (by default the sources' own)"

    sources: Option[Sources, list[Named]] = option(
        lambda _, given: labelled(given), "SOURCE", kw_only=False
    )
    output: Option[StrPath, str] = option(path_or_url, "OUTPUT", kw_only=False)
    model: Option[StrPath | None, str | None] = option(
        path,
        "M",
        "The tokenizer of foreign files, or the new path of one that has moved.",
        default=None,
    )
    pattern: Plain[str | None] = option(
        text, "P", "The pattern of foreign files, if --model is a ranks file.", default=None
    )
    id_layout: Plain[IdLayout | None] = option(
        OneOf(IdLayout), help="The numbering of foreign files.", default=None
    )
    bos_token: Plain[str | None] = option(
        text, "T", "The BOS that --bos adds, or that foreign files have.", default=None
    )
    eos_token: Plain[str | None] = option(
        text, "T", "The EOS that --eos adds, or that foreign files have.", default=None
    )
    dry_run: Flag = option(
        switch,
        help="Show the plan and the disk needed, and write nothing.",
        default=False,
        heading="Other",
    )

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.pack_mode != "concat" and not self.pack:
            raise UsageError("--pack-mode is for packed rows. Pass --pack N, or leave it out.")
        if self.pack_mode == "best-fit" and self.pack_tail not in (None, "keep"):
            raise UsageError("--pack-mode best-fit pads every row. Leave out --pack-tail.")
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
    notes, named = RunNotes(), options.sources
    mixing = MixSettings.of(
        options,
        shuffle=not options.no_shuffle,
        no_shuffle=False,
        weights=weights_by_label(options.weights, named),
        overflow=options.overflow if options.max_length else None,
        pack_mode=options.pack_mode if options.pack else None,
    )
    opened = [open_source(source.name) for source in named]
    refuse_repeats(named, opened)
    if (flag := options.flag_for_foreign_files()) and all(source.manifest for source in opened):
        raise UsageError(f"{flag} describes foreign files, and no SOURCE is such. Leave it out.")
    tokenizer = TokenizerOptions.of(options, engine="library", bos=False, eos=False)
    chosen = chosen_format(options.format, options.output, opened[0].entry.format)
    writing = output_options(options, chosen, shard_size=None)
    job = MixJob(
        sources=opened,
        labels=[source.label for source in named],
        output=options.output,
        tokenizer=tokenizer if options.model else None,
        named_frame=Frame(options.bos_token, options.eos_token),
        mixing=mixing,
        writing=writing.replace(pack_tail=None) if mixing.pack_mode == "best-fit" else writing,
        run=RunOptions.of(options),
        is_dry_run=options.dry_run,
    )
    return _run(job, notes)


def _run(job: MixJob, notes: RunNotes) -> MixResult:
    destination, runner = MixDestination(job), Runner(job.run, notes)
    if not destination.placement.is_folder:
        job = replace(job, mixing=job.mixing.replace(shard_tokens=None))
    destination.protect({n: s for source in job.sources for n, s in source.statuses().items()})

    def load() -> MixWork:
        notes.hints = hints_for(job)
        return MixWork(job.sources, destination.staging, *record_of(job))

    if not job.is_dry_run:
        return result_of(*run_work(destination, runner, load), destination, notes)
    with runner:
        plan = (work := load()).plan_only(runner)
    if problem := lack_of_disk(destination.staging, *disk_needed(work.record, plan)):
        notes.warnings.append(problem)
    return result_of(work, {}, destination, notes)
