"""Reads off a Hugging Face tokenizer whether its words are independent of one another."""

import string
from array import array
from dataclasses import replace
from itertools import chain
from typing import Any

from tokenizers import Regex, pre_tokenizers

from tokenize_corpus.engines.rules import words as word_rules
from tokenize_corpus.engines.rules.unigram import UNMATCHED, UnsupportedError
from tokenize_corpus.engines.rules.words import (
    MARKER,
    BytePairRules,
    WordPieceRules,
    WordRules,
    marker_glue,
)
from tokenize_corpus.tokenizer.hf.spec import Spec, names_of, split_step, steps_of

# These normalisers see one word at a time. Those of _KEEPING never delete a whole word.
_KEEPING = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase"}
_LOCAL = {*_KEEPING, "StripAccents", "BertNormalizer"}
_COMPOSING = {"NFC", "NFKC"}
_PUNCTUATION = string.punctuation + "«»–—‘’“”„…、。「」『』・！（），：；？"
_IDEOGRAPHS = range(0x4E00, 0xA000)
_DROPPING_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
# These are the patterns of Llama 3 and Qwen 2. No match takes in the space after a word.
_PATTERNS = [
    split_step(
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        "Isolated",
    )
    for digits in ("{1,3}", "")
]
_PREPENDING = [
    [
        {"type": "Prepend", "prepend": MARKER},
        {"type": "Replace", "pattern": {kind: " "}, "content": MARKER},
    ]
    for kind in ("String", "Regex")
]


def word_rules_of(
    spec: Spec, pieces: list[str], unknown_id: int | None, normalizer: Any
) -> WordRules:
    """Return the rules. `spec` must come from the library, which leaves no setting out."""
    normalizers = steps_of(spec["normalizer"], "normalizers")
    splitters = steps_of(spec["pre_tokenizer"], "pretokenizers")
    tokens = spec["added_tokens"]
    added = [token["content"] for token in tokens]
    normalized = [token for token in tokens if token["normalized"] and normalizers]
    keeps_space = normalizers not in _PREPENDING
    for token in tokens:
        reaches_out = token["lstrip"] and not keeps_space
        if reaches_out or (token in normalized and _spans_words(token, normalizers, normalizer)):
            raise UnsupportedError(f"its added token {token['content']!r} reaches across words")
    if _splits_before_spaces(normalizers, splitters):
        glued = {token["content"]: 0 for token in tokens if token["rstrip"]}
    elif _merges_over_markers(spec["model"], normalizers, splitters):
        glued = marker_glue(spec["model"]["vocab"], added)
    else:
        raise UnsupportedError(
            f"its normaliser ({names_of(normalizers)}) and pre-tokenizer ({names_of(splitters)}) "
            "are not known to keep words apart"
        )
    spelled = {t["id"] for t in tokens if t["lstrip"] or t["rstrip"] or t in normalized}
    if spec["model"]["type"] == "Unigram" and unknown_id is not None:
        spelled.add(unknown_id)
    rules = WordRules(pieces, unknown_id, keeps_space, added, glued, spelled)
    is_composing = any(step["type"] in _COMPOSING for step in normalizers)
    if names_of(splitters) == "BertPreTokenizer" and not (is_composing or normalized):
        return _for_bert(rules, spec["model"], normalizers, normalizer)
    return replace(rules, byte_pairs=None if normalizers else _byte_pairs(spec["model"], splitters))


def _spans_words(token: Spec, normalizers: list[Spec], normalizer: Any) -> bool:
    """Say whether a token that is matched in normalised text can reach across a cut."""
    pattern = normalizer.normalize_str(token["content"])
    if not pattern or " " in pattern or token["rstrip"] or normalizers in _PREPENDING:
        return True
    # Padding an ideograph, or deleting a character, can leave a space at the end of a word.
    return bool(token["lstrip"]) and any(step["type"] not in _KEEPING for step in normalizers)


