"""The trainers' own readers, which need torch."""

import argparse
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace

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


def megatron_samples(line, count, length=16):
    """Gives a pasted line to the shell, and its arguments to Megatron's own dataset builder."""
    from megatron.core.datasets.blended_megatron_dataset_builder import (
        BlendedMegatronDatasetBuilder,
    )
    from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
    from megatron.core.datasets.utils import get_blend_from_list

    parser = argparse.ArgumentParser()
    for name in ("--data-path", "--train-data-path", "--valid-data-path"):
        parser.add_argument(name, nargs="*")
    parser.add_argument("--split")
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {line}"], text=True)
    given = parser.parse_args(words.splitlines())
    per_split = [given.train_data_path, given.valid_data_path, None]
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=length,
        blend=get_blend_from_list(given.data_path),
        blend_per_split=None if given.data_path else list(map(get_blend_from_list, per_split)),
        split=given.split,
        tokenizer=SimpleNamespace(vocab_size=1000, eod=2, pad=-1, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
        create_attention_mask=False,
    )
    splits = BlendedMegatronDatasetBuilder(GPTDataset, [count] * 3, lambda: True, config).build()
    return [split and [split[n]["tokens"].tolist() for n in range(count)] for split in splits]


@pytest.fixture
def words(work):
    """A tokenizer whose word wN has the id N."""
    return wide_tokenizer("words.json", {f"w{n}": n for n in range(300) if n != 2} | {"</s>": 2})


@pytest.mark.parametrize(
    ("output", "shard_size"),
    [("it's $(a b)", 1000), ("many", 1000), ("few", 6000), ("o.bin", "1GB")],
)
def test_megatron_trains_for_epochs_on_the_printed_line(output, shard_size, words):
    # Each line has 100 bytes. The last one, of two tokens, is a shard shorter than a sequence.
    lines = [" ".join([f"w{number}"] * 20) for number in range(100, 220)]
    Path("in.txt").write_text("\n".join([*lines, "w3", ""]))
    options = {"model": words, "format": "megatron", "shard_size": shard_size, "workers": 1}
    line = encode("in.txt", output, **options).trainer_line
    training, *held_out = megatron_samples(line, 5 * 120 * 21 // 16)
    seen = Counter(number for sample in training for number in sample)
    assert held_out == [None, None]
    assert all(80 <= seen[number] <= 120 for number in range(100, 220)) and seen[3] <= 16


def test_megatron_does_not_cut_new_data_by_its_cache_of_the_old(words):
    def samples(output, lengths):
        texts = (" ".join([f"w{10 + n}"] * length) for n, length in enumerate(lengths))
        result = encode(texts, output, model=words, format="megatron", workers=1)
        return megatron_samples(result.trainer_line, 20)

    samples("replaced.bin", [40] * 9)
    assert list(Path("replaced/cache").rglob("*.npy"))
    assert samples("replaced.bin", [30, 50] * 4 + [7]) == samples("new.bin", [30, 50] * 4 + [7])


def test_megatron_keeps_the_splits_of_a_mix_apart(words):
    texts = (" ".join([f"w{number}"] * 20) for number in range(10, 300))
    encode(texts, "all.bin", model=words, format="megatron", workers=1)
    splits = mix("all.bin", "run/", split="dev=0.3", shard_tokens=400, workers=1).splits
    found = megatron_samples(" ".join(split.trainer_line for split in splits.values()), 800)
    for samples, name in zip(found, ["train", "dev"], strict=False):
        assert set(np.ravel(samples)) == set(np.concatenate(TokenDataset(f"run/{name}")))


@pytest.mark.parametrize("options", [{"provenance": True}, {"pack": 50}])
def test_duckdb_reads_parquet(options, right_ids, model):
    import duckdb

    encode("in.txt", "out/", model=model, format="parquet", eos=True, shard_size="9kB", **options)
    rows = duckdb.sql("select * from 'out/*.parquet'").fetchall()
    assert [n for row in rows for n in row[0]] == [n for ids in right_ids for n in ids]


def test_lengths_count_eos_and_a_first_document_may_be_empty(megatron, work):
    model = wide_tokenizer("wide.json", {"w0": 0, "a": 1, "</s>": 70_000})
    encode(iter(["a a", "a a a"]), "out.bin", model=model, format="megatron", eos=True)
    dataset = megatron.IndexedDataset("out")
    assert dataset.sequence_lengths.tolist() == [3, 4]
    assert dataset.document_indices.tolist() == [0, 1, 2]
    assert dataset[0].tolist() == [1, 1, 70_000]
    encode(iter(["", "a"]), "empty.bin", model=model, format="megatron", no_eos=True)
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
    encode(iter(["b", "a " * (count - 1)]), "ours.ds", model=model, format="nanotron", no_eos=True)
    (folder,) = work.resolve().glob("tokenizer-*")
    theirs = TokenizedFile(
        str(work),
        "theirs.ds",
        tokenizer_name_or_path=str(folder),
        save_final_metadata=True,
        token_size=4,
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
        found[name] = [rows_of(megatron.IndexedDataset(str(p)[:-4])) for p in split.files]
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
