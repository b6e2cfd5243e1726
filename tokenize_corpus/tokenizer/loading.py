"""Finds the model behind `--model`, chooses its backend, and loads it with that library."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, cast

from tokenize_corpus.options.tokenizer import Backend, TokenizerOptions
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.config_tokens import trained_layout, unmet_settings
from tokenize_corpus.tokenizer.library import Library, Preview
from tokenize_corpus.tokenizer.model_files import CONFIGS, RANKS_SUFFIX, ModelFiles, files_at
from tokenize_corpus.tokenizer.tiktoken.families import NamedEncoding, is_encoding_name
from tokenize_corpus.util.errors import TokenizerError, UsageError, require_extra

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.spm.library import SpmLibrary
    from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary

_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(.+))?", re.ASCII)


def find_model(options: TokenizerOptions) -> ModelFiles:
    """Take the model for a file or a folder, then for an encoding's name, then for a hub name."""
    model = options.model
    backend = options.backend or (None if options.pattern is None else "tiktoken")
    if files := files_at(Path(model), backend):
        return files
    # Both tiktoken and the Hub have a gpt2.
    if (model != "gpt2" or backend == "tiktoken") and is_encoding_name(model):
        return ModelFiles(encoding=NamedEncoding(model))
    hub_name = _HUB_NAME.fullmatch(model)
    if not hub_name or model.endswith((".model", ".json", RANKS_SUFFIX)):
        raise TokenizerError(f"the model {model} does not exist. Check the path given to --model.")
    from tokenize_corpus.tokenizer.hub import fetch_from_hub

    return fetch_from_hub(hub_name[1], hub_name[2], backend)


def load_library(
    files: ModelFiles, options: TokenizerOptions, preview: Preview | None = None
) -> Library:
    backend = options.backend or _default_backend(files, options)
    if files.is_for_tiktoken and backend != "tiktoken":
        raise UsageError(
            f"{options.model} is a tokenizer for tiktoken, which --backend {backend} cannot run. "
            "Leave out --backend, or convert it with: tokenize-corpus export --to hf"
        )
    if not files.is_for_tiktoken:
        options.refuse_pattern()
    library: Library
    if backend == "tiktoken":
        require_extra("tiktoken", f"the tiktoken backend, for {options.model},")
        from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary

        library = TiktokenLibrary(files, options)
    elif backend == "spm":
        from tokenize_corpus.tokenizer.spm.library import SpmLibrary

        library = SpmLibrary(files, options)
    else:
        from tokenize_corpus.tokenizer.hf.library import HfLibrary

        library = HfLibrary(files, options, preview)
    if not (options.is_plain_library or options.recorded_sha256):
        _refuse_unserved_ids(library, files, options)
    return library


def hf_folder(files: ModelFiles, options: TokenizerOptions) -> tuple[dict[str, bytes], Library]:
    """Return the files from which AutoTokenizer loads this tokenizer, by name, and its library."""
    from tokenize_corpus.tokenizer.hf.library import HfLibrary
    from tokenize_corpus.tokenizer.hf.saving import hf_files, tiktoken_files

    options = options.replace(match_specials=True, literal_specials=False)
    if options.backend == "spm" and files.folder and not files.tokenizer_json:
        # transformers may number this folder's added tokens otherwise, or not load it at all.
        served = cast("SpmLibrary", load_library(files, options))
        added = tuple(served.pieces[served.model_size :])
        with TemporaryDirectory() as scratch:
            (path := Path(scratch, "spm.model")).write_bytes(served.model.content)
            options = options.replace(special_tokens=added, id_layout=served.id_layout)
            return hf_files(HfLibrary(ModelFiles(sentencepiece=path), options), files), served
    library = load_library(
        files, options if files.is_for_tiktoken else options.replace(backend="hf")
    )
    if isinstance(library, HfLibrary):
        return hf_files(library, files), library
    return tiktoken_files(cast("TiktokenLibrary", library), options.model), library


def _default_backend(files: ModelFiles, options: TokenizerOptions) -> Backend:
    if files.is_for_tiktoken:
        return "tiktoken"
    if files.sentencepiece and not files.folder:
        return "spm"
    if not (files.sentencepiece and files.complete) or any(map(files.config, CONFIGS)):
        return "hf"
    from tokenize_corpus.tokenizer.spm.model import load_spm_model

    # The folder holds only a .model.
    model = load_spm_model(files.sentencepiece)
    if layouts.xlmr_obstacle(model.pieces) or (model.algorithm != "unigram" and not options.is_raw):
        return "spm"
    if options.is_raw or options.id_layout:
        return "hf"
    raise UsageError(
        f"{options.model} holds only {model.path.name}, and no config that says how its pieces are "
        "numbered. Pass --id-layout xlmr for XLM-R's ids, which are one higher, or --id-layout spm "
        "for SentencePiece's own, which T5 uses."
    )


def _refuse_unserved_ids(library: Library, files: ModelFiles, options: TokenizerOptions) -> None:
    """Refuse where the files beside the model show that it is served with other ids than these."""
    if files.tokenizer_json and not files.complete:
        raise TokenizerError(
            f"the config of {options.model}, which may add tokens, is not downloaded, and the Hub "
            f"is out of reach. Run once with a network, or give {files.tokenizer_json} to --model."
        )
    layout = None if options.id_layout else trained_layout(files)
    if layout not in (None, library.id_layout):
        raise UsageError(
            f"{options.model} alone has the {library.id_layout} id layout, but it was trained with "
            f"{layout}, so its folder gives other ids. Give the folder to --model, or pass "
            f"--id-layout {layout}. For the other ids, pass --id-layout {library.id_layout}."
        )
    if library.backend != "hf":
        unmet = unmet_settings(files, library.normalize) & {"do_lower_case", "add_prefix_space"}
        if unmet:
            raise UsageError(
                f"the config of {options.model} states {min(unmet)}, which --backend "
                f"{library.backend} cannot follow. Pass --backend hf, or give "
                f"{files.sentencepiece or files.tiktoken} itself to --model."
            )
