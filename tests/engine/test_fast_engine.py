"""The kernel equals the library on every record.

These call the engine directly, with its sampling check taken out, so that it is the oracle that
decides. For a longer search, run this file with --hypothesis-profile long.
"""

import functools
import random
import sys
import unicodedata

import pytest
import tokenizers
from direct_calls import (
    AWKWARD,
    SPECIAL,
    add_flagged_tokens,
    encoded,
    expected,
    fast_engine_for,
    texts,
)
from hypothesis import given
from hypothesis import strategies as st
from support import (
    SYMBOLS,
    TIES,
    HfOracle,
    SpmOracle,
    edited_json,
    edited_model,
    prose,
)

from tokenize_corpus.util.errors import InvalidTextError
from tokenize_corpus.util.records import Records

pytestmark = pytest.mark.usefixtures("no_sampling_check")


def turn_on_byte_fallback(spec):
    spec["model"]["byte_fallback"] = True


def retire_some_pieces(proto):
    for piece in proto.pieces[20::7]:
        piece.type = piece.UNUSED


def make_scores_coarse(proto):
    """Many different paths then have the same score."""
    for piece in proto.pieces:
        piece.score = round(piece.score) * 0.7


def make_scores_nearly_equal(proto):
    """Margins of every size, so that some word is at the edge whatever the running score."""
    generator = random.Random(1)
    for piece in proto.pieces:
        piece.score = -3.3 * len(piece.piece) + 10 ** generator.uniform(-6, -1)


# Backend, model, special tokens, and an edit to the model.
CASES = {
    "spm xlmr": ("spm", "xlmr_model", [], None),
    "spm xlmr special": ("spm", "xlmr_model", SPECIAL, None),
    "spm swiss": ("spm", "swiss", [], None),
    "spm swiss special": ("spm", "swiss", SPECIAL, None),
    "spm symbols": ("spm", "symbols", ["<year>"], None),
    "spm bytes": ("spm", "bytes", [], None),
    "spm identity": ("spm", "identity", ["<year>"], None),
    "spm folding": ("spm", "folding", [], None),
    "spm unused": ("spm", "t5_ids", [], retire_some_pieces),
    "spm coarse": ("spm", "symbols", [], make_scores_coarse),
    "spm close": ("spm", "swiss", [], make_scores_nearly_equal),
    "spm close bytes": ("spm", "bytes", [], make_scores_nearly_equal),
    "hf xlmr": ("hf", "xlmr_json", [], None),
    "hf xlmr special": ("hf", "xlmr_json", SPECIAL, None),
    "hf swiss": ("hf", "swiss", [], None),
    "hf swiss special": ("hf", "swiss", SPECIAL, None),
    "hf identity": ("hf", "identity", [], None),
    "hf folding": ("hf", "folding", [], None),
    "hf flagged": ("hf", "plain", [], add_flagged_tokens),
    "hf bytes": ("hf", "bytes", [], turn_on_byte_fallback),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, models, tmp_path_factory):
    backend, name, special, edit = CASES[request.param]
    path = request.getfixturevalue(name) if name.startswith("xlmr") else models[name]
    folder = tmp_path_factory.mktemp("case")
    if edit and backend == "spm":
        path = edited_model(path, folder / "edited.model", edit)
    elif edit:
        path = edited_json(models.json(name), folder / "edited.json", edit)
    oracle = (SpmOracle if backend == "spm" else HfOracle)(path, special)
    return fast_engine_for(path, backend, special), oracle


@given(records=texts)
def test_awkward_text(case, records):
    engine, oracle = case
    assert encoded(engine, records) == expected(oracle, records)


def test_ties_all_along_lines_of_every_length(case):
    engine, oracle = case
    generator = random.Random(2)
    words = [*TIES * 8, *prose(3, 1, 400)[0].split(), "𓀀𓀁", "a𓀀lll", "語" * 30]
    words = [word for word in words if word not in SYMBOLS]
    # The longest pass the score at which SentencePiece starts afresh, several times.
    records = [" ".join(generator.choices(words, k=count)) for count in (3, 30, 300, 3000, 20000)]
    records += ["".join(generator.choices(words, k=8000)), *prose(4, 200)]
    assert encoded(engine, records) == expected(oracle, records)


def test_a_word_really_can_depend_on_what_came_before(xlmr_model):
    records = ["xlll", "a b c xlll", "xlll"]
    found = encoded(fast_engine_for(xlmr_model, "spm"), records)
    assert [pieces for _, pieces in found] == ["▁x ll l", "▁a ▁b ▁c ▁x l ll", "▁x ll l"]


@functools.cache
def assigned_characters():
    characters = map(chr, range(sys.maxunicode + 1))
    return [c for c in characters if unicodedata.category(c) not in ("Cs", "Cn", "Co")]


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_every_character(backend, model):
    """Also after a character that the map changes, whose grapheme cluster it may join."""
    plane = [chr(code) for code in range(0x10000) if not 0xD800 <= code < 0xE000]
    beyond = [c for c in assigned_characters() if c > "\uffff" and unicodedata.category(c) != "Lo"]
    words = [f"a{c}b\xb2{c}" for c in plane + beyond]
    records = [" ".join(words[start : start + 4]) for start in range(0, len(words), 4)]
    oracle = (SpmOracle if backend == "spm" else HfOracle)(model)
    assert encoded(fast_engine_for(model, backend), records) == expected(oracle, records)


