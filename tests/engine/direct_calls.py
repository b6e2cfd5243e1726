"""Calls the fast engine directly, and makes awkward text for it."""

import itertools
import os
import random
import time

from hypothesis import strategies as st
from support import SYMBOLS, TIES, escaped

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.framing import Framing
from tokenize_corpus.tokenizer.loading import find_model, load_library
from tokenize_corpus.util.records import END_OF_TEXT, Records

# They overlap, nest, hold a space or a line break, or are pieces already.
SPECIAL = [*SYMBOLS, "<medium><year>", "m><", "a b", "\n\n", "ll", "é"]
AWKWARD = [
    *"   \t\r\n\x00\x0b\x0c\x1c\x7f\x85\xa0\xad\u1680\u2003\u2028\u3000\ufeff\ufffd▁▁",
    *"\u200b\u200c\u200d\u0300\u0301\u0302\u0308\u0323\u0340\u0344\ufe0f\u3099\u0600\u093c",
    *"aAeElxßİéệﬁ™½¨´ǆ①ｶﾞ＜＞，日本語ำकि한𝐀𓀀𓀁😀<>/",
    *["\u1112\u1161\u11ab", "\r\n", "＜/s＞", "＜unk＞", "＜medium＞", "👩‍👩‍👧", "<0x41>", "<0x"],
    *["<s>", "<unk>", "<pad>", "<mask>", "<sep>", "<b>", "<i>", "international", "die", "Brücke"],
    *SPECIAL,
    *TIES,
]
runs = st.builds(str.__mul__, st.sampled_from("l0.-wa1語𓀀"), st.integers(2, 80))
atoms = st.sampled_from(AWKWARD) | st.just(" ") | runs | st.characters(codec="utf-8")
texts = st.lists(st.lists(atoms, max_size=25).map("".join), min_size=1, max_size=8)


def rounds(seeded_count):
    """Yield seeds with their generators: a fixed number, or as many as FUZZ_SECONDS allows."""
    seconds = float(os.environ.get("FUZZ_SECONDS", 0))
    first = int(os.environ.get("FUZZ_SEED", random.getrandbits(48) if seconds else 0))
    end = time.monotonic() + seconds
    for done in itertools.count():
        if time.monotonic() > end and done >= seeded_count:
            print(f"{done:,} rounds from seed {first}")
            return
        yield first + done, random.Random(first + done)


def text_of(generator, atoms):
    def atom():
        if generator.random() < 0.9:
            return generator.choice(atoms) * generator.choice([1] * 30 + [3, 70])
        return chr(generator.randrange(generator.choice([0x80, 0x800, 0xD800])))

    return "".join(atom() for _ in range(generator.randrange(40)))


def add_flagged_tokens(spec):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    spec["added_tokens"] += [
        {"id": 0, "content": content, **flags, **dict.fromkeys(names, True)}
        for content, *names in [
            ("<medium>", "normalized"),
            ("<year>", "lstrip"),
            ("<month>", "rstrip", "normalized"),
            ("die", "single_word"),
            ("ﬁ", "normalized"),
            ("日本", "normalized"),
        ]
    ]


def fast_engine_for(path, backend, special=(), **settings):
    from tokenize_corpus.engine.fast_engine import FastEngine

    options = TokenizerOptions(model=str(path), backend=backend, special_token=tuple(special))
    options = options.replace(is_raw=True)
    library = load_library(find_model(options), options)
    library.finish_loading()
    return FastEngine(library, Framing(), **settings)


_turns = itertools.count()


def each_kind_of_vectors():
    """Switch to each instruction set that this processor has. They take turns to go first."""
    from tokenize_corpus.kernel._kernel import Vectors, use_vectors

    kinds = [kind for kind in Vectors.__members__.values() if use_vectors(kind) == kind]
    first = next(_turns) % len(kinds)
    try:
        yield from map(use_vectors, kinds[first:] + kinds[:first])
    finally:
        use_vectors(kinds[-1])


def encoded(engine, records):
    """Return the ids and the pieces of each record, on which all instruction sets must agree."""
    data = Records(b"".join(text.encode() + END_OF_TEXT for text in records), END_OF_TEXT)
    kinds = each_kind_of_vectors() if engine.name == "fast" else [None]
    results = (engine.encode(data) for _ in kinds)
    (outputs,) = {(tokens.id_lines(), tokens.piece_lines()) for tokens in results}
    return list(zip(*(output.decode().split("\n")[:-1] for output in outputs), strict=True))


def expected(oracle, records):
    rows = map(oracle, records)
    return [(" ".join(map(str, ids)), " ".join(escaped(pieces))) for ids, pieces in rows]
