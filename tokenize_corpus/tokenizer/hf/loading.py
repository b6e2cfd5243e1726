"""Builds a `tokenizers.Tokenizer` from whichever files a model has."""

import json
import os
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from tokenizers import AddedToken, Tokenizer, models

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.config_tokens import checksum, trained_tokens
from tokenize_corpus.tokenizer.hf import spec as hf_spec
from tokenize_corpus.tokenizer.hf.bare_vocabulary import gpt2_spec
from tokenize_corpus.tokenizer.hf.disagreements import disagreements
from tokenize_corpus.tokenizer.hf.spec import KIND, Spec
from tokenize_corpus.tokenizer.library import Boundary, Preview, hidden_names, is_library_failure
from tokenize_corpus.tokenizer.model_files import ModelFiles, read_model_file, unloadable
from tokenize_corpus.tokenizer.tiktoken.families import END_OF_TEXT
from tokenize_corpus.util.errors import TokenizeCorpusError, TokenizerError

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.spm.model import SpmModel


@dataclass(frozen=True)
class Loaded:
    tokenizer: Tokenizer
    sha256: str
    hidden_names: dict[str, str] = field(default_factory=dict)
    # The tokens for BOS, EOS and padding, if the model's files name them.
    boundary_tokens: dict[str, str | None] = field(default_factory=dict)
    user_defined_symbols: list[str] = field(default_factory=list)
    converted_from_spm: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def load_tokenizer(files: ModelFiles, options: TokenizerOptions, preview: Preview | None) -> Loaded:
    if files.tokenizer_json:
        return _from_json(files.tokenizer_json, files, options, preview)
    if not files.complete:
        raise TokenizerError(
            f"the tokenizer.json of {options.model} is not downloaded, and the Hub is out of "
            "reach. Run once with a network, or give a folder to --model."
        )
    if files.folder and (files.config("tokenizer_config.json") or files.config("config.json")):
        return _through_transformers(files.folder, files.sentencepiece, options)
    if files.sentencepiece:
        return _from_spm(files.sentencepiece, options)
    assert files.folder
    return _from_bare_vocabulary(files.folder, files, options)


def _from_json(
    path: Path, files: ModelFiles, options: TokenizerOptions, preview: Preview | None
) -> Loaded:
    content = read_model_file(path)
    spec = hf_spec.read_spec(path, content)
    kept = trained_tokens(files)
    if options.recorded_sha256 and options.recorded_sha256 == checksum(content):
        files = ModelFiles(path)
    with _library_errors(path):
        tokens = hf_spec.add_config_tokens(spec, files)
        is_renumbered = _renumber(spec, options)
        hidden = _hide_controls(spec, options, kept)
        is_edited = tokens or is_renumbered or hidden
        edited = hf_spec.spec_bytes(spec) if is_edited else content.removeprefix(BOM_UTF8)
        del spec
        if preview:
            preview(edited)
        tokenizer = Tokenizer.from_buffer(edited)
        warnings = tuple(disagreements(files, tokenizer))
    return Loaded(tokenizer, checksum(content, tokens), hidden, warnings=warnings)


def _from_bare_vocabulary(folder: Path, files: ModelFiles, options: TokenizerOptions) -> Loaded:
    spec = gpt2_spec(folder, options.model)
    vocabulary = spec["model"]["vocab"]
    # RoBERTa's vocabulary has GPT-2's token too, but ends a text with </s>.
    ends = END_OF_TEXT if "</s>" not in vocabulary else None
    with _library_errors(folder):
        hf_spec.add_config_tokens(spec, files)
        sha256 = checksum(hf_spec.spec_text(spec).encode())
        _renumber(spec, options)
        hidden = _hide_controls(spec, options)
        return Loaded(_build(spec), sha256, hidden, {"bos": ends, "eos": ends})


def _from_spm(path: Path, options: TokenizerOptions) -> Loaded:
    from tokenize_corpus.tokenizer.hf.conversion import convert
    from tokenize_corpus.tokenizer.spm.model import USER_DEFINED, load_spm_model

    model = load_spm_model(path)
    spec = convert(model, options.id_layout or "xlmr")
    with _library_errors(path):
        hidden = _hide_controls(spec, options, model.pieces_of(USER_DEFINED))
        tokenizer = _build(spec)
    return Loaded(
        tokenizer,
        checksum(model.content),
        hidden,
        {end: getattr(model.trainer, f"{end}_piece") for end in get_args(Boundary)},
        model.pieces_of(USER_DEFINED),
        converted_from_spm=True,
    )


