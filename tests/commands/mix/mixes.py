"""Sources whose documents are known, and a reader of Megatron's files that is not the package's."""

import random
import struct
from pathlib import Path

import numpy as np
import tokenizers
from support import snapshot

from tokenize_corpus import encode

WORDS, BOS, EOS, PAD = 1000, 1000, 1001, 1002
_TYPES = {4: "<i4", 5: "<i8", 8: "<u2"}


def word_tokenizer(path="words.json", words=range(WORDS)):
    """The word `wN` has the id N, and `w0` is the unknown token."""
    vocabulary = {f"w{word}": number for number, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(["<s>", "</s>", "<pad>"])
    tokenizer.save(path)
    return path


def bodies(mark, count, longest=40, shortest=3):
    """Documents that start with `mark` and their number, so that no two are the same."""
    generator = random.Random(mark)
    lengths = (generator.randint(shortest, longest) - 3 for _ in range(count))
    return [
        (mark, *divmod(number, WORDS), *generator.choices(range(WORDS), k=length))
        for number, length in enumerate(lengths)
    ]


def source(name, documents, *, bos=False, eos=True, **options):
    """Tokenize the documents into `name`, and return them with their BOS and EOS."""
    if "model" not in options and not Path("words.json").exists():
        word_tokenizer()
    Path("text.txt").write_text("".join(" ".join(f"w{n}" for n in d) + "\n" for d in documents))
    options = {"model": "words.json", "format": "megatron", "engine": "library"} | options
    encode("text.txt", name, bos=bos, eos=eos, no_eos=not eos, workers=1, **options)
    return [(*[BOS] * bos, *document, *[EOS] * eos) for document in documents]


def shards_in(folder):
    shards = []
    for path in sorted(Path(folder).glob("*.idx")):
        index = path.read_bytes()
        code, count = struct.unpack_from("<BQ", index, 17)
        lengths = np.frombuffer(index, "<i4", count, 34)
        ids = np.fromfile(path.with_suffix(".bin"), _TYPES[code])
        assert len(ids) == lengths.sum()
        ends, ids = lengths.cumsum().tolist(), ids.tolist()
        shards.append([tuple(ids[e - n : e]) for e, n in zip(ends, lengths.tolist(), strict=True)])
    return shards


def rows_in(folder):
    return [row for shard in shards_in(folder) for row in shard]


def tokens_in(rows):
    return sum(map(len, rows))


def data_in(folder, *, origins=True):
    """Every file but the manifests, which name the sources and say how much was resumed."""
    left_out = (".manifest.json",) if origins else (".manifest.json", ".origins")
    return {name: data for name, data in snapshot(folder).items() if not name.endswith(left_out)}


def write_foreign(prefix, documents, sentence=4, code=8):
    """Write Megatron's files as its --split-sentences does: several sequences to a document."""
    sequences = [d[at : at + sentence] for d in documents for at in range(0, len(d), sentence)]
    lengths = np.array(list(map(len, sequences)), "<i4")
    firsts = np.cumsum([0, *(-(-len(d) // sentence) for d in documents)], dtype="<i8")
    ids = np.array([number for document in documents for number in document], _TYPES[code])
    offsets = (lengths.cumsum(dtype="<i8") - lengths) * ids.itemsize
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(lengths), len(firsts))
    Path(prefix).parent.mkdir(exist_ok=True)
    Path(f"{prefix}.bin").write_bytes(ids.tobytes())
    Path(f"{prefix}.idx").write_bytes(b"".join([header, lengths, offsets, firsts]))
