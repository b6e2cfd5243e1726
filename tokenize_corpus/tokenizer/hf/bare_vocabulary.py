"""Reads a vocab.json and a merges.txt that come with no config, as GPT-2's tokenizer."""

from codecs import BOM_UTF8
from pathlib import Path

from tokenize_corpus.tokenizer.hf.spec import Spec, special_token_entry
from tokenize_corpus.tokenizer.model_files import parse_json, read_model_file, unloadable
from tokenize_corpus.tokenizer.tiktoken.families import END_OF_TEXT
from tokenize_corpus.util.errors import TokenizerError

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


def gpt2_spec(folder: Path, model: str) -> Spec:
    """Return the contents of a tokenizer.json, or raise an error that names what is missing."""
    vocabulary_path, merges_path = folder / "vocab.json", folder / "merges.txt"
    present = [path for path in (vocabulary_path, merges_path) if path.exists()]
    if len(present) < 2:
        raise _incomplete(folder, model, present)
    vocabulary = parse_json(vocabulary_path, read_model_file(vocabulary_path))
    # With any other vocabulary, GPT-2's steps would drop text without a word.
    if "Ġ" not in vocabulary or "a</w>" in vocabulary:
        raise TokenizerError(
            f"{vocabulary_path} is not a byte-level vocabulary like GPT-2's. Put the model's "
            "tokenizer.json or tokenizer_config.json beside it."
        )
    specials = {END_OF_TEXT} & vocabulary.keys()
    return {
        "added_tokens": [special_token_entry(token, vocabulary[token]) for token in specials],
        "pre_tokenizer": _BYTE_LEVEL,
        "decoder": _BYTE_LEVEL,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": _merges(merges_path, vocabulary)},
    }


def _merges(path: Path, vocabulary: Spec) -> list[list[str]]:
    merges = []
    for number, line in enumerate(read_model_file(path).removeprefix(BOM_UTF8).splitlines(), 1):
        pair = line.decode(errors="replace").split()
        if not pair or line.startswith(b"#version"):
            continue
        if len(pair) != 2 or not all(map(vocabulary.__contains__, (*pair, "".join(pair)))):
            problem = f"line {number} is not two pieces of vocab.json that make a third"
            raise unloadable(path, "list of merges", problem)
        merges.append(pair)
    if not merges:
        raise unloadable(path, "list of merges", "it is empty")
    return merges


def _incomplete(folder: Path, model: str, present: list[Path]) -> TokenizerError:
    if present:
        other = "merges.txt" if present[0].name == "vocab.json" else "vocab.json"
        return TokenizerError(f"{present[0]} is half of a tokenizer. Put its {other} beside it.")
    if (folder / "vocab.txt").exists():
        return TokenizerError(
            f"{folder / 'vocab.txt'} does not say whether to lowercase text. Put a "
            'tokenizer_config.json beside it that holds {"tokenizer_class": "BertTokenizer", '
            '"do_lower_case": true}, with false for a cased model.'
        )
    return TokenizerError(
        f"{model} holds no tokenizer.json, .model file or tokenizer_config.json. "
        "Check the path given to --model."
    )
