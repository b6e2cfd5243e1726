import pytest

from tokenize_corpus.tokenizer.tiktoken.families import FAMILIES


@pytest.fixture
def small_families(monkeypatch):
    """Lets each name of --pattern take the 700 small ranks, which load much faster."""
    for name, family in FAMILIES.items():
        monkeypatch.setitem(FAMILIES, name, lambda family=family: family()._replace(size=700))
