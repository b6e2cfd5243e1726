"""tiktoken's encodings by name, from a cache that the tests fill."""

import hashlib
import json
import pickle
import shutil
import sys

import pytest
import tiktoken
from ranks import LLAMA3, TEXTS, TiktokenOracle, ranks_lines, ranks_of, small_ranks
from support import ids_of

from tokenize_corpus import Encoder, TokenizerError, UsageError, decode, encode, verify
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.loading import find_model

R50K_URL = "https://openaipublic.blob.core.windows.net/encodings/r50k_base.tiktoken"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and no network."""

    def unreachable(url):
        raise ConnectionError(url)

    monkeypatch.setattr("tiktoken.load.read_file", unreachable)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(folder := tmp_path / "cache"))
    folder.mkdir()
    return folder


@pytest.fixture
def plugin(monkeypatch):
    """Registers the encoding `small`, as a plugin would."""
    definition = {"pat_str": LLAMA3, "special_tokens": {"<|endoftext|>": 710}}
    definition["mergeable_ranks"] = small_ranks()
    tiktoken.list_encoding_names()
    monkeypatch.setitem(tiktoken.registry.ENCODING_CONSTRUCTORS, "small", definition.copy)
    return definition


def test_r50k_base_from_the_cache(cache, hub_file, corpus):
    # These are GPT-2's ranks. tiktoken accepts the file only if it has the published checksum.
    spec = json.loads(hub_file("openai-community/gpt2", "tokenizer.json").read_bytes())
    del spec["model"]["vocab"]["<|endoftext|>"]
    content = b"".join(ranks_lines(ranks_of(spec["model"]["vocab"])))
    (cache / hashlib.sha1(R50K_URL.encode()).hexdigest()).write_bytes(content)
    result = encode("in.txt", "out.txt", model="r50k_base", format="ids", eos=True, workers=1)
    right = tiktoken.get_encoding("r50k_base")
    assert ids_of("out.txt") == [[*right.encode_ordinary(line), 50256] for line in corpus]
    assert result.backend == "tiktoken"

    pickled = pickle.dumps(Encoder("r50k_base"))
    shutil.rmtree(cache)
    assert pickle.loads(pickled).encode(TEXTS[-2]) == right.encode_ordinary(TEXTS[-2])


def test_a_plugins_encoding_is_read_back_only_while_it_is_the_same(plugin, corpus):
    encode("in.txt", "out.txt", model="small", format="ids", eos=True, workers=1)
    assert ids_of("out.txt") == [[*ids, 710] for ids, _ in map(TiktokenOracle(), corpus)]
    assert verify("out.txt", deep=True, workers=1).deep
    assert list(decode("out.txt")) == corpus
    plugin["pat_str"] = r"\S+|\s"
    with pytest.raises(TokenizerError, match="not the tokenizer that made this output"):
        decode("out.txt")


@pytest.mark.parametrize(("model", "backend"), [("cl100k_base", None), ("gpt2", "tiktoken")])
def test_with_no_network_the_message_names_the_ways_on(model, backend):
    with pytest.raises(TokenizerError, match=f"TIKTOKEN_CACHE_DIR, .* with --pattern {model}"):
        Encoder(model, backend=backend)


def test_gpt2_is_the_hubs_model(monkeypatch):
    monkeypatch.setattr("tokenize_corpus.tokenizer.hub.fetch_from_hub", lambda name, *_: name)
    assert find_model(TokenizerOptions(model="gpt2")) == "gpt2"


def test_a_file_comes_before_an_encoding_of_its_name(work, models):
    shutil.copy(models.json("plain"), "cl100k_base")
    assert Encoder("cl100k_base").vocab_size == Encoder(models.json("plain")).vocab_size


def test_without_the_package_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    with pytest.raises(UsageError, match="Run: pip install tiktoken"):
        Encoder("o200k_base")
