"""Vocabulary files that come with no tokenizer.json and no config."""

import json
import re
from pathlib import Path

import pytest
from ranks import TEXTS, small_bpe
from support import BOM, HfOracle, load, write_files
from transformers import GPT2Tokenizer

from tokenize_corpus import TokenizerError, UsageError, decode, encode, verify


@pytest.fixture
def folder(work):
    Path("m").mkdir()
    small_bpe().save_model("m")
    return Path("m")


def add_to_vocabulary(*tokens):
    vocabulary = json.loads(Path("m/vocab.json").read_bytes())
    vocabulary |= {token: number for number, token in enumerate(tokens, len(vocabulary))}
    Path("m/vocab.json").write_text(json.dumps(vocabulary))


@pytest.mark.parametrize("model", ["m", "m/vocab.json", "m/merges.txt"])
def test_vocabulary_and_merges_are_gpt2s_pipeline(model, folder, tokenize, engine):
    add_to_vocabulary("<|endoftext|>")
    right = GPT2Tokenizer.from_pretrained(folder)
    rows = tokenize(TEXTS, model=model, eos=True, engine=engine)
    assert [ids for ids, _ in rows] == [[*right.encode(text), right.eos_token_id] for text in TEXTS]


def test_such_an_output_is_read_back(folder, corpus):
    encode("in.txt", "out.txt", model=folder, workers=1)
    assert verify("out.txt", deep=True, workers=1).deep
    assert list(decode("out.txt")) == corpus


def test_eos_is_never_an_id_that_the_vocabulary_lacks(folder, tokenize):
    with pytest.raises(UsageError, match="does not say which token is its EOS"):
        tokenize([""], model=folder, eos=True)
    add_to_vocabulary("</s>", "<|endoftext|>")
    assert tokenize([""], model=folder, eos=True) == [([700], ["</s>"])]


def test_a_whole_tokenizer_may_be_called_vocab_json(work, models):
    Path("vocab.json").write_bytes(models.json("plain").read_bytes())
    assert load("vocab.json").encode(["Der Bund"]) == [HfOracle("vocab.json")("Der Bund")]


def test_files_as_windows_saves_them(folder):
    for path in folder.iterdir():
        path.write_bytes(BOM + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    rows = load(folder).encode(TEXTS)
    assert [row.ids for row in rows] == [small_bpe().encode(text).ids for text in TEXTS]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("merges.txt", b"#version: 0.2\ne r\ne\n", "merges.txt as a list of merges: line 3 is not"),
        ("merges.txt", b"e \xff\n", "line 1 is not two pieces"),
        ("merges.txt", b"", "merges.txt as a list of merges: it is empty"),
        ("merges.txt", None, "Put its merges.txt beside it"),
        ("vocab.json", None, "Put its vocab.json beside it"),
        ("vocab.json", b'{"a": 0, "b": 1}', "not a byte-level vocabulary"),
        ("vocab.json", b'{"a": 0, "b', "vocab.json as a JSON file"),
    ],
)
def test_a_damaged_or_missing_file_is_named(name, content, message, folder):
    (folder / name).unlink() if content is None else (folder / name).write_bytes(content)
    with pytest.raises(TokenizerError, match=message):
        load(folder)


@pytest.mark.parametrize("model", ["m", "m/vocab.txt"])
def test_the_message_for_a_vocab_txt_tells_what_to_put_beside_it(model, work):
    write_files({"m/vocab.txt": b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nBund\nbund\n"})
    with pytest.raises(TokenizerError, match="does not say whether to lowercase") as raised:
        load(model)
    config = re.search("{.*}", str(raised.value))[0]
    for text, ids in ((config, [6]), (config.replace("true", "false"), [5])):
        Path("m/tokenizer_config.json").write_text(text)
        assert load(model).encode(["Bund"])[0].ids == ids
