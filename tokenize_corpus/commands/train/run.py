"""One run of `train`: count, draw, train each algorithm, try it, and only then write."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from tokenize_corpus.commands.train import tracking
from tokenize_corpus.commands.train.corpus import Corpus, Language
from tokenize_corpus.commands.train.results import (
    LanguageReport,
    Trained,
    TrainProgress,
    TrainResult,
)
from tokenize_corpus.commands.train.sampling import Balance, Sample
from tokenize_corpus.commands.train.trainer import Trainer
from tokenize_corpus.inputs.finding import FoundInputs
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import total_size
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.executors.pools import run_isolated
from tokenize_corpus.run.pipeline import bad_records
from tokenize_corpus.storage import trained
from tokenize_corpus.storage.files import refuse_to_destroy, using_scratch, writing
from tokenize_corpus.storage.manifest import serialize
from tokenize_corpus.storage.small_files import write_small_files
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.loading import find_model, load_library
from tokenize_corpus.util.efficiency import Efficiency

_LOADED_FIRST = ("tokenizer.json", "tokenizer_config.json")


@dataclass
class TrainJob:
    found: FoundInputs
    labels: list[str]
    reading: ReadOptions
    balance: Balance
    trainers: Sequence[Trainer]
    outdir: Path
    overwrite: bool
    workers: int
    wandb: str | None
    wandb_aliases: Sequence[str]
    progress: Callable[[TrainProgress], object] | None
    _warnings: list[str] = field(default_factory=list)

    def run(self) -> TrainResult:
        inputs = self.found.inputs
        sources = {source.name: source.status for source in inputs}
        for folder in map(self._folder, self.trainers):
            trained.check_folder(folder, overwrite=self.overwrite)
            refuse_to_destroy(str(folder), trained.trained_paths(folder), sources)
        corpus = Corpus(
            inputs, self.labels, self.reading, self.balance, self.trainers[0], self.workers
        )
        with closing(corpus):
            corpus.count(partial(self._report_reading, "counting"))
            sample = corpus.draw(partial(self._report_reading, "sampling"))
        for trainer, language in product(self.trainers, corpus.languages.values()):
            trainer.check_text(language.label, language.trial)
        self._warnings += self.found.warnings + bad_records.input_warnings(corpus.tally)
        if corpus.capped_by:
            self._warnings.append(
                f"{corpus.capped_by} made the sample smaller. Raise it to use more."
            )
        outcomes = [self._train(trainer, corpus, sample) for trainer in self.trainers]
        contents = {path: data for _, _, files in outcomes for path, data in files.items()}
        earlier = {p for result, _, _ in outcomes for p in trained.earlier_files(result.folder)}
        # Where none is written, another tokenizer's file would be loaded in place of this one.
        earlier |= {result.folder / name for result, _, _ in outcomes for name in _LOADED_FIRST}
        write_small_files(contents, overwrite=self.overwrite, sources=sources)
        with writing(self.outdir):  # The model of another backend would be taken for this one's.
            for path in earlier - contents.keys():
                path.unlink(missing_ok=True)
        for result, report, _ in outcomes if self.wandb else []:
            name = "-".join(result.folder.resolve().parts[-1 - (len(outcomes) > 1) :])
            tracking.log_artifact(str(self.wandb), self.wandb_aliases, name, result.files, report)
        return TrainResult(
            tokenizers=tuple(result for result, _, _ in outcomes),
            bad_records=corpus.tally.bad_records,
            first_bad_records=bad_records.bad_record_places(corpus.tally),
            warnings=tuple(dict.fromkeys(self._warnings)),
        )

    def _folder(self, trainer: Trainer) -> Path:
        return self.outdir / trainer.recipe.algorithm if len(self.trainers) > 1 else self.outdir

    def _report_reading(self, stage: str, done: int) -> None:
        if self.progress:
            total = total_size(self.found.inputs)
            self.progress(TrainProgress(stage=stage, input_bytes=done, total_bytes=total))

    def _train(
        self, trainer: Trainer, corpus: Corpus, sample: Sample
    ) -> tuple[Trained, dict[str, Any], dict[Path, bytes]]:
        recipe, folder, status = trainer.recipe, self._folder(trainer), ""
        memory_needed = trainer.memory_needed(sample)

        def hear(lines: list[str]) -> None:
            nonlocal status
            status = next(filter(None, map(trainer.status_of, reversed(lines))), status)
            if self.progress:
                self.progress(
                    TrainProgress(
                        stage="training",
                        algorithm=recipe.algorithm,
                        status=status,
                        sample_records=len(sample),
                        sample_bytes=sample.size,
                        memory_needed=memory_needed,
                    )
                )

        hear([])
        started = time.monotonic()
        with trainer.ready_to_fork():
            model, peak_memory = run_isolated(partial(trainer.train, sample), hear)
        seconds = time.monotonic() - started
        with using_scratch(), tempfile.TemporaryDirectory() as scratch:
            trainer.write_files(model, Path(scratch))
            options = TokenizerOptions(model=scratch, backend=recipe.backend)
            library = load_library(find_model(options), options)
            library.finish_loading()
            files = {folder / p.name: p.read_bytes() for p in sorted(Path(scratch).iterdir())}
        languages = self._try_out(library, list(corpus.languages.values()))
        report = {
            "settings": trainer.settings()
            | self.balance.values()
            | InputOptions.of(self.reading).recorded(),
            "libraries": trainer.versions(),
            "seconds": round(seconds, 3),
            "memory_estimate": memory_needed,
            "peak_memory": peak_memory,
            "capped_by": corpus.capped_by,
            "bad_records": corpus.tally.bad_records,
            "first_bad_records": msgspec.to_builtins(bad_records.first_bad_records(corpus.tally)),
            "languages": {own.label: asdict(own) for own in languages},
            "inputs": [
                {"name": source.name, "language": label, "bytes": own.stored}
                for source, label, own in zip(
                    self.found.inputs, self.labels, corpus.tally.inputs, strict=True
                )
            ],
            "files": [path.name for path in files],
        }
        files[folder / trained.REPORT_NAME] = serialize(report)
        self._warnings += trainer.warnings
        result = Trained(
            algorithm=recipe.algorithm,
            vocab_size=recipe.vocab_size,
            folder=folder,
            files=tuple(files),
            seconds=seconds,
            peak_memory=peak_memory,
            languages=languages,
        )
        return result, report, files

    def _try_out(self, library: Library, languages: list[Language]) -> tuple[LanguageReport, ...]:
        found = sum(own.records_found for own in languages)
        used = sum(own.records_used for own in languages)
        reports = []
        for own in languages:
            rows = library.encode([record.decode() for record in own.trial])
            pairs = [pair for row in rows for pair in zip(*row, strict=True)]
            unknown = [piece for number, piece in pairs if number == library.unknown_id]
            words = sum(len(record.split()) for record in own.trial)
            fit = Efficiency(words, sum(map(len, own.trial)), len(pairs), len(unknown))
            counts = {name: value for name, value in vars(own).items() if name != "trial"}
            shares = {
                "share_before": own.records_found / found,
                "share_after": own.records_used / used,
            }
            reports.append(LanguageReport(**{**counts, **shares, **fit.rates()}))
        return tuple(reports)
