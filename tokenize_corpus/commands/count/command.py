"""The `count` command: its arguments, and its tokenizers."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

from msgspec.structs import replace

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.count.results import CountResult
from tokenize_corpus.commands.count.run import run_count
from tokenize_corpus.commands.input_arguments import (
    DEFAULT_MAX_RECORD_SIZE,
    InputArguments,
    chunk_size_for,
)
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.inputs.finding.inputs import Inputs
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.options.settings import UTF8, Backend, OnError, Quoting, RecordKind
from tokenize_corpus.run.results import Progress
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.tokenizer.options import DEFAULT_MODEL, EngineChoice, TokenizerOptions
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath


def count(
    inputs: Inputs,
    *,
    model: StrPath | Sequence[StrPath] = DEFAULT_MODEL,
    backend: Backend | None = None,
    pattern: str | None = None,
    special_token: str | Iterable[str] = (),
    literal_specials: bool = False,
    bos: bool = False,
    eos: bool = False,
    bos_token: str | None = None,
    eos_token: str | None = None,
    skip_empty: bool = False,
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
    chunk_size: int | str | None = None,
    engine: EngineChoice = "auto",
    progress: Callable[[Progress], object] | None = None,
) -> CountResult:
    """Count the tokens that `encode` would write for `inputs`, under one `model` or a list of them.

    The inputs are read once, and nothing is written. Keywords mean what the options do.
    """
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
    shared = TokenizerOptions(
        backend=backend,
        special_tokens=arguments.checked_special_tokens(special_token),
        literal_specials=bool(literal_specials),
        bos=bos,
        eos=eos,
        bos_token=bos_token,
        eos_token=eos_token,
        skip_empty=bool(skip_empty),
        engine=engine,
    )
    arguments.check_options(shared)
    models = model if isinstance(model, list | tuple) else [cast(StrPath, model)]
    if not models:
        raise UsageError("no model was given. Name at least one.")
    each = [replace(shared, model=arguments.checked_name("--model", name)) for name in models]
    workers = arguments.checked_workers(workers)
    found = given.find(inputs)
    reading, size = given.options_for(found.inputs), chunk_size_for(found.inputs, chunk_size)
    if pattern is not None:
        each = _with_pattern(each, pattern)
    files = list(map(find_model, each))  # A wrong name is refused before any model is loaded.
    tokenizers = [(o.model, load_tokenizer(f, o)) for f, o in zip(files, each, strict=True)]
    warnings = [warning for _, loaded in tokenizers for warning in loaded.library.warnings]
    plan = Plan(found.inputs, reading, size)
    return run_count(tokenizers, plan, workers, [*warnings, *found.warnings], progress)


def _with_pattern(each: list[TokenizerOptions], pattern: str) -> list[TokenizerOptions]:
    """Give the pattern to the ranks files among several models, or else to all of them."""
    paths = [find_model(options).tiktoken for options in each] if each[1:] else [None]
    are_ranks = [bool(path and path.suffix != ".json") for path in paths]
    return [
        replace(options, pattern=pattern) if is_ranks or not any(are_ranks) else options
        for options, is_ranks in zip(each, are_ranks, strict=True)
    ]
