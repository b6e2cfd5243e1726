"""For BPE, WordPiece and the rest too, the kernel equals the library on every record."""

import json
import sys
import threading
import unicodedata
from itertools import pairwise
from pathlib import Path

import pytest
from direct_calls import (
    SPECIAL,
    add_flagged_tokens,
    encoded,
    expected,
    fast_engine_for,
    rounds,
    texts,
)
from drawing import draw_merges, joined
from hypothesis import given
from pipelines import BYTES, BYTES_ALONE, PIPELINES, awkward_lines, trained
from support import HfOracle, SpmOracle, edited_json, prose
from tokenizers import Tokenizer, models, normalizers
from tokenizers import pre_tokenizers as pre

from tokenize_corpus import InputError, encode, export
from tokenize_corpus.util.errors import InvalidTextError
from tokenize_corpus.util.records import Records

pytestmark = pytest.mark.usefixtures("no_sampling_check")

# Backend, model, special tokens.
CASES = {
    **{name: ("hf", name, []) for name in PIPELINES},
    **{
        f"{name} special": ("hf", name, SPECIAL)
        for name in ("gpt2", "cased bert", "llama2", "mistral")
    },
    **{f"{name} flagged": ("hf", name, []) for name in ("gpt2", "qwen", "bert", "mistral")},
    **{f"spm {name}": ("spm", name, []) for name in ("bpe", "bpe_symbols", "bpe_identity")},
    **{f"spm {name}": ("spm", name, []) for name in ("llama", "llama_no_prefix")},
    **{f"spm {name}": ("spm", name, []) for name in ("bpe_phrases", "bpe_spaces", "bpe_no_prefix")},
    **{f"converted {name}": ("hf", name, []) for name in ("bpe", "bpe_symbols", "bpe_phrases")},
    **{f"spm {name} special": ("spm", name, SPECIAL) for name in ("bpe_symbols", "llama")},
    "hub gpt2": ("hf", "openai-community/gpt2", []),
    "hub smol": ("hf", "HuggingFaceTB/SmolLM2-135M-Instruct", []),
    "hub roberta": ("hf", "FacebookAI/roberta-base", []),
    "hub bert": ("hf", "google-bert/bert-base-multilingual-cased", []),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    backend, name, special = CASES[request.param]
    folder = tmp_path_factory.mktemp("case")
    if backend == "spm":
        path = request.getfixturevalue("models")[name]
    elif request.param.startswith("converted"):
        source = request.getfixturevalue("models")[name]
        export(path := folder / "converted.json", model=source, to="hf")
    elif name in PIPELINES:
        path = trained(folder, *PIPELINES[name])
    else:
        path = request.getfixturevalue("hub_file")(name, "tokenizer.json")
    if request.param.endswith("flagged"):
        path = edited_json(path, folder / "flagged.json", add_flagged_tokens)
    oracle = (SpmOracle if backend == "spm" else HfOracle)(path, special)
    # The small cache is overrun many times.
    return fast_engine_for(path, backend, special, cache_bytes=20_000), oracle


@given(records=texts)
def test_awkward_text(case, records):
    engine, oracle = case
    assert encoded(engine, records) == expected(oracle, records)


def test_many_words_and_long_ones(case):
    engine, oracle = case
    records = [*awkward_lines(1, 600), *prose(2, 100), "l" * 5000, "Brücke語" * 900 + " a ▁ b"]
    assert encoded(engine, records) == expected(oracle, records)


def test_invalid_text_is_rejected(case):
    for broken in (b"a \xc3 b\n", b"\xe2\x80 b\n", b"a \x80\n", b"a " + b"x" * 99 + b"\xf0 \n"):
        with pytest.raises(InvalidTextError):
            case[0].encode(Records(broken))


def test_every_character_is_of_the_kind_that_the_library_says(tmp_path):
    """Each merge here joins two bytes, so any cut that the pattern does not make shows."""
    alphabet = sorted(pre.ByteLevel.alphabet())
    merges = [(left, right) for left in "a1.Ġ" for right in alphabet]
    pieces = [*alphabet, *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges))
    tokenizer.pre_tokenizer = pre.Sequence([pre.Digits(True), BYTES])
    tokenizer.save(str(path := tmp_path / "pairs.json"))
    codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0x20000, sys.maxunicode, 257)]
    words = [f"a{c}.{c} {c}a" for c in map(chr, codes)]
    records = ["".join(words[start : start + 20]) for start in range(0, len(words), 20)]
    assert encoded(fast_engine_for(path, "hf"), records) == expected(HfOracle(path), records)