def _through_transformers(folder: Path, spm_path: Path | None, options: TokenizerOptions) -> Loaded:
    """Have transformers build the tokenizer: only the class named in the config knows its steps."""
    from tokenize_corpus.tokenizer.spm.model import USER_DEFINED, load_spm_model

    spm_model = load_spm_model(spm_path) if spm_path else None
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    import transformers

    with _library_errors(folder):
        wrapper = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if not hasattr(wrapper, "backend_tokenizer"):
            raise unloadable(folder, KIND, f"{type(wrapper).__name__} is not a fast tokenizer")
        boundary_tokens = {end: getattr(wrapper, f"{end}_token") for end in get_args(Boundary)}
        text = wrapper.backend_tokenizer.to_str()
        del wrapper
        spec = json.loads(text)
        _check_transformers_result(folder, spec, spm_model)
        _renumber(spec, options)
        hidden = _hide_controls(
            spec, options, spm_model.pieces_of(USER_DEFINED) if spm_model else ()
        )
        tokenizer = _build(spec)
    return Loaded(
        tokenizer,
        checksum(text.encode()),
        hidden,
        boundary_tokens,
        versions={"transformers": transformers.__version__},
        warnings=tuple(_version_doubts(transformers.__version__, folder, spm_model)),
    )


def _version_doubts(version: str, folder: Path, spm_model: "SpmModel | None") -> Iterator[str]:
    """Yield a warning if this release of transformers may give other ids than today's."""
    from tokenize_corpus.tokenizer.spm.model import USER_DEFINED

    release = tuple(map(int, version.split(".")[:2]))
    if release < (5, 3):
        how = "builds some kinds differently, among them Llama's and RoBERTa's"
    elif release < (5, 25) and spm_model and spm_model.pieces_of(USER_DEFINED):
        how = "cuts the text at its user-defined symbols"
    else:
        return
    yield (
        f"{folder} has no tokenizer.json, so transformers built its tokenizer, and version "
        f"{version} {how}. The ids are that version's. For today's, install transformers>=5.25."
    )


def _check_transformers_result(folder: Path, spec: Spec, spm_model: "SpmModel | None") -> None:
    """Refuse a missing vocabulary, or a model of the wrong kind, which transformers lets pass."""
    tokens = hf_spec.tokens_by_id(spec)
    if len(set(tokens).difference(token["content"] for token in spec["added_tokens"])) <= 1:
        raise unloadable(folder, KIND, "its vocabulary file is missing")
    if spm_model and (
        spec["model"]["type"].lower() != spm_model.algorithm
        or spec["model"].get("byte_fallback", False) != spm_model.trainer.byte_fallback
        or not set(tokens).issuperset(spm_model.ordinary_pieces())
        or len(set(tokens)) < len(tokens)
    ):
        raise TokenizerError(
            f"the tokenizer class that {folder} names would misread {spm_model.path.name}. "
            f"Pass --model {spm_model.path}."
        )


def _renumber(spec: Spec, options: TokenizerOptions) -> bool:
    return bool(options.id_layout and hf_spec.renumber(spec, options.id_layout, options.model))


def _hide_controls(
    spec: Spec, options: TokenizerOptions, kept: Collection[str] = ()
) -> dict[str, str]:
    """Hide the control tokens that are to be read as text. Those in `kept` stay tokens."""
    controls = [token["content"] for token in spec["added_tokens"] if token.get("special")]
    if not options.is_first_edition:
        controls = [token for token in controls if token not in kept]
    if names := hidden_names(controls, "hf", options):
        hf_spec.rename_tokens(spec, names)
    return names


def _build(spec: Spec) -> Any:
    """Build a tokenizer whose Unigram scores are exactly those of `spec`.

    The library's JSON parser misses a quarter of XLM-R's scores by one bit, which decides ties.
    That is part of what a tokenizer.json means, but not of what transformers builds in memory.
    """
    if not hf_spec.is_unigram(spec):
        return Tokenizer.from_str(json.dumps(spec))
    model = spec["model"]
    empty = {"type": "BPE", "vocab": {}, "merges": []}
    tokenizer = Tokenizer.from_str(json.dumps(spec | {"model": empty, "added_tokens": []}))
    vocabulary = list(map(tuple, model["vocab"]))
    tokenizer.model = models.Unigram(vocabulary, model["unk_id"], model["byte_fallback"])
    tokenizer.add_tokens(
        [AddedToken(**{k: v for k, v in t.items() if k != "id"}) for t in spec["added_tokens"]]
    )
    return tokenizer


@contextmanager
def _library_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except TokenizeCorpusError:
        raise
    except BaseException as error:
        if not is_library_failure(error):
            raise
        raise unloadable(path, KIND, error) from error
