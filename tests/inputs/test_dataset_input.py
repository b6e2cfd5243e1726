"""Hugging Face datasets as inputs, from a folder."""

import pytest
from support import local_dataset

from tokenize_corpus import InputError, UsageError


@pytest.fixture(autouse=True)
def news(work, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    local_dataset("news", "de", train=["eins\nzwei", ""], validation=["drei"], test=[None, "vier"])


def test_splits_in_order_and_nested_fields(records_in):
    assert records_in("dataset:news") == ["eins\nzwei", ""]
    assert records_in("dataset:news:de:validation+train") == ["drei", "eins\nzwei", ""]
    assert records_in("dataset:news::validation", text_field="meta.split") == ["validation"]
    assert records_in("dataset:news::test", on_error="skip") == ["vier"]
    filled = records_in("dataset:news::test", template="{meta.split}: {text}", on_error="replace")
    assert filled == ["", "test: vier"]


@pytest.mark.parametrize(
    ("address", "options", "message"),
    [
        ("news::test", {}, "row 1: the field 'text' is null"),
        ("news::train+dev", {}, "cannot read .*dev"),
        ("news:fr", {}, "cannot read .*'fr'"),
        ("news", {"text_field": "body"}, r"no field 'body' \(found: text, meta.split\)"),
    ],
)
def test_what_is_wrong_is_named(address, options, message, records_in):
    with pytest.raises(InputError, match=message):
        records_in(f"dataset:{address}", **options)


def test_a_missing_extra(records_in, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.util.errors.find_spec", lambda _: None)
    with pytest.raises(UsageError, match="pip install datasets"):
        records_in("dataset:news")
