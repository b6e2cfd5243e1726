"""The `train` command: its arguments."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.input_arguments import DEFAULT_MAX_RECORD_SIZE, InputArguments
from tokenize_corpus.commands.train import tracking
from tokenize_corpus.commands.train.corpus import labelled_inputs
from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.results import TrainProgress, TrainResult
from tokenize_corpus.commands.train.run import TrainJob
from tokenize_corpus.commands.train.sampling import Balance
from tokenize_corpus.commands.train.trainer import Trainer
from tokenize_corpus.inputs.finding.inputs import Inputs
from tokenize_corpus.options.settings import UTF8, Backend, IdLayout, OnError, Quoting, RecordKind
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath
from tokenize_corpus.util.sizes import parse_size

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
    keep_whitespace: bool = False,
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
    template: str | None = None,
    delimiter: str | None = None,
    quoting: Quoting = "standard",
    columns: str | Sequence[str] | None = None,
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
    number = arguments.checked_number  # The kind of a lower limit says whether it must be whole.
    recipe_for = partial(
        Recipe,
        backend=backend,
        vocab_size=number("--vocab-size", vocab_size, 1, 10_000_000),
        special_tokens=arguments.checked_special_tokens(special_token),
        num_threads=number("--num-threads", num_threads, 1, 1024),
        id_layout=id_layout,
        byte_fallback=byte_fallback,
        character_coverage=number("--character-coverage", character_coverage, 0.98, 1),
        normalization_rule_name=normalization_rule_name,
        split_digits=split_digits,
        keep_whitespace=keep_whitespace,
        max_sentence_length=number(
            "--max-sentence-length", max_sentence_length, _SHORTEST_CUT, 65_535
        ),
        unicode_normalizer=unicode_normalizer,
        lowercase=lowercase,
        strip_accents=strip_accents,
        pre_tokenizer=arguments.comma_separated(pre_tokenizer),
        pad_token=pad_token,
        unk_token=unk_token,
        bos_token=bos_token,
        eos_token=eos_token,
        mask_token=mask_token,
        template_single=template_single,
        template_pair=template_pair,
        min_frequency=number("--min-frequency", min_frequency, 0, 1 << 32),
        limit_alphabet=number("--limit-alphabet", limit_alphabet, 1, 1 << 32),
        initial_alphabet=initial_alphabet,
        continuing_subword_prefix=continuing_subword_prefix,
        end_of_word_suffix=end_of_word_suffix,
    )
    arguments.check_options(**recipe_for.keywords)
    given = InputArguments(
        input_format=input_format,
        text_field=text_field,
        template=template,
        delimiter=delimiter,
        quoting=quoting,
        columns=columns,
        record=record,
        encoding=encoding,
        on_error=on_error,
        max_record_size=max_record_size,
    )
    outdir, count = arguments.checked_name("OUTDIR", outdir), arguments.checked_workers(workers)
    algorithms = arguments.comma_separated(algorithm)
    if not algorithms or backend is None:
        raise UsageError("say what to train, with --backend and --algorithm.")
    aliases = arguments.comma_separated(wandb_alias)
    if wandb is not None:
        tracking.check_wandb()
    elif aliases:
        raise UsageError("--wandb-alias is used only by --wandb. Pass that too, or leave it out.")
    trainers = [_trainer_for(recipe_for(algorithm=name)) for name in algorithms]
    longest = None if truncate is None else parse_size(truncate, "--truncate")
    balance = Balance(
        number("--alpha", alpha, 0.0, 10),
        number("--fraction", fraction, 1e-12, 1),
        number("--max-records", max_records, 1),
        parse_size(max_bytes, "--max-bytes"),
        number("--seed", seed, 0),
        number("--truncate", longest, _SHORTEST_CUT),
    )
    found, labels = labelled_inputs(inputs, given.find)
    return TrainJob(
        found=found,
        labels=labels,
        reading=given.options_for(found.inputs),
        balance=balance,
        trainers=trainers,
        outdir=Path(outdir),
        overwrite=overwrite,
        workers=count,
        wandb=wandb,
        wandb_aliases=aliases,
        progress=progress,
    ).run()


def _trainer_for(recipe: Recipe) -> Trainer:
    if recipe.backend == "spm":
        from tokenize_corpus.commands.train.spm_trainer import SpmTrainer

        return SpmTrainer(recipe)
    from tokenize_corpus.commands.train.hf_trainer import HfTrainer

    return HfTrainer(recipe)
