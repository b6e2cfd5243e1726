"""The ids equal those of Meta's, Qwen's and Mistral's own packages, on their published files."""

import runpy
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from ranks import TEXTS
from support import SpmOracle, load

from tokenize_corpus import Encoder

pytestmark = pytest.mark.trainers


def file_of(package, name):
    return Path(find_spec(package).origin).parent / name


def control_ids(library):
    return {token: library.token_id(token) for token in library.control_tokens}


def ids_of(path, **options):
    return [row.tolist() for row in Encoder(path, engine="fast", **options).encode_batch(TEXTS)]


@pytest.mark.parametrize("name", ["llama3", "llama4"])
def test_llama(name):
    path = file_of("llama_models", f"{name}/tokenizer.model")
    theirs = import_module(f"llama_models.{name}.tokenizer").Tokenizer(path)
    ours = load(path, pattern=name)
    assert (control_ids(ours), ours.pattern) == (theirs.special_tokens, theirs.model._pat_str)
    assert (ours.token_id(ours.boundary_token("pad")), ours.id_count()) == (
        theirs.pad_id,
        theirs.n_words,
    )
    right = [theirs.encode(text, bos=True, eos=True) for text in TEXTS]
    assert ids_of(path, pattern=name, bos=True, eos=True) == right


def test_qwen(monkeypatch):
    # Importing the package would need all that its agents depend on.
    source = file_of("qwen_agent", "utils/tokenization_qwen.py")
    monkeypatch.setitem(sys.modules, "qwen_agent.log", SimpleNamespace(logger=None))
    theirs, path = runpy.run_path(source)["tokenizer"], source.with_name("qwen.tiktoken")
    ours = load(path, pattern="qwen2")
    assert (control_ids(ours), ours.pattern) == (theirs.special_tokens, theirs.tokenizer._pat_str)
    right = [[*theirs.encode(text), theirs.eod_id] for text in TEXTS]
    assert ids_of(path, pattern="qwen2", match_specials=True, eos=True) == right


def test_tekken():
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path = file_of("mistral_common", "data/tekken_240911.json")
    theirs, ours = Tekkenizer.from_file(path), load(path)
    assert control_ids(ours) == {theirs.id_to_piece(n): n for n in range(theirs.num_special_tokens)}
    assert (ours.token_id(ours.boundary_token("pad")), ours.id_count()) == (
        theirs.pad_id,
        theirs.n_words,
    )
    right = [theirs.encode(text, bos=True, eos=True) for text in TEXTS]
    assert ids_of(path, bos=True, eos=True) == right


def test_a_folder_with_only_mistrals_model(tmp_path):
    path = file_of("mistral_common", "data/mistral_instruct_tokenizer_240323.model.v3")
    (tmp_path / "tokenizer.model.v3").symlink_to(path)
    assert ids_of(tmp_path) == [ids for ids, _ in map(SpmOracle(path), TEXTS)]
