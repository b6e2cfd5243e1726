import pytest
from support import HfOracle

from tokenize_corpus.tokenizer.tiktoken.families import FAMILIES


@pytest.fixture
def small_families(monkeypatch):
    """Lets each name of --pattern take the 700 small ranks, which load much faster."""
    for name, family in FAMILIES.items():
        monkeypatch.setitem(FAMILIES, name, lambda family=family: family()._replace(size=700))


@pytest.fixture(scope="session")
def xlmr_oracle(xlmr_model):
    return HfOracle(xlmr_model)
