"""Small tokenizers for tiktoken, and tiktoken itself as their oracle."""

import json
from base64 import b64encode
from functools import cache
from pathlib import Path

import tiktoken
import tokenizers
from support import ARTICLES, prose
from transformers.convert_slow_tokenizer import bytes_to_unicode

# As Meta's own code has it.
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHARACTERS = bytes_to_unicode()
TEXTS = [
    *prose(3, 40),
    "",
    " ",
    "I'VE 1234567 cats,\r\n\r\n\tdon't  \n ",
    "Vie\u0323\u0302t 日本語 🙂 \x00 \u00a0\u2028",
    "<|endoftext|> <s>[INST] <|begin_of_text|>",
]


@cache
def small_bpe():
    """A byte-level BPE of about 700 tokens, some of which are runs of whitespace."""
    bpe = tokenizers.ByteLevelBPETokenizer()
    lines = [*ARTICLES.read_text().splitlines(), *prose(0, 300), *["a\n\n\n     b"] * 50]
    bpe.train_from_iterator(lines, vocab_size=700, show_progress=False)
    return bpe


def ranks_of(vocabulary):
    byte_of = {character: byte for byte, character in CHARACTERS.items()}
    by_id = sorted(vocabulary, key=vocabulary.get)
    return {bytes(map(byte_of.get, piece)): vocabulary[piece] for piece in by_id}


def small_ranks():
    return ranks_of(small_bpe().get_vocab())


def ranks_lines(ranks):
    return [b"%b %d\n" % (b64encode(token), rank) for token, rank in ranks.items()]


def write_ranks(path="small.tiktoken", ranks=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b"".join(ranks_lines(ranks or small_ranks())))
    return Path(path)


def write_tekken(path="tekken.json", edit=lambda tekken: None):
    """It has 30 special tokens, and uses the first 570 of the small ranks."""
    config = {"default_vocab_size": 600, "default_num_special_tokens": 30, "version": "v3"}
    tekken = {
        "config": {"pattern": LLAMA3, **config},
        "vocab": [
            {"rank": rank, "token_bytes": b64encode(token).decode(), "token_str": None}
            for token, rank in small_ranks().items()
        ],
    }
    edit(tekken)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(tekken))
    return Path(path)


class TiktokenOracle:
    """Gives a text's ids and pieces. tiktoken itself cuts the text at the tokens in `special`."""

    def __init__(self, ranks=None, pattern=LLAMA3, special=None, shift=0):
        self.special, self.shift = special or {}, shift
        self.encoding = tiktoken.Encoding(
            "oracle",
            pat_str=pattern,
            mergeable_ranks=ranks or small_ranks(),
            special_tokens=self.special,
        )

    def __call__(self, text):
        if self.special:
            ids = self.encoding.encode(text, allowed_special="all")
        else:
            ids = self.encoding.encode_ordinary(text)
        tokens = self.encoding.decode_tokens_bytes(ids)
        pieces = ["".join(map(CHARACTERS.get, token)) for token in tokens]
        return [number + self.shift for number in ids], pieces


def tekken_oracle():
    return TiktokenOracle(dict(list(small_ranks().items())[:570]), shift=30)
