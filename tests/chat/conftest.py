import pytest
from conversations import make_model


@pytest.fixture(scope="session")
def chat_models(tmp_path_factory):
    """A model's folder, and transformers' tokenizer for it, by kind."""
    from functools import cache

    from transformers import AutoTokenizer

    @cache
    def of_kind(kind):
        folder = make_model(tmp_path_factory.mktemp(kind), kind)
        return folder, AutoTokenizer.from_pretrained(folder)

    return of_kind


@pytest.fixture
def chat_model(chat_models, work):
    return chat_models("bytes")[0]


@pytest.fixture
def oracle(chat_models):
    return chat_models("bytes")[1]
