"""Where a trainer sees no boundary between records, a token marks it."""

from functools import partial
from itertools import chain

import pytest
from support import SpmOracle, wide_tokenizer

from tokenize_corpus import TokenDataset, encode, verify

NEED_A_SEPARATOR = [
    *({"format": name} for name in ("megatron", "bin", "llmc", "nanotron")),
    {"format": "parquet", "pack": 64},
]


def ids_written(model, **options):
    encode("in.txt", "out", model=model, workers=1, overwrite=True, **options)
    verify("out", deep=True, workers=1)
    return [number for row in TokenDataset("out") for number in row.tolist()]


@pytest.mark.parametrize("options", NEED_A_SEPARATOR, ids=str)
def test_eos_follows_each_record_unless_the_user_decides(options, corpus, model):
    library = SpmOracle(model).processor
    for flags, added in [({}, {"add_eos": True}), ({"bos": True}, {"add_bos": True})]:
        assert ids_written(model, **options, **flags) == [*chain(*library.encode(corpus, **added))]
    assert ids_written(model, **options, no_eos=True) == [*chain(*library.encode(corpus))]


def test_rows_that_show_their_ends_get_none(corpus, model):
    assert ids_written(model, format="parquet") == [
        *chain(*SpmOracle(model).processor.encode(corpus))
    ]


def test_a_tokenizer_with_no_eos_is_refused(corpus, refused):
    model = wide_tokenizer("words.json", {"w0": 0, "end": 1})
    job = partial(encode, "in.txt", "out.bin", model=model, format="bin", workers=1)
    refused(job, "--eos-token.*--no-eos")
    refused(job, "--no-eos does not go with", no_eos=True, eos=True)
    assert job(eos_token="end").tokens == job(no_eos=True).tokens + len(corpus)
