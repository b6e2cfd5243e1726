"""The `compare` command: its arguments, and the two tokenizers."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.compare.causes import Explainer
from tokenize_corpus.commands.compare.chunks import Comparer
from tokenize_corpus.commands.compare.findings import CompareResult
from tokenize_corpus.commands.compare.page import PAGE_START, page_of
from tokenize_corpus.commands.compare.run import CompareJob
from tokenize_corpus.commands.compare.vocabularies import PROBES, share_vocabulary
from tokenize_corpus.commands.input_arguments import (
    DEFAULT_MAX_RECORD_SIZE,
    InputArguments,
    chunk_size_for,
)
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.inputs.finding.inputs import FoundInputs, Inputs
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.readers.table import INPUT_FORMATS
from tokenize_corpus.options.settings import UTF8, Backend, IdLayout, OnError, Quoting, RecordKind
from tokenize_corpus.run.results import Progress
from tokenize_corpus.storage.small_files import check_page, write_small_files
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.tokenizer.options import DEFAULT_MODEL, EngineChoice, TokenizerOptions
from tokenize_corpus.util.errors import TokenizerError, UsageError
from tokenize_corpus.util.paths import StrPath


def compare(
    inputs: Inputs | None = None,
    *,
    model: StrPath = DEFAULT_MODEL,
    pattern: str | None = None,
    special_token: str | Iterable[str] = (),
    id_layout: IdLayout | None = None,
    against: StrPath | None = None,
    backend: Backend | None = None,
    against_backend: Backend | None = None,
    against_pattern: str | None = None,
    html: StrPath | None = None,
    overwrite: bool = False,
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
) -> CompareResult:
    """Compare raw SentencePiece with Hugging Face on `model`, or `model` with `against`.

    `inputs` is as for `encode`; without it, built-in probes are compared. Keywords mean what the
    options do.
    """
    arguments.check_options(
        backend=backend,
        against_backend=against_backend,
        id_layout=id_layout,
        engine=engine,
    )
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
    for name, path in {"--against": against, "--html": html}.items():
        if path is not None:
            arguments.checked_name(name, path)
    model, count = arguments.checked_name("--model", model), arguments.checked_workers(workers)
    tokens = arguments.checked_special_tokens(special_token)
    options = TokenizerOptions(
        model=model,
        backend=backend,
        pattern=pattern,
        special_tokens=tokens,
        id_layout=id_layout,
        engine=engine,
    )
    if against is not None:
        other = replace(
            options,
            model=os.fspath(against),
            backend=against_backend,
            pattern=against_pattern,
            id_layout=None,
        )
        sides = options, other
    elif backend or against_backend:
        raise UsageError("without --against, both backends are run. Leave out the choice of one.")
    elif against_pattern is not None:
        raise UsageError("--against-pattern is for --against. Pass that too, or leave it out.")
    else:
        raw = replace(options, backend="spm", special_tokens=(), id_layout="spm")
        sides = raw, replace(options, backend="hf")
    if inputs is None:
        found = FoundInputs(
            [Input("built-in probes", INPUT_FORMATS["strings"], strings=PROBES.values())]
        )
    else:
        found = given.find(inputs)
    size = chunk_size_for(found.inputs, chunk_size)
    plan = Plan(found.inputs, given.options_for(found.inputs), size)
    files = list(map(find_model, sides))
    sources = {s.name: s.status for s in found.inputs} | files[0].statuses() | files[1].statuses()
    if html is not None:
        check_page(Path(html), PAGE_START, overwrite=overwrite, sources=sources)
    comparer = _comparer(sides, files, has_two_models=against is not None)
    job = CompareJob(comparer, sides, plan, count, progress, shows_probes=inputs is None)
    tokenizer_warnings = [*comparer.left.library.warnings, *comparer.right.library.warnings]
    result = job.run([*dict.fromkeys(tokenizer_warnings), *found.warnings])
    if html is not None:
        write_small_files({Path(html): page_of(result)}, overwrite=True, sources=sources)
    return result


def _comparer(
    sides: tuple[TokenizerOptions, TokenizerOptions],
    files: list[ModelFiles],
    *,
    has_two_models: bool,
) -> Comparer:
    if not has_two_models and files[0].sentencepiece is None:
        raise TokenizerError(
            f"{sides[0].model} has no .model file for SentencePiece to run. "
            "Give one to --model, or name a second tokenizer with --against."
        )
    # Raw SentencePiece knows nothing of a tokenizer.json beside its model.
    left_files = files[0] if has_two_models else ModelFiles(sentencepiece=files[0].sentencepiece)
    left = load_tokenizer(left_files, sides[0])
    try:
        right = load_tokenizer(files[1], sides[1])
    except UsageError as error:
        if not has_two_models:
            raise
        # The message names the options of --model, but the fix is in those of --against.
        raise UsageError(re.sub(r"--(?=pattern\b|backend\b)", "--against-", str(error))) from error
    same = share_vocabulary(left.library, right.library)
    explainer = Explainer(left.library, right.library) if same else None
    cuts, advised = list(right.library.special_kinds()), None
    if same and not has_two_models:
        layout = right.library.id_layout or "spm"
        cutting = replace(sides[0], special_tokens=tuple(cuts), id_layout=layout)
        advised = load_tokenizer(files[0], cutting)
    return Comparer(left, right, explainer, advised, cuts, measures_fit=has_two_models)
