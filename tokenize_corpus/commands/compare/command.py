"""The `compare` command: its arguments, and the two tokenizers."""

import re
from pathlib import Path
from typing import ClassVar

from tokenize_corpus.commands.compare.alignment import share_vocabulary
from tokenize_corpus.commands.compare.causes import Explainer
from tokenize_corpus.commands.compare.chunks import Comparer
from tokenize_corpus.commands.compare.findings import CompareResult
from tokenize_corpus.commands.compare.report import PAGE_START, page_of
from tokenize_corpus.commands.compare.run import PROBES, CompareJob
from tokenize_corpus.commands.input_arguments import inputs_named, read_options
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.inputs.finding import FoundInputs, Inputs
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.readers.formats import INPUT_FORMATS
from tokenize_corpus.options.base import Option, Plain, option, optional, takes
from tokenize_corpus.options.checks import OneOf, path, text
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.tokenizer import Backend, BackendOptions, ModelOption, TokenizerOptions
from tokenize_corpus.run.options import ChunkOptions, OverwriteOption
from tokenize_corpus.storage.unstaged import check_page, write_small_files
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.util.errors import TokenizerError, UsageError
from tokenize_corpus.util.paths import StrPath


class CompareOptions(ModelOption, BackendOptions, InputOptions, ChunkOptions, OverwriteOption):
    heading: ClassVar[str] = "Tokenizer"

    inputs: Plain[Inputs | None] = option(None, "INPUT", default=None, kw_only=False)
    against: Option[StrPath | None, str | None] = optional(
        path, "M2", "Compare --model with this one, each as --format pieces shows it."
    )
    against_backend: Plain[Backend | None] = optional(
        OneOf(Backend), help="The --backend of --against."
    )
    against_pattern: Plain[str | None] = optional(text, "P", "The --pattern of --against.")
    html: Option[StrPath | None, str | None] = optional(
        path, "FILE", "Also write the report as one page.", heading="Output"
    )

    def sides(self) -> tuple[TokenizerOptions, TokenizerOptions]:
        first = TokenizerOptions.of(self)
        if self.against is not None:
            return first, first.replace(
                model=self.against,
                backend=self.against_backend,
                pattern=self.against_pattern,
                id_layout=None,
            )
        if self.backend or self.against_backend:
            raise UsageError(
                "without --against, both backends are run. Leave out the choice of one."
            )
        if self.against_pattern is not None:
            raise UsageError("--against-pattern is for --against. Pass that too, or leave it out.")
        raw = first.replace(backend="spm", special_tokens=(), id_layout="spm")
        return raw, first.replace(backend="hf")


@takes(CompareOptions)
def compare(options: CompareOptions) -> CompareResult:
    """Compare raw SentencePiece with Hugging Face on `model`, or `model` with `against`.

    `inputs` is as for `encode`; without it, built-in probes are compared. Keywords mean what the
    options do.
    """
    options = options.replace(is_raw=True)
    sides, inputs, html = options.sides(), options.inputs, options.html
    if inputs is None:
        found = FoundInputs(
            [Input("built-in probes", INPUT_FORMATS["strings"], stream=PROBES.values())]
        )
    else:
        found = inputs_named(options, inputs)
    reading = read_options(options, found.inputs)
    plan = Plan(found.inputs, reading, options.chunk_size_for(found.inputs))
    files = list(map(find_model, sides))
    sources = {s.name: s.status for s in found.inputs} | files[0].statuses() | files[1].statuses()
    if html is not None:
        check_page(Path(html), re.escape(PAGE_START), overwrite=options.overwrite, sources=sources)
    comparer = _comparer(sides, files, has_two_models=options.against is not None)
    job = CompareJob(comparer, sides, plan, shows_probes=inputs is None)
    result = job.run(options.workers, options.progress, found.warnings)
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
        cutting = sides[0].replace(special_tokens=tuple(cuts), id_layout=layout)
        advised = load_tokenizer(files[0], cutting)
    return Comparer(left, right, explainer, advised, cuts, measures_fit=has_two_models)
