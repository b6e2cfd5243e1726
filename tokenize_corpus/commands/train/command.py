"""The `train` command: count, draw, train each algorithm, try it, and only then write."""

import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tokenize_corpus.commands.input_arguments import LabelledInputs, labelled_inputs, read_options
from tokenize_corpus.commands.train import tracking
from tokenize_corpus.commands.train.corpus import Corpus
from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.results import (
    Trained,
    TrainProgress,
    TrainResult,
    language_reports,
)
from tokenize_corpus.commands.train.sampling import Balance
from tokenize_corpus.commands.train.trainer import Trainer
from tokenize_corpus.inputs.readers.base import total_size
from tokenize_corpus.options.base import Option, Plain, option, optional, takes
from tokenize_corpus.options.checks import comma_separated, path, text
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.options import OverwriteOption, WorkersOption
from tokenize_corpus.storage import trained
from tokenize_corpus.storage.files import using_scratch
from tokenize_corpus.storage.manifest import serialize
from tokenize_corpus.tokenizer.loading import find_model, load_library
from tokenize_corpus.tokenizer.model_files import CHAT_TEMPLATE, TRAINING_REPORT
from tokenize_corpus.util.errors import UsageError, require_extra
from tokenize_corpus.util.paths import StrPath


def _template_in(flag: str, given: StrPath) -> str:
    """Return the text of the file, with the line ends that transformers would read."""
    try:
        template = Path(path(flag, given)).read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise UsageError(f"{flag} {given}: {cause}. Give a Jinja file.") from error
    if "messages" not in template:
        raise UsageError(f"{flag} {given} is no chat template, since it never uses `messages`.")
    from tokenize_corpus.chat.sandbox import SandboxedTemplate

    SandboxedTemplate(template, {})  # This refuses a template that is not valid.
    return template


class TrainOptions(Recipe, Balance, InputOptions, WorkersOption, OverwriteOption):
    inputs: Plain[LabelledInputs] = option(None, "INPUT", kw_only=False)
    outdir: Option[StrPath, str] = option(path, "OUTDIR", kw_only=False)
    algorithms: Option[str | Iterable[str], tuple[str, ...]] = option(
        comma_separated,
        "A[,A]",
        "unigram or bpe; for hf also wordpiece or wordlevel. Several get a subfolder each.",
        alias="algorithm",
    )
    chat_template: Option[StrPath | None, str | None] = optional(
        _template_in, "FILE", "A Jinja template to store with the tokenizer."
    )
    wandb: Plain[str | None] = optional(
        text,
        "PROJECT",
        "Log the result to Weights & Biases, as an artifact named after OUTDIR.",
        heading="Output",
    )
    wandb_alias: Option[str | Iterable[str], tuple[str, ...]] = option(
        comma_separated,
        "A",
        "An alias of that artifact.",
        default=(),
        repeatable=True,
        heading="Output",
    )
    progress: Plain[Callable[[TrainProgress], object] | None] = optional(None)

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if not self.algorithms:
            raise UsageError("say what to train, with --algorithm.")
        if self.wandb_alias and self.wandb is None:
            raise UsageError("--wandb-alias is used only by --wandb. Pass both, or neither.")


class _Outcome(NamedTuple):
    result: Trained
    # The content of training.json.
    report: dict[str, Any]
    files: dict[Path, bytes]


@takes(TrainOptions)
def train(options: TrainOptions) -> TrainResult:
    """Train a tokenizer on `inputs`, and save it in the folder `outdir`.

        train("corpus/", "tok/", backend="hf", algorithm="bpe", vocab_size=32000)

    Keywords mean what the options do. `inputs` is as for `encode`, and each entry of a list counts
    as one language. It may also map each language's label to its inputs.
    """
    if options.wandb is not None:
        require_extra("wandb", "--wandb")
    trainers = [_trainer_for(Recipe.of(options, algorithm=name)) for name in options.algorithms]
    return _Training(options, trainers).run()


def _trainer_for(recipe: Recipe) -> Trainer:
    recipe.refuse_misfits()
    # Each module imports its backend's library, which takes time.
    if recipe.backend == "spm":
        from tokenize_corpus.commands.train.spm_trainer import SpmTrainer

        return SpmTrainer(recipe)
    from tokenize_corpus.commands.train.hf_trainer import HfTrainer

    return HfTrainer(recipe)


