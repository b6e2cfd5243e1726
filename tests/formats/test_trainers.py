"""The trainers' own readers, which need torch."""

import shlex
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import SpmOracle, run_guide, wide_tokenizer

from tokenize_corpus import TokenDataset, encode, mix

pytestmark = [pytest.mark.trainers, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def megatron():
    from megatron.core.datasets import indexed_dataset

    return indexed_dataset


def rows_of(dataset):
    return [dataset[number].tolist() for number in range(len(dataset))]


@pytest.mark.parametrize("dtype", [None, "int32", "int64"])
def test_megatron_files_equal_those_of_its_own_builder(dtype, megatron, right_ids, model):
    import torch

    encode("in.txt", "ours.bin", model=model, format="megatron", eos=True, dtype=dtype)
    assert rows_of(megatron.IndexedDataset("ours")) == right_ids
    fitting = megatron.DType.optimal_dtype(len(SpmOracle(model).processor))
    builder = megatron.IndexedDatasetBuilder("theirs.bin", getattr(np, dtype) if dtype else fitting)
    for ids in right_ids:
        builder.add_document(torch.tensor(ids), [len(ids)])
    builder.finalize("theirs.idx")
    for suffix in ("bin", "idx"):
        assert Path(f"ours.{suffix}").read_bytes() == Path(f"theirs.{suffix}").read_bytes()


@pytest.mark.parametrize("shard_size", ["3kB", "20kB"])
def test_the_printed_data_path_opens_every_shard(shard_size, megatron, corpus, model):
    from megatron.core.datasets.utils import get_blend_from_list

    lines = [""] * 4000 + corpus + [""] * 4000
    Path("in.txt").write_text("".join(f"{line}\n" for line in lines))
    result = encode("in.txt", "it's $(a b)", model=model, format="megatron", shard_size=shard_size)
    script = f"printf '%s\\n' {result.trainer_line}"
    option, *arguments = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
    prefixes, weights = get_blend_from_list(arguments)
    assert (option, weights, len(prefixes)) == ("--data-path", None, len(result.files))
    oracle = SpmOracle(model)
    found = [row for prefix in prefixes for row in rows_of(megatron.IndexedDataset(prefix))]
    assert found == [oracle(line)[0] for line in lines]


def test_lengths_count_eos_and_a_first_document_may_be_empty(megatron, work):
    model = wide_tokenizer("wide.json", {"w0": 0, "a": 1, "</s>": 70_000})
    encode(iter(["a a", "a a a"]), "out.bin", model=model, format="megatron", eos=True)
    dataset = megatron.IndexedDataset("out")
    assert dataset.sequence_lengths.tolist() == [3, 4]
    assert dataset.document_indices.tolist() == [0, 1, 2]
    assert dataset[0].tolist() == [1, 1, 70_000]
    encode(iter(["", "a"]), "empty.bin", model=model, format="megatron")
    assert rows_of(megatron.IndexedDataset("empty")) == [[], [1]]
    encode(iter(["a a", "a"]), "packed.bin", model=model, format="megatron", eos=True, pack=4)
    assert rows_of(megatron.IndexedDataset("packed")) == [[1, 1, 70_000, 1], [70_000]]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        *((name, "fork") for name in ("pieces", "ids", "parquet", "megatron", "bin")),
        ("parquet", "spawn"),
    ],
)
def test_a_data_loader_with_workers(name, start, right_ids, model):
    from torch.utils.data import DataLoader

    encode("in.txt", "out", model=model, format=name, eos=True, shard_size="9kB")
    dataset = TokenDataset("out")
    assert dataset[0].tolist() == right_ids[0]
    loader = DataLoader(dataset, shuffle=True, num_workers=2, multiprocessing_context=start)
    assert sorted(batch[0].tolist() for batch in loader) == sorted(right_ids)


def test_the_guide_with_its_data_loader(demo_files):
    assert "torch.Size([4, 128])" in run_guide("docs/training-data.md", ["python"])


@pytest.mark.parametrize("count", [1, 999, 1234, 99_960, 1_234_567])
def test_nanotron_files_equal_those_of_datatroves_writer(count, work):
    from datatrove.pipeline.tokens.tokenizer import TokenizedFile

    model = wide_tokenizer("wide.json", {"w0": 0, "a": 1, "b": 70_000})
    encode(iter(["b", "a " * (count - 1)]), "ours.ds", model=model, format="nanotron")
    theirs = TokenizedFile(
        str(work), "theirs.ds", tokenizer_name_or_path=model, save_final_metadata=True, token_size=4
    )
    for ids in ([70_000], [1] * (count - 1)):
        theirs.write(ids, None)
    theirs.close()
    for suffix in ("ds", "ds.index", "ds.metadata"):
        assert Path(f"ours.{suffix}").read_bytes() == Path(f"theirs.{suffix}").read_bytes()


def test_the_real_readers_open_a_mix_of_our_files_and_megatrons_own(megatron, right_ids, model):
    import torch
    from datatrove.utils.dataset import DatatroveFolderDataset

    encode("in.txt", "ours", model=model, format="megatron", eos=True)
    builder = megatron.IndexedDatasetBuilder("theirs.bin", np.int32)
    theirs = [[*ids[-2::-1], ids[-1]] for ids in right_ids]
    for ids in theirs:  # Each document is two sentences.
        builder.add_document(torch.tensor(ids), [len(ids) // 2, len(ids) - len(ids) // 2])
    builder.finalize("theirs.idx")
    job = partial(mix, ["ours", "theirs"], model=model, split="valid=0.2", shard_tokens=9000)
    found = {}
    for name, split in job("megatron").splits.items():
        option, *prefixes = shlex.split(split.trainer_line)
        assert option == f"--{name}-data-path"
        found[name] = [rows_of(megatron.IndexedDataset(prefix)) for prefix in prefixes]
    rows = [row for shards in found.values() for shard in shards for row in shard]
    assert sorted(rows) == sorted(right_ids + theirs) and len(found["train"]) > 2

    folder = job("nanotron", format="nanotron").manifest.parent
    dataset = DatatroveFolderDataset(str(folder), 63, "*.ds", return_positions=True)
    right = []
    for shard in found["train"]:
        ids = [(number, position) for row in shard for position, number in enumerate(row)]
        for window in (ids[at : at + 64] for at in range(0, len(ids) - 63, 64)):
            right.append([(n, min(position, at)) for at, (n, position) in enumerate(window)])
    items = (dataset[number] for number in range(len(dataset)))
    pairs = (zip(i["input_ids"].tolist(), i["positions"].tolist(), strict=True) for i in items)
    assert list(map(list, pairs)) == right
