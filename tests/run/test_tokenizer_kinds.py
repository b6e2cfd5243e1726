"""What a job adds to a tokenizer: its pattern is a setting, and its config may grow later."""

import json
from pathlib import Path

import pytest
from ranks import LLAMA3, TiktokenOracle, small_bpe, write_ranks
from support import ids_of, run

from tokenize_corpus import UsageError, encode, verify


def test_a_ranks_file_is_encoded_verified_and_decoded(corpus):
    options = ["--model", write_ranks(), "--pattern", LLAMA3, "--format", "ids"]
    run(*options, "in.txt", "out.txt")
    oracle = TiktokenOracle()
    assert ids_of("out.txt") == [oracle(line)[0] for line in corpus]
    assert verify("out.txt", deep=True).records == len(corpus)
    assert run("decode", "out.txt").stdout == Path("in.txt").read_bytes()


def test_another_pattern_is_another_job(corpus):
    options = {"model": write_ranks(), "format": "parquet"}
    encode("in.txt", "out/", pattern=r"\S+|\s+", **options)
    with pytest.raises(UsageError, match="another job"):
        encode("in.txt", "out/", pattern=r"\S|\s", **options)


def test_an_output_made_without_the_configs_tokens_verifies_as_it_was_made(work):
    Path("m").mkdir()
    Path("in.txt").write_text("a <new> b\n")
    small_bpe().save("m/tokenizer.json")
    encode("in.txt", "before.txt", model="m", format="ids")
    tokens = {str(number := small_bpe().get_vocab_size()): {"content": "<new>"}}
    Path("m/tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": tokens}))
    encode("in.txt", "after.txt", model="m", format="ids")
    assert number in ids_of("after.txt")[0]
    assert ids_of("before.txt") == [small_bpe().encode("a <new> b").ids]
    assert verify("before.txt", deep=True).records == verify("after.txt", deep=True).records == 1