class _Training:
    def __init__(self, options: TrainOptions, trainers: list[Trainer]) -> None:
        self._options, self._trainers = options, trainers
        self._found, labels, _ = labelled_inputs(options, options.inputs)
        inputs, longest = self._found.inputs, trainers[0].longest_sentence
        self._reading, self._total_bytes = read_options(options, inputs), total_size(inputs)
        self._corpus = Corpus(
            inputs, labels, self._reading, options, longest, options.workers, self._show_reading
        )

    def run(self) -> TrainResult:
        options, corpus = self._options, self._corpus
        sources = {source.name: source.status for source in self._found.inputs}
        folders = list(map(self._folder, self._trainers))
        for folder in folders:
            trained.check_folder(folder, sources, overwrite=options.overwrite)
        with closing(corpus):
            self._trainers[0].check_starts(corpus)
            corpus.count(with_characters=self._trainers[0].keeps_every_character)
            for trainer in self._trainers:
                trainer.read(corpus)
        outcomes = list(map(self._train, self._trainers))
        contents = {path: data for outcome in outcomes for path, data in outcome.files.items()}
        trained.save(folders, contents, sources, overwrite=options.overwrite)
        for result, report, _ in outcomes if options.wandb else []:
            name = "-".join(result.folder.resolve().parts[-1 - (len(outcomes) > 1) :])
            project = str(options.wandb)
            tracking.log_artifact(project, options.wandb_alias, name, result.files, report)
        warnings = self._found.warnings + corpus.tally.warnings()
        if corpus.capped_by:
            warnings.append(f"{corpus.capped_by} made the sample smaller. Raise it to use more.")
        warnings += (warning for trainer in self._trainers for warning in trainer.warnings)
        return TrainResult(
            tokenizers=tuple(outcome.result for outcome in outcomes),
            bad_records=corpus.tally.bad_records,
            first_bad_records=corpus.tally.bad_record_places(),
            warnings=tuple(dict.fromkeys(warnings)),
        )

    def _folder(self, trainer: Trainer) -> Path:
        outdir = Path(self._options.outdir)
        return outdir / trainer.recipe.algorithm if len(self._trainers) > 1 else outdir

    def _show(self, progress: TrainProgress) -> None:
        if self._options.progress:
            self._options.progress(progress)

    def _show_reading(self, stage: str, done: int) -> None:
        self._show(TrainProgress(stage=stage, input_bytes=done, total_bytes=self._total_bytes))

    def _train(self, trainer: Trainer) -> _Outcome:
        recipe, folder, corpus = trainer.recipe, self._folder(trainer), self._corpus
        start = TrainProgress(
            stage="training",
            algorithm=recipe.algorithm,
            sample_records=sum(own.records_used for own in corpus.languages.values()),
            sample_bytes=sum(own.bytes_used for own in corpus.languages.values()),
            memory_needed=trainer.memory_needed(),
        )
        self._show(start)
        started = time.monotonic()
        model, peak_memory = trainer.run(lambda status: self._show(replace(start, status=status)))
        seconds = time.monotonic() - started
        with using_scratch(), tempfile.TemporaryDirectory() as scratch:
            trainer.write_files(model, Path(scratch))
            loading = TokenizerOptions(model=scratch, backend=recipe.backend)
            library = load_library(find_model(loading), loading)
            library.finish_loading()
            files = {p.name: p.read_bytes() for p in sorted(Path(scratch).iterdir())}
        if self._options.chat_template:
            files[CHAT_TEMPLATE] = self._options.chat_template.encode()
        result = Trained(
            algorithm=recipe.algorithm,
            vocab_size=recipe.vocab_size,
            folder=folder,
            files=tuple(folder / name for name in (*files, TRAINING_REPORT)),
            engine="library" if trainer.engine_reason else "fast",
            engine_reason=trainer.engine_reason,
            seconds=seconds,
            peak_memory=peak_memory,
            languages=language_reports(library, list(corpus.languages.values()), corpus.trials),
        )
        report = self._report(trainer, result, start.memory_needed) | {"files": list(files)}
        files[TRAINING_REPORT] = serialize(report)
        return _Outcome(result, report, {folder / name: data for name, data in files.items()})

    def _report(self, trainer: Trainer, result: Trained, memory_needed: int) -> dict[str, Any]:
        corpus, reading = self._corpus, InputOptions.of(self._reading).recorded()
        inputs = zip(self._found.inputs, corpus.labels, corpus.tally.inputs, strict=True)
        return {
            "settings": trainer.settings() | Balance.of(self._options).values() | reading,
            "libraries": trainer.versions,
            "engine": result.engine,
            "engine_reason": result.engine_reason,
            "seconds": round(result.seconds, 3),
            "memory_estimate": memory_needed,
            "peak_memory": result.peak_memory,
            "capped_by": corpus.capped_by,
            "bad_records": corpus.tally.bad_records,
            "first_bad_records": msgspec.to_builtins(corpus.tally.first_bad_records()),
            "languages": {own.label: asdict(own) for own in result.languages},
            "inputs": [
                {"name": source.name, "language": label, "bytes": own.stored}
                for source, label, own in inputs
            ],
        }
