"""What the config files beside a model say: its added tokens, and how text is prepared.

`transformers.AutoTokenizer` applies them on loading, so models such as Qwen2-VL were trained with
them. The order and the flags here are those of transformers 5.
"""

import hashlib
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.model_files import (
    TOKENIZER_CONFIG,
    TOKENIZER_JSON,
    TRAINING_REPORT,
    ModelFiles,
    unloadable,
)
from tokenize_corpus.util.errors import TokenizerError

_DECODER = "added_tokens_decoder"
_FURTHER = "extra_special_tokens"
_FURTHER_BEFORE_V5 = "additional_special_tokens"
_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
# These classes take a tokenizer's files as they are, whatever settings its config states.
PLAIN_CLASSES = ("PreTrainedTokenizer", "TokenizersBackend")
# Under each of these settings, the two texts reach the model alike.
_MADE_ALIKE = {
    "do_lower_case": ("A", "a"),
    "strip_accents": ("é", "e"),
    "tokenize_chinese_chars": ("a中", "a 中"),
}
_SPACES = ("Ġ", "▁", " ")


class ConfigToken(msgspec.Struct):
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    # Unless it is stated, this is the opposite of `special`.
    normalized: bool | None = None
    special: bool = False


def config_tokens(files: ModelFiles, added: Container[str]) -> list[ConfigToken]:
    """Return the tokens that the configs list and that are not in `added`, in the order of ids."""
    tokens: dict[str, ConfigToken] = {}
    try:
        for token in _listed_tokens(files):
            if token.normalized is None:
                token.normalized = not token.special
            if token.content and token.content not in added:
                tokens[token.content] = token  # A repeat changes the flags, but not the id.
        msgspec.json.encode(tokens)  # A lone surrogate fails here, and not in the library.
    except (ValueError, TypeError) as error:
        assert files.folder
        raise unloadable(files.folder / TOKENIZER_CONFIG, "list of added tokens", error) from error
    return list(tokens.values())


def matching_flags(tokens: Iterable[ConfigToken]) -> dict[str, dict[str, bool]]:
    """Return the flags of each token that matches only as a word, or takes in spaces."""
    flags = {
        t.content: {"single_word": t.single_word, "lstrip": t.lstrip, "rstrip": t.rstrip}
        for t in tokens
    }
    return {token: own for token, own in flags.items() if any(own.values())}


def stated_ids(files: ModelFiles) -> dict[str, int]:
    """Return the ids that the configs give to added tokens. `config_tokens` checks the lists."""
    numbered = _numbered_tokens(files, special_tokens_config(files))
    return {token.content: number for number, token in numbered.items()}


def named_token(files: ModelFiles, role: str) -> str | None:
    """Return the token that the configs name for a role, such as eos."""
    for config in (special_tokens_config(files), files.config("special_tokens_map.json")):
        entry = config.get(f"{role}_token")
        if isinstance(token := entry.get("content") if isinstance(entry, dict) else entry, str):
            return token
    return None


def unmet_settings(files: ModelFiles, prepare: Callable[[str], str]) -> set[str]:
    """Name the settings that the config states and that `prepare` does not follow.

    `prepare` returns a text as the model gets it.
    """
    config = files.config(TOKENIZER_CONFIG)
    if str(config.get("tokenizer_class")).startswith(PLAIN_CLASSES):
        return set()
    if config.get("strip_accents", False) is None:  # BERT then strips them if it lowercases.
        config["strip_accents"] = config.get("do_lower_case")
    unmet = {
        setting
        for setting, (one, other) in _MADE_ALIKE.items()
        if isinstance(stated := config.get(setting), bool)
        and stated != (prepare(one) == prepare(other))
    }
    if isinstance(stated := config.get("add_prefix_space"), bool):
        prepared = prepare("a a")
        # A tokenizer such as BERT's drops spaces, and so has no such setting.
        if any(space in prepared for space in _SPACES) and stated != prepared.startswith(_SPACES):
            unmet.add("add_prefix_space")
    return unmet


