"""Conversations keep their masks through a mix, and are never cut in two."""

import json
import random
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from mixes import EOS, PAD, rows_in, word_tokenizer

from tokenize_corpus import encode, verify

TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'user' %}w1 {{ m.content }} {% else %}"
    "w2 {% generation %}{{ m.content }} </s>{% endgeneration %} {% endif %}{% endfor %}"
)


@pytest.fixture
def chats(work):
    """The ids and labels of each conversation of chat.parquet."""
    draw, rows = random.Random(0), []
    with Path("chat.jsonl").open("w") as file:
        for _ in range(80):
            messages, ids, labels = [], [], []
            for _ in range(draw.randint(1, 3)):
                asked, said = (draw.choices(range(3, 1000), k=draw.randint(1, n)) for n in (12, 6))
                for role, words in (("user", asked), ("assistant", said)):
                    messages.append({"role": role, "content": " ".join(f"w{n}" for n in words)})
                ids += [1, *asked, 2, *said, EOS]
                labels += [-100] * (len(asked) + 2) + [*said, EOS]
            print(json.dumps({"messages": messages}), file=file)
            rows.append((tuple(ids), tuple(labels)))
    Path("chat.jinja").write_text(TEMPLATE)
    tokenize("chat.parquet")
    return rows


def tokenize(output, **options):
    options |= {"chat": True, "chat_template": "chat.jinja", "workers": 1}
    encode("chat.jsonl", output, model=word_tokenizer(), **options)


def sequences_in(output):
    found = []
    for row in pq.read_table(output).to_pylist():
        ids, labels = tuple(row["input_ids"]), tuple(row["labels"])
        bounds = list(accumulate(row.get("seq_lengths", [len(ids)]), initial=0))
        assert bounds[-1] == len(ids) and row["attention_mask"] == [1] * len(ids)
        found += [(ids[start:end], labels[start:end]) for start, end in pairwise(bounds)]
    return sorted(found)


def trained_in(sequences):
    return sum(label != -100 for _, labels in sequences for label in labels)


@pytest.mark.parametrize(
    "options", [{}, {"no_shuffle": True}, {"pack": 64}, {"pack": 64, "eos": True}]
)
def test_masks_are_carried_and_plain_text_is_trained_whole(options, mix, chats, code, small_parts):
    small_parts(700)
    result = mix(["chat.parquet", "code"], "out", split="valid=0.2", shard_tokens=2000, **options)
    train, valid = sequences_in("out/train"), sequences_in("out/valid")
    assert sorted(train + valid) == sorted(chats + [(row, row) for row in code])
    assert result.trained_tokens == trained_in(train)
    if "pack" in options:
        table = pq.read_table("out/train")
        assert "document_starts" not in table.column_names and not result.packing["padding_tokens"]
        assert max(map(len, table["input_ids"])) == 64 < 1.1 * result.tokens / len(table)
    verify("out", deep=True, workers=1)


def test_olmo_is_padded_without_a_loss_and_can_be_a_source(mix, chats):
    mix("chat.parquet", "packed", format="olmo", pack=64)
    ids = np.fromfile("packed/token_ids_part_0000.npy", np.uint16)
    mask = np.fromfile("packed/labels_mask_part_0000.npy", bool)
    assert (ids == PAD).any() and not len(ids) % 64
    assert sorted(ids[mask]) == sorted(n for _, labels in chats for n in labels if n != -100)
    mix("chat.parquet", "olmo", format="olmo")
    mix("olmo", "back.parquet")
    assert sequences_in("back.parquet") == sorted(chats)


def test_a_long_conversation_is_dropped_or_truncated_but_never_split(mix, chats, refused):
    job, long = partial(mix, "chat.parquet"), [row for row in chats if len(row[0]) > 12]
    for limit in ({"pack": 12}, {"max_length": 12}):
        message = f"{len(long)} are longer than 12 tokens.*--overflow drop"
        refused(job, message, output="out", **limit)
    job("dropped", pack=12, overflow="drop")
    assert sequences_in("dropped") == sorted(row for row in chats if row not in long)
    job("cut", pack=12, overflow="truncate")
    right = [(ids[:12], labels[:12]) for ids, labels in chats if set(labels[:12]) != {-100}]
    assert sequences_in("cut") == sorted(right) and len(right) < len(chats)
    refused(job, "would cut conversations", output="out", pack=64, pack_mode="concat")


def test_a_mask_is_dropped_only_if_asked(mix, chats, code, refused):
    job = partial(mix, "chat.parquet")
    refused(job, "no place for a mask.*--train-on all", output="out", format="megatron")
    job("flat", format="megatron", train_on="all")
    assert sorted(rows_in("flat")) == sorted(ids for ids, _ in chats)
    job("all.parquet", train_on="all")
    mix("flat", "again.parquet", pack=64)
    right = sorted((ids, ids) for ids, _ in chats)
    assert sequences_in("all.parquet") == sequences_in("again.parquet") == right
    refused(mix, "no SOURCE has any", sources="code", output="out", train_on="all")


def test_rows_that_hold_one_another_are_not_split_or_compared(mix, chats, code, refused):
    tokenize("each.parquet", train_on="each")
    mix(["chat.parquet", "each.parquet"], "both")
    for options in ({"split": "valid=0.1"}, {"dedup": "near"}):
        refused(mix, "--train-on each", sources="both", output="out", **options)
    refused(mix, "without --chat", sources="code", output="out", exclude="chat.parquet")


def test_a_mix_of_both_kinds_is_no_source_where_copies_matter(mix, chats, code, refused):
    mix(["chat.parquet", "code"], "blend")
    for option in ({"split": "valid=0.2"}, {"dedup": "exact"}):
        refused(partial(mix, "blend", "out"), "blend is a mix of conversations and plain", **option)


def test_rows_for_each_turn_are_never_split_even_without_their_masks(mix, chats, refused):
    tokenize("each.parquet", train_on="each")
    mix("each.parquet", "whole", train_on="all")
    refused(partial(mix, "whole", "out", split="valid=0.2"), "--split would leak")
