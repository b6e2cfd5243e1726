"""The choice of engine, and the checks that keep the fast one honest."""

import dataclasses
import math
import sys
from pathlib import Path

import pytest
from support import SpmOracle, edited_json, fields_of, snapshot

from tokenize_corpus import EngineError, UsageError, encode
from tokenize_corpus.engine.samples import sample_of
from tokenize_corpus.tokenizer.hf.spec import split_step
from tokenize_corpus.tokenizer.spm.library import SpmLibrary
from tokenize_corpus.util.records import Records

pytestmark = pytest.mark.usefixtures("kernel")


def break_rules(monkeypatch, change):
    from tokenize_corpus.engine.rules.unigram import UnigramRules

    original = UnigramRules.after

    def broken(rules, *arguments):
        return original(dataclasses.replace(rules, **change(rules)), *arguments)

    monkeypatch.setattr(UnigramRules, "after", broken)


def without_ampersand(rules):
    pairs = zip(rules.pieces, rules.scores, strict=True)
    return {"scores": [-math.inf if "&" in piece else score for piece, score in pairs]}


def misspelt(rules):
    """Right ids, wrong pieces: a token that is cut out is not matched by its piece."""
    return {"pieces": [*rules.pieces[:-1], "<wrong>"]}


@pytest.mark.parametrize("change", [without_ampersand, misspelt])
@pytest.mark.parametrize("chunk_size", [1000, "1MiB"])
def test_the_sampling_check_stops_a_broken_engine(change, chunk_size, work, model, monkeypatch):
    # 16 bytes a line, so the line that starts at byte 2**19 is one of those sampled.
    lines = ["Die Bibliothek."] * 40_000
    lines[2**15] = "Kisten & <year>"
    Path("in.txt").write_text("\n".join(lines))
    before = snapshot(work)
    break_rules(monkeypatch, change)
    monkeypatch.setattr("tokenize_corpus.engine.fast_engine.probes_for", lambda _: [])
    with pytest.raises(EngineError, match=r"in\.txt, line 32769: .*disagrees.*--engine library"):
        encode("in.txt", "out.txt", model=model, special_token="<year>", chunk_size=chunk_size)
    assert snapshot(work) == before


def test_a_record_too_long_for_the_library_is_checked_by_its_head(work, model, monkeypatch):
    Path("in.txt").write_text("Bücher & " * 100_000)
    assert encode("in.txt", "out.txt", model=model).engine == "fast"
    break_rules(monkeypatch, without_ampersand)
    monkeypatch.setattr("tokenize_corpus.engine.fast_engine.probes_for", lambda _: [])
    with pytest.raises(EngineError, match="line 1: "):
        encode("in.txt", "out.txt", model=model)


def test_a_failed_self_test_falls_back_on_the_library(corpus, model, monkeypatch):
    break_rules(monkeypatch, lambda _: {"character_map": b""})
    result = encode("in.txt", "out.txt", model=model)
    assert result.engine == "library"
    assert "self-test" in result.engine_reason
    assert fields_of("out.txt") == [SpmOracle(model)(line)[1] for line in corpus]
    with pytest.raises(UsageError, match="self-test"):
        encode("in.txt", "out.txt", model=model, engine="fast")


def test_the_self_test_notices_other_arithmetic(corpus, xlmr_model, monkeypatch):
    """As it must if a release of SentencePiece goes back to summing in another way."""
    from tokenize_corpus.tokenizer.library import Encoded

    original = SpmLibrary.encode

    def word_by_word(library, texts):
        rows = [original(library, text.split(" ")) for text in texts]
        return [Encoded(*(sum(column, []) for column in zip(*r, strict=True))) for r in rows]  # noqa: RUF017

    monkeypatch.setattr(SpmLibrary, "encode", word_by_word)
    # With these, only ties can tell the difference.
    monkeypatch.setattr("tokenize_corpus.engine.samples._AWKWARD", ())
    assert "self-test" in encode("in.txt", "out.txt", model=xlmr_model).engine_reason


@pytest.mark.parametrize("length", [40, 4000])
def test_the_sample_is_a_small_share_whatever_the_length_of_records(length):
    line = b"x" * length + b"\n"
    data = line * (2**20 // len(line))
    chunks = (Records(data, offset=number * len(data)) for number in range(1, 200))
    checked = sum(len(sample.text) for chunk in chunks for sample in sample_of(chunk))
    assert 0.0001 < checked / (199 * len(data)) < 0.0015


@pytest.mark.parametrize(
    ("name", "backend", "reason"),
    [
        ("characters", "spm", "CHAR"),
        ("phrases", "spm", "reaches across words"),
        ("no_prefix", "spm", "add_dummy_prefix"),
        ("suffix", "spm", "suffix"),
    ],
)
def test_what_is_not_shown_exact_stays_on_the_library(name, backend, reason, corpus, models):
    result = encode("in.txt", "out.txt", model=models[name], backend=backend)
    assert result.engine == "library"
    assert reason in result.engine_reason
    with pytest.raises(UsageError, match=f"--engine fast.*{reason}"):
        encode("in.txt", "other.txt", model=models[name], backend=backend, engine="fast")
    assert not Path("other.txt").exists()


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda spec: spec.update(normalizer={"type": "ByteLevel"}), "normaliser ByteLevel"),
        (lambda spec: spec.update(pre_tokenizer={"type": "UnicodeScripts"}), "UnicodeScripts"),
        (lambda spec: spec.update(pre_tokenizer=split_step(r"a\b", "Isolated")), r"at '\\b'"),
        (lambda spec: spec.update(pre_tokenizer=split_step("a*", "Isolated")), "empty string"),
        (lambda spec: spec["model"].update(byte_fallback=True), "every byte"),
        (lambda spec: spec["model"]["vocab"].append(["zzz", -1e300]), "extreme"),
    ],
)
def test_other_hf_pipelines_stay_on_the_library(edit, reason, corpus, work, models):
    path = edited_json(models.json("plain"), work / "edited.json", edit)
    assert reason in encode("in.txt", "out.txt", model=path).engine_reason


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_a_map_with_a_rule_across_a_space_stays_on_the_library(kind, corpus, work, models):
    (work / "rules.tsv").write_text("61 20 62\t63\n")
    path = models.train(f"space_{kind}", normalization_rule_tsv="rules.tsv", model_type=kind)
    assert "space" in encode("in.txt", "out.txt", model=path).engine_reason


def test_a_backend_without_rules_stays_on_the_library(corpus, model, monkeypatch):
    monkeypatch.setattr(SpmLibrary, "backend", "other")
    assert (
        "no rules for the other backend" in encode("in.txt", "out.txt", model=model).engine_reason
    )


def test_without_the_kernel_the_library_runs_and_says_why(corpus, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenize_corpus.engine.fast_engine", None)
    result = encode("in.txt", "out.txt", model=model)
    assert (result.engine, result.records) == ("library", len(corpus))
    assert "compiler" in result.engine_reason