def _for_bert(rules: WordRules, model: Spec, normalizers: list[Spec], normalizer: Any) -> WordRules:
    """Add BERT's rules, under which a letter, digit or sign is normalised on its own."""
    pads_ideographs = any(step.get("handle_chinese_chars") for step in normalizers)
    isolated = _PUNCTUATION + ("".join(map(chr, _IDEOGRAPHS)) if pads_ideographs else "")
    if model["type"] != "WordPiece":
        return replace(rules, isolated=isolated)
    letters = filter(str.isalnum, set("".join(rules.pieces)).difference(isolated))
    plain = "".join(c for c in letters if not normalizers or normalizer.normalize_str(c) == c)
    if len(pre_tokenizers.BertPreTokenizer().pre_tokenize_str(plain)) != 1:
        plain = ""
    scores = [UNMATCHED] * len(rules.pieces)
    for piece, number in model["vocab"].items():
        if rules.pieces[number] == piece:  # A hidden control token goes by another name.
            scores[number] = 0
    prefix, longest = model["continuing_subword_prefix"], model["max_input_chars_per_word"]
    word_pieces = WordPieceRules(plain, prefix, longest, scores)
    return replace(rules, isolated=isolated, word_pieces=word_pieces)


def _splits_before_spaces(normalizers: list[Spec], splitters: list[Spec]) -> bool:
    """Say whether some step cuts before each space, so that later steps see each word alone."""
    used = {step["type"] for step in normalizers}
    if any(step.get("prepend_scheme") == "first" for step in splitters[1:]):
        return False
    for step in splitters:
        kind = step["type"]
        if kind in _DROPPING_SPACES:
            return used <= _LOCAL
        is_byte_level = kind == "ByteLevel" and step["use_regex"]
        if is_byte_level or step in _PATTERNS or (kind == "Metaspace" and step["split"]):
            return used <= _KEEPING
        if kind != "Digits" and step != {"type": "Punctuation", "behavior": "Isolated"}:
            break
    return False


def _merges_over_markers(model: Spec, normalizers: list[Spec], splitters: list[Spec]) -> bool:
    """Say whether this is BPE with a marker for each space, as in Llama 2's files."""
    if not _is_plain_bpe(model):
        return False
    if normalizers in _PREPENDING:
        return splitters in ([], [split_step(MARKER, "MergedWithNext")])
    is_metaspace = names_of(splitters) == "Metaspace" and splitters[0]["replacement"] == MARKER
    return is_metaspace and not normalizers


def _is_plain_bpe(model: Spec) -> bool:
    oddities = ("continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")
    return model["type"] == "BPE" and not any(model[key] for key in oddities)


def _byte_pairs(model: Spec, splitters: list[Spec]) -> BytePairRules | None:
    if names_of(splitters) not in ("ByteLevel", "Digits, ByteLevel") or not _is_plain_bpe(model):
        return None
    if splitters[-1]["add_prefix_space"]:
        return None
    ids = model["vocab"]
    triples = ((left, right, left + right) for left, right in model["merges"])
    digits = {None: 0, True: 1, False: word_rules.NO_ID}[splitters[0].get("individual_digits")]
    return BytePairRules(
        [ids.get(piece, word_rules.NO_ID) for piece in _pieces_of_bytes()],
        array("I", map(ids.__getitem__, chain.from_iterable(triples))),
        digits,
        _kinds_from,
    )


def _pieces_of_bytes() -> list[str]:
    """Return each byte's piece: itself if it is visible, else the next character past U+00FF."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    others = (piece for piece in alphabet if piece > "\xff")
    return [chr(byte) if chr(byte) in alphabet else next(others) for byte in range(256)]


def _kinds_from(first: int) -> bytes:
    text = "".join(map(chr, range(first, first + word_rules.KINDS_AT_ONCE)))
    kinds = bytearray([word_rules.OTHER]) * len(text)
    classes = {r"\p{L}": word_rules.LETTER, r"\p{N}": word_rules.NUMBER, r"\s": word_rules.SPACE}
    for pattern, kind in classes.items():
        matches = pre_tokenizers.Split(Regex(f"{pattern}+"), "removed", invert=True)
        for _, (start, end) in matches.pre_tokenize_str(text):
            kinds[start:end] = bytes([kind]) * (end - start)
    # With a letter on either side, only a digit is cut off alone.
    parts = pre_tokenizers.Digits(True).pre_tokenize_str(f"aa{'aa'.join(text)}aa")
    for part, _ in parts:
        if len(part) == 1:
            kinds[ord(part) - first] |= word_rules.DIGIT
    return bytes(kinds)
