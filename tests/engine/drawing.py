"""Draws tokenizers at random. Their pieces come from the text that they are then given."""

import base64
import json
from itertools import pairwise

from direct_calls import AWKWARD, text_of
from pipelines import IN_A_ROW, O200K, QWEN
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import Tokenizer

COMMON = [*"aabbA1 \n", " ", " ", "  ", "'s", "'LL", "\n\n", "\n    ", "/", ".", "ſ", "ß", "▁"]
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
# The two engines read this pattern's {1,3}+ and $ differently.
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
PUBLISHED_PATTERNS = [QWEN, O200K, _CL100K, *IN_A_ROW]
_CHARACTERS = [
    *["a", "b", " ", "▁", "1", r"\n", r"\.", r"\x41", r"\u00e9", "語", ".", "[ab]", "[^a ]"],
    *[r"\s", r"\S", r"\d", r"\w", r"\W", r"\p{L}", r"\P{L}", r"\p{Lu}", r"\p{M}", r"\p{Han}"],
    *[r"[\r\n]", r"[^\s\p{L}]", r"[\p{L}&&[^a]]", r"[\]\[/]"],
]
_QUANTIFIERS = ["?", "*", "+", "+", "{2}", "{1,3}", "{2,}", "{0,2}"]
_BEHAVIORS = ["Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
_FLAGS = ["single_word", "lstrip", "rstrip"]


def draw_texts(generator):
    """Few atoms are drawn, so that they meet in many ways."""
    atoms = [*COMMON, *generator.sample(AWKWARD, 12)]
    return [text_of(generator, atoms) for _ in range(12)] + [" ", "a" * 300, "ab " * 80]


def draw_pattern(generator, depth=0):
    def item():
        kind = generator.random()
        if kind < 0.1:
            return f"(?{generator.choice('=!')}{generator.choice(_CHARACTERS)})"
        if kind < 0.15:
            return generator.choice([r"\A", r"\z", "$", "(?i:'s|'ll|[ab])"])
        manner = generator.choice(["", "", "", "?", "+"])
        # Repeats are drawn so that no backtracking engine needs exponential time.
        if kind < 0.3 and depth < 2:
            return f"(?:{draw_pattern(generator, depth + 1)})" + generator.choice(["", "?", "??"])
        if kind < 0.65:
            return generator.choice(_CHARACTERS)
        if manner == "+":
            return generator.choice(_CHARACTERS) + generator.choice(["?+", "*+", "++", "{2}+"])
        atom = generator.choice([*_CHARACTERS, "(?:ab|1)", r"(?: \w)"])
        return atom + generator.choice(_QUANTIFIERS) + manner

    def alternative():
        items = [item() for _ in range(generator.randrange(3))]
        solid = generator.choice(_CHARACTERS) + generator.choice(["", "+"])
        items.insert(generator.randint(0, len(items)), solid)
        return "".join(items)

    if not depth and generator.random() < 0.3:
        return generator.choice(PUBLISHED_PATTERNS)
    return "|".join(alternative() for _ in range(generator.randint(1, 4 - depth)))


def draw_merges(generator, words):
    """Join neighbours that occur in `words`. Return the pairs, sometimes out of order."""
    words, merges = [word for word in words if len(word) > 1], []
    for _ in range(generator.choice([5, 40, 120])):
        if not words:
            break
        word = generator.choice(words)
        pair = generator.choice(list(pairwise(word)))
        merges.append(pair)
        for some in generator.sample(words, min(len(words), 10)):
            for at in reversed(range(len(some) - 1)):
                if tuple(some[at : at + 2]) == pair:
                    some[at : at + 2] = [pair]
        words = [word for word in words if len(word) > 1]
    if generator.random() < 0.3:
        generator.shuffle(merges)
    return merges


def joined(symbol, prefix=""):
    """Return the piece of a symbol, which is a character or a pair of symbols."""
    if isinstance(symbol, str):
        return symbol
    return joined(symbol[0], prefix) + joined(symbol[1], prefix)[len(prefix) :]


def _coin(generator, *names, chance=0.5):
    return {name: generator.random() < chance for name in names}


def _draw_search(generator):
    if generator.random() < 0.4:
        return {"String": generator.choice([" ", " ", "▁", "ab", "a ", "\n"])}
    return {"Regex": draw_pattern(generator)}


def _draw_normalizer(generator, character_map):
    bert = _coin(generator, "clean_text", "handle_chinese_chars", "lowercase")
    simple = ["NFC", "NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]
    content = generator.choice(["", " ", "▁", "b\u0301"])
    return generator.choice(
        [
            *({"type": kind} for kind in simple),
            {"type": "BertNormalizer", "strip_accents": generator.choice([None, True, False])}
            | bert,
            {
                "type": "Precompiled",
                "precompiled_charsmap": base64.b64encode(character_map).decode(),
            },
            {"type": "Strip"} | _coin(generator, "strip_left", "strip_right", chance=0.8),
            {"type": "Prepend", "prepend": generator.choice("▁▁ a")},
            *[{"type": "Replace", "pattern": _draw_search(generator), "content": content}] * 2,
        ]
    )


def _draw_splitter(generator):
    behavior = {"behavior": generator.choice([*_BEHAVIORS, "Isolated"])}
    scheme = {"prepend_scheme": generator.choice(["always", "first", "never"])}
    split = {"type": "Split", "pattern": _draw_search(generator)} | behavior
    return generator.choice(
        [
            *[split | _coin(generator, "invert", chance=0.3)] * 5,
            *[{"type": "Metaspace", "replacement": "▁"} | scheme | _coin(generator, "split")] * 2,
            *({"type": kind} for kind in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")),
            {"type": "Digits"} | _coin(generator, "individual_digits"),
            {"type": "Punctuation"} | behavior,
            {"type": "CharDelimiterSplit", "delimiter": generator.choice(" ▁a")},
        ]
    )


def _draw_stages(generator, character_map):
    normalizers = [
        _draw_normalizer(generator, character_map) for _ in range(generator.randrange(3))
    ]
    splitters = [_draw_splitter(generator) for _ in range(generator.randrange(3))]
    if (kind := generator.random()) < 0.4:
        settings = _coin(generator, "add_prefix_space", "use_regex", "trim_offsets")
        place = len(splitters) if kind < 0.33 else 0
        splitters.insert(place, {"type": "ByteLevel"} | settings)
    elif kind < 0.65:
        normalizers += [{"type": "Prepend", "prepend": "▁"}] * generator.randrange(2)
        normalizers.append({"type": "Replace", "pattern": {"String": " "}, "content": "▁"})
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
    }


def _draw_model(generator, words):
    kind = generator.choice(["BPE"] * 5 + ["WordPiece", "WordLevel", "Unigram"])
    has_affixes = kind == "WordPiece" or (kind == "BPE" and generator.random() < 0.2)
    prefix = generator.choice(["", "##"]) * has_affixes
    suffix = generator.choice(["", "</w>"]) * (has_affixes and kind == "BPE")
    falls_back = generator.random() < 0.4
    rows = [[prefix * bool(at) + c for at, c in enumerate(word)] for word in words]
    for row in rows:
        row[-1] += suffix
    alphabet = sorted({symbol for row in rows for symbol in row})
    lacking = set(generator.sample(alphabet, len(alphabet) // generator.choice([8, 999])))
    stand_ins = {
        s: [BYTE_PIECES[b] for b in s.encode()] if falls_back else ["<unk>"] for s in lacking
    }
    rows = [[part for symbol in row for part in stand_ins.get(symbol, [symbol])] for row in rows]
    merges = [[joined(side, prefix) for side in pair] for pair in draw_merges(generator, rows)]
    pieces = ["<unk>", *(symbol for symbol in alphabet if symbol not in lacking)]
    pieces += BYTE_PIECES[: generator.choice([256, 256, 200])] * falls_back
    pieces += [piece for pair in merges for piece in (*pair, joined(pair, prefix))]
    pieces = list(dict.fromkeys(pieces + generator.sample(words, min(len(words), 5))))
    if kind == "Unigram":
        scored = [[piece, -generator.randint(1, 8) / 2] for piece in pieces]
        return {"type": kind, "vocab": scored, "unk_id": 0, "byte_fallback": falls_back}
    generator.shuffle(pieces)
    is_old_form = generator.random() < 0.5 and not any(" " in "".join(pair) for pair in merges)
    return {
        "type": kind,
        "merges": list(map(" ".join, merges)) if is_old_form else merges,
        "vocab": {piece: number for number, piece in enumerate(pieces)},
        "unk_token": generator.choice(["<unk>"] * 8 + ["absent"] + [None] * 3 * (kind == "BPE")),
        "continuing_subword_prefix": prefix,
        "end_of_word_suffix": suffix,
        "max_input_chars_per_word": generator.choice([5, 100]),
        "byte_fallback": falls_back,
        **_coin(generator, "fuse_unk", "ignore_merges", chance=0.4),
    }


def _some_substrings(generator, texts, count):
    starts = [(text, generator.randrange(len(text))) for text in texts if text]
    chosen = generator.choices(starts, k=count)
    return list(dict.fromkeys(text[at : at + generator.randint(1, 4)] for text, at in chosen))


def draw_tokenizer_json(generator, texts, character_map):
    spec = _draw_stages(generator, character_map)
    stages = Tokenizer.from_str(json.dumps(spec | {"model": {"vocab": {}, "merges": []}}))
    normalized = map(stages.normalizer.normalize_str, texts)
    words = [word for text in normalized for word, _ in stages.pre_tokenizer.pre_tokenize_str(text)]
    spec["model"] = _draw_model(generator, [word[:200] for word in words if word])
    # Of two tokens that are normalised alike, the library matches one at random.
    contents = _some_substrings(generator, texts, generator.choice([0, 1, 4]))
    distinct = {stages.normalizer.normalize_str(content): content for content in contents}
    distinct.pop("", None)  # The library would never finish matching it.
    spec["added_tokens"] = [
        {"id": 0, "content": content}
        | _coin(generator, "normalized", "special")
        | _coin(generator, *_FLAGS, chance=0.1)
        for content in distinct.values()
    ]
    return json.dumps(
        spec, ensure_ascii=generator.random() < 0.5, indent=generator.choice([None, 1])
    )


def draw_ranks(generator, texts):
    """Return ranks for tiktoken. Merging cannot reach some of the tokens."""
    rows = [list(text.encode()[:200].decode("latin-1")) for text in texts]
    tokens = [bytes([byte]) for byte in generator.sample(range(256), 256)]
    tokens += [joined(pair).encode("latin-1") for pair in draw_merges(generator, rows)]
    tokens += map(str.encode, _some_substrings(generator, texts, 20))
    return {token: rank for rank, token in enumerate(dict.fromkeys(tokens))}


def draw_sentencepiece_bpe(generator, texts, character_map):
    """Return the model's bytes. Many of its pieces have equal scores."""
    proto = ModelProto()
    proto.trainer_spec.model_type = proto.trainer_spec.BPE
    proto.trainer_spec.byte_fallback = generator.random() < 0.5
    proto.normalizer_spec.precompiled_charsmap = character_map * generator.randrange(2)
    for name, value in _coin(generator, "add_dummy_prefix", "remove_extra_whitespaces").items():
        setattr(proto.normalizer_spec, name, value)
    marked = ["▁" + text.replace(" ", "▁").replace("\0", "") for text in texts]
    alphabet = sorted(set("".join(marked)))
    lacking = generator.sample(alphabet, len(alphabet) // 8)
    text = "\0".join(marked).translate(dict.fromkeys(map(ord, lacking), "\0"))
    if generator.random() < 0.6:  # No piece then reaches across words.
        text = text.replace("▁", "\0▁")
    pieces = [c for c in alphabet if c not in lacking]
    pieces += map(joined, draw_merges(generator, [list(word[:200]) for word in text.split("\0")]))
    kinds = dict.fromkeys(pieces, proto.SentencePiece.NORMAL)
    for symbol in _some_substrings(generator, marked, generator.choice([0, 0, 3])):
        kinds[symbol] = proto.SentencePiece.USER_DEFINED
    if proto.trainer_spec.byte_fallback:
        kinds |= dict.fromkeys(BYTE_PIECES, proto.SentencePiece.BYTE)
    kinds |= {"<unk>": proto.SentencePiece.UNKNOWN, "<s>": proto.SentencePiece.CONTROL}
    coarseness = generator.choice([1, 1, 10])
    for rank, (piece, kind) in enumerate(kinds.items()):
        proto.pieces.add(piece=piece, score=-(rank // coarseness), type=kind)
    return proto.SerializeToString()