def trained_tokens(files: ModelFiles) -> set[str]:
    """Return the --special-tokens that `train` was given, if it wrote this folder.

    They are meant to stand in the text, but its first releases marked them as control tokens.
    """
    settings = _training_settings(files)
    # Under hf the list also has the tokens with a role. Under spm all are user-defined symbols.
    return set(settings.get("special_tokens", ())).difference(map(settings.get, _ROLES))


def trained_layout(files: ModelFiles) -> str | None:
    """Return the id layout of the folder that `train` wrote this bare .model into, if it did."""
    path = files.sentencepiece
    if files.folder or not (path and path.name == "spm.model"):
        return None
    settings = _training_settings(ModelFiles(folder=path.parent))
    return settings.get("id_layout") if path.with_name(TOKENIZER_JSON).exists() else None


def _training_settings(files: ModelFiles) -> dict[str, Any]:
    with suppress(TokenizerError):  # Another tool may have written a file of that name.
        if isinstance(settings := files.config(TRAINING_REPORT).get("settings"), dict):
            return settings
    return {}


def checksum(content: bytes, additions: Sequence[object] = ()) -> str:
    """Identify a model file with what its folder adds. Outputs with and without that differ."""
    digest = hashlib.sha256(content)
    if additions:
        digest.update(msgspec.json.encode(additions))
    return digest.hexdigest()


def is_recorded_alone(content: bytes, options: TokenizerOptions) -> bool:
    """Tell whether an output is read back that was made with this model file and no additions."""
    return options.recorded_sha256 is not None and options.recorded_sha256 == checksum(content)


def _listed_tokens(files: ModelFiles) -> list[ConfigToken]:
    """List the tokens that have a stated id, then those that have a role, then further ones."""
    config = special_tokens_config(files)
    # Keys such as add_bos_token hold no token.
    roles = [*_ROLES, *(key for key in config if key.endswith("_token"))]
    named = _entries([config[key] for key in roles if isinstance(config.get(key), str | dict)])
    further = _entries(config.get(_FURTHER, config.get(_FURTHER_BEFORE_V5)))
    numbered = list(_numbered_tokens(files, config).values())
    entries: list[str | ConfigToken] = []
    for entry in (*named, *further):
        if entry not in entries:
            entries.append(entry)
    numbered_texts, named_texts = _texts(numbered), _texts(named)
    tokens = [*numbered, *(t for t in map(_token, entries) if t.content not in numbered_texts)]
    for token in tokens:
        token.special |= token.content in named_texts
    return tokens


def _numbered_tokens(files: ModelFiles, config: dict[str, Any]) -> dict[int, ConfigToken]:
    if _DECODER in config:
        by_id = msgspec.convert(config[_DECODER], dict[int, ConfigToken], str_keys=True)
        return dict(sorted(by_id.items()))
    ids = msgspec.convert(files.config("added_tokens.json"), dict[str, int])
    named = _entries(list(filter(None, map(config.get, _ROLES))))
    special = _texts([*named, *_entries(config.get(_FURTHER))])
    return {
        ids[text]: ConfigToken(text, normalized=text not in special, special=text in special)
        for text in sorted(ids, key=ids.__getitem__)
    }


def special_tokens_config(files: ModelFiles) -> dict[str, Any]:
    """Merge the config with the older special_tokens_map.json, which counts only in old folders."""
    config = files.config(TOKENIZER_CONFIG)
    if _FURTHER_BEFORE_V5 in config and not config.get(_FURTHER):
        config[_FURTHER] = config.pop(_FURTHER_BEFORE_V5)
    if isinstance(config.get(_FURTHER), dict):
        config |= config.pop(_FURTHER)
    return config if _DECODER in config else config | files.config("special_tokens_map.json")


def _entries(listed: object) -> list[str | ConfigToken]:
    return msgspec.convert(listed or [], list[str | ConfigToken])


def _token(entry: str | ConfigToken) -> ConfigToken:
    return ConfigToken(entry, special=True) if isinstance(entry, str) else entry


def _texts(entries: Sequence[str | ConfigToken]) -> set[str]:
    return {_token(entry).content for entry in entries}
