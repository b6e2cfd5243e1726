"""The files of `olmo`. test_trainers.py has OLMo-core's own reader, and test_masks.py the masks."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from support import snapshot, wide_tokenizer

from tokenize_corpus import TokenDataset, encode, mix, verify


def ranges_of(path):
    lines = gzip.decompress(Path(path).read_bytes()).decode().splitlines()
    return [tuple(map(int, line.split(","))) for line in lines]


def test_each_document_has_its_range_at_any_chunk_size(right_ids, model):
    for size in ("300", "1MB"):
        encode("in.txt", f"{size}/", model=model, format="olmo", shard_size="20kB", chunk_size=size)
    assert snapshot("300") == snapshot("1MB")
    paths = sorted(Path("300").glob("*.npy"))
    assert [path.name for path in paths[:2]] == [f"token_ids_part_000{n}.npy" for n in (0, 1)]
    found = [
        np.fromfile(path, "<u2")[start:end].tolist()
        for path in paths
        for start, end in ranges_of(path.with_suffix(".csv.gz"))
    ]
    assert found == right_ids


@pytest.mark.parametrize(("largest", "dtype"), [(255, "u1"), (256, "<u2"), (65_536, "<u4")])
def test_the_type_is_the_narrowest_that_holds_the_vocabulary(largest, dtype, work):
    model = wide_tokenizer("wide.json", {"w0": 0, "a": 1, "b": largest})
    Path("in.txt").write_text("\na b\nb\n\n")
    options = {"model": model, "no_eos": True, "workers": 1}
    encode("in.txt", "o.npy", format="olmo", **options)
    encode("in.txt", "o.bin", format="bin", **options)
    mix("o.bin", "mixed.npy", format="olmo", workers=1)
    assert np.fromfile("o.npy", dtype).tolist() == [1, largest, largest]
    assert sorted(np.fromfile("mixed.npy", dtype)) == [1, largest, largest]
    assert ranges_of("o.csv.gz") == [(0, 2), (2, 3)]
    for path in list(Path().glob("o.[nc]*")):
        path.rename(f"renamed{path.name[1:]}")
    assert [row.tolist() for row in TokenDataset("renamed.npy")] == [
        [],
        [1, largest],
        [largest],
        [],
    ]
    verify("renamed.npy", deep=True, workers=1)
