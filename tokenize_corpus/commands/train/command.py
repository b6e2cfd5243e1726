"""The `train` command: its arguments."""

from collections.abc import Callable, Iterable
from pathlib import Path

from tokenize_corpus.commands.input_arguments import read_options
from tokenize_corpus.commands.labels import LabelledInputs, labelled_inputs
from tokenize_corpus.commands.train import tracking
from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.results import TrainProgress, TrainResult
from tokenize_corpus.commands.train.run import TrainJob
from tokenize_corpus.commands.train.sampling import Balance
from tokenize_corpus.commands.train.trainer import Trainer
from tokenize_corpus.options.base import Option, Plain, option, takes
from tokenize_corpus.options.checks import comma_separated, path, text
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.run.options import OverwriteOption, WorkersOption
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath


class TrainOptions(Recipe, Balance, InputOptions, WorkersOption, OverwriteOption):
    inputs: Plain[LabelledInputs] = option(None, "INPUT", kw_only=False)
    outdir: Option[StrPath, str] = option(path, "OUTDIR", kw_only=False)
    algorithms: Option[str | Iterable[str], tuple[str, ...]] = option(
        comma_separated,
        "A[,A]",
        "unigram or bpe; for hf also wordpiece or wordlevel. Several get a subfolder each.",
        alias="algorithm",
    )
    wandb: Plain[str | None] = option(
        text,
        "PROJECT",
        "Log the result and its settings as an artifact.",
        default=None,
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
    progress: Plain[Callable[[TrainProgress], object] | None] = option(None, default=None)


@takes(TrainOptions)
def train(options: TrainOptions) -> TrainResult:
    """Train a tokenizer on `inputs` into the folder `outdir`. Keywords mean what the options do.

    `inputs` is as for `encode`, with each entry of a list a language; or it maps languages to such.
    """
    if not options.algorithms:
        raise UsageError("say what to train, with --algorithm.")
    if options.wandb is not None:
        tracking.check_wandb()
    elif options.wandb_alias:
        raise UsageError("--wandb-alias is used only by --wandb. Pass that too, or leave it out.")
    trainers = [_trainer_for(Recipe.of(options, algorithm=name)) for name in options.algorithms]
    found, labels, _ = labelled_inputs(options, options.inputs)
    return TrainJob(
        found=found,
        labels=labels,
        reading=read_options(options, found.inputs),
        balance=Balance.of(options),
        trainers=trainers,
        outdir=Path(options.outdir),
        overwrite=options.overwrite,
        workers=options.workers,
        wandb=options.wandb,
        wandb_aliases=options.wandb_alias,
        progress=options.progress,
    ).run()


def _trainer_for(recipe: Recipe) -> Trainer:
    recipe.refuse_misfits()
    if recipe.backend == "spm":
        from tokenize_corpus.commands.train.spm_trainer import SpmTrainer

        return SpmTrainer(recipe)
    from tokenize_corpus.commands.train.hf_trainer import HfTrainer

    return HfTrainer(recipe)
