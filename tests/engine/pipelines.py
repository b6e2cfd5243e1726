"""Small Hugging Face tokenizers of many kinds, trained on awkward text."""

import random

from direct_calls import AWKWARD
from support import prose
from tokenizers import Regex, Tokenizer, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

QWEN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_LEAD, _UPPER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER, _ENDING = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
O200K = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_ENDING}|{_LEAD}{_UPPER}+{_LOWER}*{_ENDING}|\p{{N}}{{1,3}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# As in DeepSeek's tokenizer, each pattern cuts the parts of the one before, and all leave gaps.
IN_A_ROW = [
    r"\p{N}{1,3}",
    "[一-龥぀-ヿ]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
]
BYTES = pre.ByteLevel(add_prefix_space=False)
BYTES_ALONE = pre.ByteLevel(add_prefix_space=False, use_regex=False)
PREPEND = [norm.Prepend("▁"), norm.Replace(" ", "▁")]

# Model, normalisers, pre-tokenizers.
PIPELINES = {
    "gpt2": ("bpe", [], [BYTES]),
    "each digit": ("bpe", [], [pre.Digits(True), BYTES]),
    "numbers": ("bpe", [], [pre.Digits(False), BYTES]),
    "prefix space": ("bpe", [norm.NFKC()], [pre.Punctuation(), pre.ByteLevel()]),
    "qwen": ("bpe", [norm.NFC()], [pre.Split(Regex(QWEN), "isolated"), BYTES_ALONE]),
    "llama3": ("bpe", [], [pre.Split(Regex(QWEN.replace("N}|", "N}{1,3}|")), "isolated")]),
    "olmo": ("bpe", [], [pre.Split(Regex(QWEN), "removed", invert=True), BYTES_ALONE]),
    "o200k": ("bpe", [], [pre.Split(Regex(O200K), "isolated"), BYTES_ALONE]),
    "deepseek": ("bpe", [], [*(pre.Split(Regex(p), "isolated") for p in IN_A_ROW), BYTES_ALONE]),
    "gemma": ("marked", PREPEND[1:], [pre.Split(" ", "merged_with_previous")]),
    "byte unigram": ("unigram", [norm.NFKD(), norm.Lowercase()], [BYTES]),
    "bert": ("wordpiece", [norm.BertNormalizer()], [pre.BertPreTokenizer()]),
    "cased bert": ("wordpiece", [norm.BertNormalizer(lowercase=False)], [pre.BertPreTokenizer()]),
    "bare bert": ("wordpiece", [], [pre.BertPreTokenizer()]),
    "decomposing bert": ("bpe", [norm.NFKD(), norm.Lowercase()], [pre.BertPreTokenizer()]),
    "words": ("wordlevel", [norm.NFD(), norm.StripAccents()], [pre.Digits(), pre.Whitespace()]),
    "metaspace": ("unigram", [norm.NFKC()], [pre.Metaspace()]),
    "llama2": ("marked", PREPEND, []),
    "mistral": ("marked", [], [pre.Metaspace(prepend_scheme="first", split=False)]),
}
TRAINERS = {
    "bpe": (lambda: models.BPE(unk_token="<unk>", fuse_unk=True), trainers.BpeTrainer),
    "unigram": (models.Unigram, trainers.UnigramTrainer),
    "wordpiece": (lambda: models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer),
    "wordlevel": (lambda: models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer),
}


def awkward_lines(seed, count):
    generator = random.Random(seed)
    atoms = [*AWKWARD, *[" "] * 25, "'s", "'re", "'ll", "'", "12", "²", *prose(seed, 1)[0].split()]
    return ["".join(generator.choices(atoms, k=generator.randint(0, 30))) for _ in range(count)]


def trained(folder, kind, normalizers, splitters):
    """On text full of whitespace, so that a wrong cut would show."""
    new_model, trainer = TRAINERS["bpe" if kind == "marked" else kind]
    tokenizer = Tokenizer(new_model())
    if normalizers:
        tokenizer.normalizer = norm.Sequence(normalizers)
    runs_of_markers = [pre.Split(Regex("▁+[^▁]*"), "isolated")] if kind == "marked" else []
    tokenizer.pre_tokenizer = pre.Sequence(splitters + runs_of_markers)
    options = {"unk_token": "<unk>"} if kind == "unigram" else {}
    settings = trainer(vocab_size=900, special_tokens=["<unk>"], show_progress=False, **options)
    tokenizer.train_from_iterator(awkward_lines(0, 1500), settings)
    tokenizer.pre_tokenizer = pre.Sequence(splitters)
    tokenizer.save(str(path := folder / "trained.json"))
    return path
