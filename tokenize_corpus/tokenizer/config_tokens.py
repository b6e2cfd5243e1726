"""The added tokens that a model's config files list, and that its tokenizer.json lacks.

`transformers.AutoTokenizer` adds them on loading, so models such as Qwen2-VL were trained with
them. The order and the flags here are those of transformers 5.
"""

import hashlib
from collections.abc import Container, Sequence
from typing import Any

import msgspec

from tokenize_corpus.tokenizer.model_files import TRAINING_REPORT, ModelFiles, unloadable

_CONFIG = "tokenizer_config.json"
_DECODER = "added_tokens_decoder"
_FURTHER = "extra_special_tokens"
_FURTHER_BEFORE_V5 = "additional_special_tokens"
_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]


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
        raise unloadable(files.folder / _CONFIG, "list of added tokens", error) from error
    return list(tokens.values())


def trained_tokens(files: ModelFiles) -> set[str]:
    """Return the --special-tokens that `train` was given, if it wrote this folder.

    They are meant to stand in the text. Its first releases marked them as control tokens.
    """
    settings = files.config(TRAINING_REPORT).get("settings")
    if not isinstance(settings, dict):
        return set()
    # Under hf the list also has the tokens with a role. Under spm all are user-defined symbols.
    return set(settings.get("special_tokens", ())).difference(map(settings.get, _ROLES))


def checksum(content: bytes, tokens: Sequence[ConfigToken] = ()) -> str:
    """Identify a model file with these tokens. Outputs made with and without them then differ."""
    digest = hashlib.sha256(content)
    if tokens:
        digest.update(msgspec.json.encode(tokens))
    return digest.hexdigest()


def _listed_tokens(files: ModelFiles) -> list[ConfigToken]:
    """List the tokens that have a stated id, then those that have a role, then further ones."""
    config = special_tokens_config(files)
    # Keys such as add_bos_token hold no token.
    roles = [*_ROLES, *(key for key in config if key.endswith("_token"))]
    named = _entries([config[key] for key in roles if isinstance(config.get(key), str | dict)])
    further = _entries(config.get(_FURTHER, config.get(_FURTHER_BEFORE_V5)))
    numbered = _numbered_tokens(files, config)
    entries: list[str | ConfigToken] = []
    for entry in (*named, *further):
        if entry not in entries:
            entries.append(entry)
    numbered_texts, named_texts = _texts(numbered), _texts(named)
    tokens = [*numbered, *(t for t in map(_token, entries) if t.content not in numbered_texts)]
    for token in tokens:
        token.special |= token.content in named_texts
    return tokens


def _numbered_tokens(files: ModelFiles, config: dict[str, Any]) -> list[ConfigToken]:
    if _DECODER in config:
        by_id = msgspec.convert(config[_DECODER], dict[int, ConfigToken], str_keys=True)
        return [by_id[number] for number in sorted(by_id)]
    ids = msgspec.convert(files.config("added_tokens.json"), dict[str, int])
    named = _entries(list(filter(None, map(config.get, _ROLES))))
    special = _texts([*named, *_entries(config.get(_FURTHER))])
    return [
        ConfigToken(text, normalized=text not in special, special=text in special)
        for text in sorted(ids, key=ids.__getitem__)
    ]


def special_tokens_config(files: ModelFiles) -> dict[str, Any]:
    """Merge the config with the older special_tokens_map.json, which counts only in old folders."""
    config = files.config(_CONFIG)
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
