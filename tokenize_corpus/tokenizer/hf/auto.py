"""Has transformers build a folder's tokenizer. Only the class in the config knows its steps."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from tokenize_corpus.tokenizer.hf.spec import KIND, Spec, library_errors, tokens_by_id
from tokenize_corpus.tokenizer.library import Boundary
from tokenize_corpus.tokenizer.model_files import unloadable
from tokenize_corpus.util.errors import TokenizerError

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.spm.model import SpmModel


class AutoTokenizer(NamedTuple):
    """What transformers built. `text` is the JSON that `spec` was parsed from."""

    spec: Spec
    text: str
    boundary_tokens: dict[str, str | None]
    version: str


def auto_tokenizer(folder: Path) -> AutoTokenizer:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    import transformers

    with library_errors(folder):
        try:
            wrapper = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except ValueError as error:
            if "trust_remote_code" not in str(error):
                raise
            raise TokenizerError(
                f"{folder} builds its tokenizer with code of its own, which this tool does not "
                "run. Give --model a folder that has a tokenizer.json."
            ) from error
        if not hasattr(wrapper, "backend_tokenizer"):
            raise unloadable(folder, KIND, f"{type(wrapper).__name__} is not a fast tokenizer")
        boundary_tokens = {end: getattr(wrapper, f"{end}_token") for end in get_args(Boundary)}
        text = wrapper.backend_tokenizer.to_str()
    del wrapper
    spec = json.loads(text)
    if len(set(tokens_by_id(spec)).difference(t["content"] for t in spec["added_tokens"])) <= 1:
        raise unloadable(folder, KIND, "its vocabulary file is missing")
    return AutoTokenizer(spec, text, boundary_tokens, transformers.__version__)


def refuse_misreading(built: AutoTokenizer, model: "SpmModel") -> None:
    """Refuse a class for another kind of model, which transformers lets pass."""
    tokens, read_as = tokens_by_id(built.spec), built.spec["model"]
    if (
        read_as["type"].lower() != model.algorithm
        or read_as.get("byte_fallback", False) != model.trainer.byte_fallback
        or not set(tokens).issuperset(model.ordinary_pieces())
        or len(set(tokens)) < len(tokens)
    ):
        raise TokenizerError(
            f"the tokenizer class that {model.path.parent} names would misread {model.path.name}. "
            f"Pass --backend spm, or --model {model.path}."
        )


def refuse_old_release(built: AutoTokenizer, folder: Path, *, has_symbols: bool) -> None:
    """Refuse where later releases of transformers may serve this folder with other ids."""
    # Before 5.3 it built Llama's and RoBERTa's steps differently. Until 5.25 it cut at symbols.
    least = (5, 25) if has_symbols else (5, 3)
    if tuple(map(int, built.version.split(".")[:2])) < least:
        raise TokenizerError(
            f"{folder} has no tokenizer.json, and transformers {built.version} may build one with "
            "other ids than later versions do. Install transformers>=5.25. Or, for the ids of "
            "the version that you train with, write that file with its save_pretrained()."
        )
