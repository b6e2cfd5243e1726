"""Writes `65d669f.tar.xz`. Run it with that commit first on PYTHONPATH.

Most of its outputs come from inputs or tokenizers that later rules read differently, or refuse.
"""

import base64
import json
import random
import shutil
import tarfile
import tempfile
import unicodedata
from contextlib import chdir
from pathlib import Path

from sentencepiece import SentencePieceTrainer
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from tokenize_corpus import TokenDataset, decode, encode, mix, train

ARCHIVE = Path(__file__).with_name("65d669f.tar.xz").absolute()
WORDS = ["a", "ab", "abb", "Ab", "ü1", "#", "x", unicodedata.normalize("NFD", "Việt")]
END = "<|endoftext|>"

BYTES = {"model": "bytes"}
ENCODED = {
    "control-tokens": ("controls.txt", BYTES | {"format": "megatron", "eos": True}),
    "control-tokens-as-text": ("controls.txt", BYTES | {"literal_specials": True}),
    "no-separator": ("a.txt", BYTES | {"format": "bin"}),
    "plain": ("a.txt", BYTES | {"format": "megatron", "eos": True}),
    "llmc": ("a.txt", BYTES | {"format": "llmc"}),
    "nanotron": ("a.txt", BYTES | {"format": "nanotron", "eos": True}),
    "packed": ("a.txt", BYTES | {"pack": 50}),
    "source-by-line": ("src/a.py", BYTES),
    "whole-files": ("src", BYTES | {"record": "file"}),
    "json-as-text": ("part-00000", BYTES),
    "splits-and-side-files": ("download", BYTES),
    "joined-tables": ("joined.csv", BYTES),
    "title-and-empty-row": ("titled.csv", BYTES),
    "merged-rows": ("quotes.tsv", BYTES),
    "template": ("src/b.jsonl", BYTES | {"template": "{text}" + END}),
    "bpe-folder": ("a.txt", {"model": "bpe"}),
    "bpe-under-hf": ("a.txt", {"model": "bpe/tokenizer.model", "backend": "hf"}),
    "unigram-folder": ("controls.txt", {"model": "unigram"}),
    "config-ignored": ("controls.txt", {"model": "configured", "backend": "spm", "eos": True}),
    "lower-case-ignored": ("a.txt", {"model": "uncased"}),
    "qwen-without-nfc": ("a.txt", {"model": "ranks.tiktoken", "pattern": "qwen2"}),
    "lossy-pattern": ("a.txt", {"model": "ranks.tiktoken", "pattern": r"\p{L}+"}),
    "trained": ("controls.txt", {"model": "trained", "eos": True}),
    "trained-model": ("controls.txt", {"model": "trained/spm.model"}),
}
MIXED = {
    "mix": (["plain", "control-tokens"], {"split": {"valid": 0.2}, "max_tokens": 1500}),
    "mix-with-and-without-eos": (["plain", "no-separator"], {"format": "bin"}),
    "mix-twice-packed": (["no-separator", "no-separator"], {"pack": 40, "format": "parquet"}),
    "mix-best-fit": (["plain"], {"pack": 40, "pack_mode": "best-fit", "format": "parquet"}),
}


def write(contents):
    for name, text in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())


def write_inputs(lines):
    rows = "".join(f"{json.dumps({'text': line})}\n" for line in lines[:20])
    controls = [f"{line}{END} </s> <|im_end|> <year>" for line in lines[:40]]
    write(
        {
            "a.txt": "\n".join(lines),
            "controls.txt": "\n".join(controls),
            "src/a.py": "def a():\r\n    return 1\r\n",
            "src/b.jsonl": rows,
            "part-00000": rows,
            "download/train.txt": "a ab\n",
            "download/test.txt": "x #\n",
            "download/README.md": "About x\n",
            "joined.csv": "id,text\n1,a\nid,text\n2,ab\n",
            "titled.csv": 'Text\nid,text\n""\n1,a\n',
            "quotes.tsv": 'id\ttext\n1\t"a\n2\tab\n3\tx"\n',
        }
    )


def write_tokenizers(lines):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=270, special_tokens=[END], initial_alphabet=alphabet)
    tokenizer.train_from_iterator(lines, trainer)
    words = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    words.normalizer = normalizers.BertNormalizer(lowercase=False)
    words.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    words.train_from_iterator(lines, trainers.WordPieceTrainer(special_tokens=["[UNK]"]))
    tokens = [*(bytes([byte]) for byte in range(256)), b"ab", b" a"]
    ranks = (f"{base64.b64encode(token).decode()} {n}\n" for n, token in enumerate(tokens))
    added = {"20": {"content": "<|im_end|>", "special": True}}
    write(
        {
            "bytes/tokenizer.json": tokenizer.to_str(),
            "bytes/tokenizer_config.json": {"eos_token": END},
            "uncased/tokenizer.json": words.to_str(),
            "uncased/tokenizer_config.json": {
                "tokenizer_class": "BertTokenizer",
                "do_lower_case": True,
            },
            "ranks.tiktoken": "".join(ranks),
            "configured/tokenizer_config.json": {
                "added_tokens_decoder": added,
                "eos_token": "<|im_end|>",
            },
        }
    )
    for kind in ("bpe", "unigram"):
        Path(kind).mkdir()
        with Path(kind, "tokenizer.model").open("wb") as model:
            SentencePieceTrainer.train(
                sentence_iterator=iter(lines),
                model_writer=model,
                model_type=kind,
                vocab_size=20,
                normalization_rule_name="identity",
                minloglevel=2,
            )
    shutil.copy("bpe/tokenizer.model", "configured")
    recipe = {"normalization_rule_name": "identity", "special_token": "<year>"}
    train("a.txt", "trained", backend="spm", algorithm="bpe", vocab_size=25, **recipe)


def write_outputs():
    for name, (source, options) in ENCODED.items():
        encode(source, f"out/{name}", **{"format": "parquet"} | options)
    for name, (sources, options) in MIXED.items():
        mix([f"out/{source}" for source in sources], f"out/{name}", **options)
    outputs = sorted(str(path.parent) for path in Path("out").rglob(".manifest.json"))
    held = {
        output: {"ids": [row.tolist() for row in TokenDataset(output)], "text": [*decode(output)]}
        for output in outputs
    }
    write({"held.json": held})


if __name__ == "__main__":
    draw = random.Random(0)
    lines = [" ".join(draw.choices(WORDS, k=draw.randrange(1, 12))) for _ in range(130)]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs(lines)
        write_tokenizers(lines)
        write_outputs()
        with tarfile.open(ARCHIVE, "w:xz", format=tarfile.USTAR_FORMAT) as archive:
            archive.add(".")
