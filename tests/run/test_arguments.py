"""A wrong argument is a usage error, and never a raw one or a misreading."""

from functools import partial

import pytest

from tokenize_corpus import encode


@pytest.mark.parametrize("inputs", [None, 7, {"de": ["eins"]}, b"in.txt", [None], ["in.txt", 7]])
def test_inputs_of_another_kind(inputs, corpus, model, refused):
    refused(partial(encode, inputs, "out.txt", model=model), "(?i)input")


@pytest.mark.parametrize(
    "wrong",
    [{"output": None}, {"model": None}, {"workers": 1.5}, {"workers": "two"}, {"shard_size": None}],
    ids=str,
)
def test_options_of_another_kind(wrong, corpus, model, refused):
    options = {"output": "out", "model": model, "format": "bin"} | wrong
    refused(partial(encode, "in.txt", **options), "(?i)" + next(iter(wrong)).replace("_", "-"))