def test_a_custom_map_that_changes_characters_which_take_in_their_neighbours(models, tmp_path):
    changed = [c for c in assigned_characters() if unicodedata.category(c) == "Cf"]
    changed += ["\u0d4e", "\U000111c2", "\U00011a84", "\u0301", "e"]
    rules = tmp_path / "rules.tsv"
    rules.write_text("".join(f"{ord(c):X}\t7A\n" for c in changed) + "61 62\t63\n")
    path = models.train("custom_map", normalization_rule_tsv=str(rules))
    shapes = ["x{0}a", "x{0} b", "{0}\u0300", "b {0}\u0300", "ab{0}{0}"]
    records = [shape.format(c) for c in changed for shape in shapes]
    for backend, oracle in (("spm", SpmOracle(path)), ("hf", HfOracle(path))):
        assert encoded(fast_engine_for(path, backend), records) == expected(oracle, records)


def test_scores_are_those_that_the_library_read_not_those_in_the_file(tmp_path, xlmr_json):
    """Its JSON parser can be a bit off, and that decides between x ll l and x l ll."""
    records = [f"{a}{b * count}" for a in "xyz1(" for b in "lo0.-*aeis" for count in range(3, 9)]
    oracle = HfOracle(xlmr_json)
    assert encoded(fast_engine_for(xlmr_json, "hf"), records) == expected(oracle, records)


def assert_unigram_agrees(vocabulary, records, tmp_path):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, 0, False))
    steps = tokenizers.pre_tokenizers
    tokenizer.pre_tokenizer = steps.Sequence([steps.WhitespaceSplit(), steps.Metaspace()])
    tokenizer.save(str(path := tmp_path / "tokenizer.json"))
    assert encoded(fast_engine_for(path, "hf"), records) == expected(HfOracle(path), records)


def test_unknowns_that_join_into_a_piece(tmp_path):
    vocabulary = [("<unk>", 30.0), ("▁", 30.0), ("ab", 25.0)]
    assert_unigram_agrees(vocabulary, ["ab abc <unk> a<unk>"], tmp_path)


def test_pieces_longer_than_a_lattice_and_words_that_overflow_one(tmp_path):
    pieces = ["<unk>", "▁", "a", "b", "ab", "aaa", "▁b", "a" * 700, "ab" * 1500, "b" * 4096]
    vocabulary = [(piece, -2.0 - number / 7) for number, piece in enumerate(pieces)]
    generator = random.Random(3)
    stems = [*pieces[1:], "c", "\t", " ", " ", "a" * 1023]
    records = ["".join(generator.choices(stems, k=count)) for count in range(1, 13)]
    assert_unigram_agrees(vocabulary, [*records, "ab ba " + "ab\tb▁a" * 4000 + " bab"], tmp_path)


@pytest.mark.parametrize("backend", ["spm", "hf"])
@pytest.mark.parametrize("cache_bytes", [0, 3000, 100_000])
def test_cache_size_never_changes_the_output(backend, cache_bytes, models):
    generator = random.Random(5)
    stems = prose(6, 1, 3000)[0].split() + AWKWARD
    # Far more distinct words than these caches hold, of every length, many of them repeated.
    words = ["".join(generator.choices(stems, k=generator.randint(1, 9))) for _ in range(5000)]
    records = [" ".join(generator.choices(words + stems, k=20)) for _ in range(800)]
    path = models["swiss"]
    engine = fast_engine_for(path, backend, ["<year>"], cache_bytes=cache_bytes)
    right = expected((SpmOracle if backend == "spm" else HfOracle)(path, ["<year>"]), records)
    assert encoded(engine, records) == right
    assert encoded(engine, records[::-1]) == right[::-1]


def test_the_cache_keeps_its_words_right_as_it_grows(models):
    records = prose(7, 300)
    right = expected(SpmOracle(models["swiss"]), records)
    engine = fast_engine_for(models["swiss"], "spm")
    chunk = Records("".join(f"{record}\n" for record in records).encode())
    for size in (1, 1 << 16, 1 << 22):
        engine.encode(Records(chunk.data * (size // len(chunk.data) + 1)))
        assert encoded(engine, records) == right


@pytest.fixture(scope="module", params=["spm", "hf"])
def small_engine(request, model):
    return fast_engine_for(model, request.param, ["<é>"])


BROKEN = [b"\x80", b"\xc3", b"\xc0\xaf", b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
fragments = st.sampled_from([*BROKEN, b" ", b"\n", "é語𓀀".encode(), "<é>".encode()])


@given(data=st.lists(fragments | st.binary(max_size=4), max_size=8).map(b"".join))
def test_bytes_are_rejected_exactly_when_python_rejects_them(small_engine, data):
    records = Records(data + b"\n")
    try:
        data.decode()
    except UnicodeDecodeError:
        with pytest.raises(InvalidTextError):
            small_engine.encode(records)
    else:
        assert small_engine.encode(records).counts().records == data.count(b"\n") + 1