@pytest.mark.parametrize("name", ["bert-base-multilingual-cased", "bert-base-uncased"])
def test_every_character_in_a_word_of_bert(name, hub_file):
    path = hub_file(f"google-bert/{name}", "tokenizer.json")
    words = [f"a{c}b {c}{c}" for c in map(chr, [*range(0xD800), *range(0xE000, 0x10400)])]
    records = [" ".join(words[start : start + 20]) for start in range(0, len(words), 20)]
    records += ["a" * 100, "a" * 101, "[MASK], x[CLS]y [cls] ##a <\u0338 語\u3099"]
    assert encoded(fast_engine_for(path, "hf"), records) == expected(HfOracle(path), records)


@pytest.mark.parametrize("form", ["NFC", "NFKD"])
def test_every_character_that_unicode_normalisation_touches(form, tmp_path):
    """Each stands after a letter that it may compose with, and among marks that it may pass."""
    path = trained(tmp_path, "bpe", [getattr(normalizers, form)()], [BYTES])
    characters = map(chr, range(0x30000))
    touched = [c for c in characters if unicodedata.decomposition(c) or unicodedata.combining(c)]
    touched += map(chr, [*range(0x1100, 0x1200), 0xAC00, 0xAC01])
    words = [f"e{c}\u0323 \u1100{c}\u0301{c}" for c in touched]
    records = ["".join(words[start : start + 20]) for start in range(0, len(words), 20)]
    assert encoded(fast_engine_for(path, "hf"), records) == expected(HfOracle(path), records)


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_word_whose_last_letter_decides_its_first_token(order, tmp_path):
    """Merging from the right, every window of the kernel has to be done again."""
    letters = [chr(0x4E00 + number) for number in range(700)]
    merges = list(pairwise(letters))[::order]
    pieces = [*letters, *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges))
    tokenizer.save(str(path := tmp_path / "chain.json"))
    records = ["".join(letters[:count]) * 2 for count in (*range(58, 68), 125, 126, 699, 700)]
    assert encoded(fast_engine_for(path, "hf"), records) == expected(HfOracle(path), records)


def test_characters_whose_bytes_a_neighbour_may_take_first(tmp_path):
    """Merges of bytes are drawn in any order, within characters and across them."""
    path, spell = tmp_path / "bytes.json", BYTES_ALONE.pre_tokenize_str
    for seed, generator in rounds(150):
        records = ["".join(generator.choices("aéèд語誌", k=8)) for _ in range(40)]
        words = [list(spell(text)[0][0]) for text in records]
        pieces = sorted({byte for word in words for byte in word})
        merges = [tuple(map(joined, pair)) for pair in draw_merges(generator, words)]
        pieces = dict.fromkeys([*pieces, *map("".join, merges)])
        tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges))
        tokenizer.pre_tokenizer = BYTES_ALONE
        tokenizer.save(str(path))
        found = encoded(fast_engine_for(path, "hf"), records)
        assert found == expected(HfOracle(path), records), seed


def test_other_threads_run_while_the_kernel_does(tmp_path):
    engine = fast_engine_for(trained(tmp_path, "bpe", [], []), "hf")
    encoder, records = engine._idle[0], b"Der Bund\n" * 50_000
    go, interval = threading.Event(), sys.getswitchinterval()
    thread = threading.Thread(target=go.wait)
    thread.start()
    sys.setswitchinterval(1000)  # Nothing but the kernel then gives the GIL away.
    try:
        go.set()
        assert any(encoder.encode(records, 10) and not thread.is_alive() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)


def test_an_added_token_that_is_normalised_into_two_words(hub_file, tokenize, tmp_path):
    bert = hub_file("google-bert/bert-base-multilingual-cased", "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(bert))
    tokenizer.add_tokens(["New\u00a0York"])
    tokenizer.save(str(path := tmp_path / "added.json"))
    assert tokenize(["I love New York"], model=path)[0][0] == [146, 16138, 119547]


def test_pieces_that_share_an_id_are_left_to_the_library(work, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.engine.fast_engine.probes_for", lambda _: [])
    model = {"type": "BPE", "vocab": {"a": 0, "b": 0, "c": 1}, "merges": []}
    Path("shared.json").write_text(json.dumps({"model": model}))
    Path("in.txt").write_text("abc\n")
    result = encode("in.txt", "out.txt", model="shared.json", format="ids")
    assert "share an id" in result.engine_reason
    assert Path("out.txt").read_text() == "0 0 1\n"


def test_a_word_that_the_library_rejects_is_named_by_its_record(work, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.engine.fast_engine.probes_for", lambda _: [])
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "b": 1}, unk_token="absent"))
    tokenizer.pre_tokenizer = pre.Whitespace()
    tokenizer.save("words.json")
    Path("in.txt").write_text("a b\nb a\na c\n")
    with pytest.raises(InputError, match="line 3: the tokenizer rejects it"):
        encode("in.txt", "out.txt", model="words.json", engine="fast")
