"""The `train` command: its arguments."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from tokenize_corpus.api import arguments
from tokenize_corpus.api.input_arguments import DEFAULT_MAX_RECORD_SIZE, read_options
from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import StrPath
from tokenize_corpus.core.settings import UTF8, Backend, IdLayout, OnError, RecordKind
from tokenize_corpus.core.sizes import parse_size
from tokenize_corpus.executors.cpus import usable_cpus
from tokenize_corpus.job.results import TrainProgress, TrainResult
from tokenize_corpus.sources.finding.inputs import Inputs
from tokenize_corpus.training import tracking
from tokenize_corpus.training.corpus import labelled_inputs
from tokenize_corpus.training.recipe import Recipe
from tokenize_corpus.training.run import TrainJob
from tokenize_corpus.training.sampling import Balance
from tokenize_corpus.training.trainer import Trainer

DEFAULT_MAX_RECORDS = 10_000_000
DEFAULT_MAX_BYTES = "1GB"

_SHORTEST_CUT = 10


def train(
    inputs: Inputs | Mapping[str, Inputs],
    outdir: StrPath,
    *,
    backend: Backend,
    algorithm: str | Iterable[str],
    vocab_size: int,
    special_token: str | Iterable[str] = (),
    num_threads: int | None = None,
    alpha: float = 1.0,
    fraction: float = 1.0,
    max_records: int = DEFAULT_MAX_RECORDS,
    max_bytes: int | str = DEFAULT_MAX_BYTES,
    truncate: int | str | None = None,
    seed: int = 0,
    id_layout: IdLayout | None = None,
    byte_fallback: bool = False,
    character_coverage: float | None = None,
    normalization_rule_name: str | None = None,
    split_digits: bool = False,
    max_sentence_length: int | None = None,
    unicode_normalizer: str | None = None,
    lowercase: bool = False,
    strip_accents: bool = False,
    pre_tokenizer: str | Iterable[str] = (),
    pad_token: str | None = None,
    unk_token: str | None = None,
    bos_token: str | None = None,
    eos_token: str | None = None,
    mask_token: str | None = None,
    template_single: str | None = None,
    template_pair: str | None = None,
    min_frequency: int | None = None,
    limit_alphabet: int | None = None,
    initial_alphabet: str | None = None,
    continuing_subword_prefix: str | None = None,
    end_of_word_suffix: str | None = None,
    input_format: str | None = None,
    text_field: str | None = None,
    record: RecordKind = "line",
    encoding: str = UTF8,
    on_error: OnError = "stop",
    max_record_size: int | str = DEFAULT_MAX_RECORD_SIZE,
    workers: int | None = None,
    wandb: str | None = None,
    wandb_alias: str | Iterable[str] = (),
    overwrite: bool = False,
    progress: Callable[[TrainProgress], object] | None = None,
) -> TrainResult:
    """Train a tokenizer on `inputs` into the folder `outdir`. Keywords mean what the options do.

    `inputs` is as for `encode`, with each entry of a list a language; or it maps languages to such.
    """
    given = dict(locals())
    splitters = arguments.comma_separated(pre_tokenizer)
    arguments.check_options(given | {"pre_tokenizer": splitters})
    arguments.check_names({"OUTDIR": outdir})
    _check_numbers(given)
    algorithms = arguments.comma_separated(algorithm)
    if not algorithms or backend is None:
        raise UsageError("say what to train, with --backend and --algorithm.")
    aliases = arguments.comma_separated(wandb_alias)
    if wandb is not None:
        tracking.check_wandb()
    elif aliases:
        raise UsageError("--wandb-alias is used only by --wandb. Pass that too, or leave it out.")
    given |= {
        "special_tokens": arguments.checked_special_tokens(special_token),
        "pre_tokenizer": splitters,
    }
    shared = {name: given[name] for name in Recipe.__dataclass_fields__ if name != "algorithm"}
    trainers = [_trainer_for(Recipe(algorithm=name, **shared)) for name in algorithms]
    longest = None if truncate is None else parse_size(truncate, "--truncate")
    arguments.check_number("--truncate", longest, _SHORTEST_CUT)
    balance = Balance(
        alpha, fraction, max_records, parse_size(max_bytes, "--max-bytes"), seed, longest
    )
    found, labels = labelled_inputs(inputs, input_format)
    return TrainJob(
        found=found,
        labels=labels,
        reading=read_options(found.inputs, given),
        balance=balance,
        trainers=trainers,
        outdir=Path(outdir),
        overwrite=overwrite,
        workers=workers or usable_cpus(),
        wandb=wandb,
        wandb_aliases=aliases,
        progress=progress,
    ).run()


def _check_numbers(given: Mapping[str, object]) -> None:
    # The kind of the lower limit says whether a fraction is allowed.
    limits: dict[str, tuple[float, float | None]] = {
        "vocab_size": (1, 10_000_000),
        "num_threads": (1, 1024),
        "alpha": (0.0, 10),
        "fraction": (1e-12, 1),
        "max_records": (1, None),
        "seed": (0, None),
        "character_coverage": (0.98, 1),
        "max_sentence_length": (_SHORTEST_CUT, 65_535),
        "min_frequency": (0, 1 << 32),
        "limit_alphabet": (1, 1 << 32),
    }
    for name, (least, most) in limits.items():
        arguments.check_number(arguments.option_of(name), given[name], least, most)


def _trainer_for(recipe: Recipe) -> Trainer:
    if recipe.backend == "spm":
        from tokenize_corpus.training.spm_trainer import SpmTrainer

        return SpmTrainer(recipe)
    from tokenize_corpus.training.hf_trainer import HfTrainer

    return HfTrainer(recipe)
