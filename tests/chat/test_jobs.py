"""Conversations in whole jobs: formats, resuming, clusters, checking, counting and `Encoder`."""

import pickle
import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from conversations import (
    CALLING,
    HARD,
    PLAIN,
    TOOLS,
    encode,
    encoded,
    expected,
    record_of,
    rows_in,
    tagged,
    untagged,
    write_records,
)
from support import ids_of, page, run, run_guide, snapshot

import tokenize_corpus
from tokenize_corpus import Encoder, InputError, TokenizerError, UsageError, VerificationError

RECORDS = list(map(record_of, HARD.values()))
DATED = "{{ strftime_now('%d %B %Y') }}" + untagged("headers")


@pytest.fixture
def right(oracle):
    return [expected(oracle, messages, tagged("headers")) for messages in HARD.values()]


def test_the_command_line(chat_model, right):
    arguments = "--model", chat_model, "--chat", write_records(RECORDS * 30)
    said = run(*arguments, "--workers=2", "--chunk-size=5kB", "out.parquet").stderr
    assert rows_in("out.parquet") == right * 30
    trained = f"{30 * sum(sum(mask) for _, mask in right):,}"
    assert f"trained {trained}" in " ".join(said.split())
    assert f"{trained} of them are trained" in run("count", *arguments).stdout.decode()


def test_olmo(chat_model, right):
    encode(chat_model, RECORDS, output="out", format="olmo")
    ids, mask = (np.concatenate(column).tolist() for column in zip(*right, strict=True))
    assert np.fromfile("out/token_ids_part_0000.npy", np.uint16).tolist() == ids
    assert np.fromfile("out/labels_mask_part_0000.npy", bool).tolist() == mask


def test_a_format_without_masks_needs_train_on_all(chat_model, right):
    with pytest.raises(UsageError, match=r"no place for a mask.*--train-on all"):
        encode(chat_model, RECORDS, output="out.bin", format="bin")
    encode(chat_model, RECORDS, output="out.bin", format="bin", train_on="all")
    assert np.fromfile("out.bin", np.uint16).tolist() == [id for ids, _ in right for id in ids]
    encode(chat_model, RECORDS, output="out.txt", format="ids", train_on="all")
    assert ids_of("out.txt") == [ids for ids, _ in right]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eos": True}, "--eos does not go with --chat"),
        ({"bos_token": "<s>"}, "--bos-token does not go with --chat"),
        ({"pack": 64}, "mix --pack"),
        ({"keep_field": "labels"}, "--chat writes that column"),
        ({"chat": False, "train_on": "last"}, "--train-on is for conversations"),
        ({"chat": False, "chat_var": "a=1"}, "--chat-var is for conversations"),
    ],
)
def test_options_that_do_not_fit(chat_model, options, message):
    with pytest.raises(UsageError, match=message):
        encode(chat_model, RECORDS, **options)


def test_a_tokenizer_of_another_backend(model, work):
    with pytest.raises(UsageError, match="--chat needs --backend hf"):
        encode(model, RECORDS, untagged("headers"))


def set_the_day(monkeypatch, day):
    today = type("date", (date,), {"today": lambda: date(2031, 5, day)})
    for module in ("loading", "engine"):
        monkeypatch.setattr(f"tokenize_corpus.chat.{module}.date", today)


def test_a_job_keeps_the_date_of_its_first_run(chat_model, oracle, monkeypatch):
    name = write_records(RECORDS * 4)
    options = {"output": "out", "format": "parquet", "shard_size": 4000, "overwrite": False}
    set_the_day(monkeypatch, 1)
    encode(chat_model, name, DATED, task="0/2", **options)
    set_the_day(monkeypatch, 2)
    assert encode(chat_model, name, DATED, **options).resumed_bytes
    finished = snapshot("out")
    days = [oracle.decode(ids)[:11] for ids, _ in rows_in("out")]
    assert days == ["01 May 2031"] * len(RECORDS) * 4
    assert encode(chat_model, name, DATED, **options).up_to_date and snapshot("out") == finished
    with pytest.raises(UsageError, match="another job"):
        encode(chat_model, name, DATED + " ", **options)
    Path("template.jinja").unlink()
    tokenize_corpus.verify("out", deep=True, workers=1)


def test_a_deep_check_compares_masks(chat_model, monkeypatch):
    encode(chat_model, [*RECORDS, {}], train_on="each", on_error="replace")
    tokenize_corpus.verify("out.parquet", deep=True, workers=1)
    with monkeypatch.context() as patch:
        from tokenize_corpus.chat.masks import Masker

        mask = Masker.mask
        patch.setattr(Masker, "mask", lambda *arguments: np.roll(mask(*arguments), 1))
        encode(chat_model, RECORDS)
    with pytest.raises(VerificationError, match="record 1 of"):
        tokenize_corpus.verify("out.parquet", deep=True, workers=1)


def test_on_a_cluster(chat_model, right):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="tcp", host="127.0.0.1"
    ) as cluster:
        options = {"format": "parquet", "shard_size": 1000, "scheduler": cluster.scheduler_address}
        encode(chat_model, RECORDS, output="out", **options)
    assert rows_in("out") == right


def test_through_a_mix(chat_model, right):
    encode(chat_model, RECORDS * 2)
    tokenize_corpus.mix(["out.parquet"], "packed.parquet", dedup="exact", pack=1024, workers=1)
    lengths = pq.read_table("packed.parquet")["seq_lengths"].to_pylist()
    found = [
        (ids[end - length : end], mask[end - length : end])
        for (ids, mask), own in zip(rows_in("packed.parquet"), lengths, strict=True)
        for length, end in zip(own, np.cumsum(own), strict=True)
    ]
    assert sorted(found) == sorted(right) and len(lengths) < len(right)


def test_counting(chat_model, oracle, right):
    name = write_records([*RECORDS, {}])
    with pytest.raises(InputError, match=f"line {len(RECORDS) + 1}: it has no field"):
        tokenize_corpus.count(name, model=chat_model, chat=True, workers=1)
    counted = tokenize_corpus.count(
        name, model=[chat_model] * 2, chat=True, on_error="skip", workers=1
    )
    texts = [
        oracle.apply_chat_template(r["messages"], r.get("tools"), tokenize=False) for r in RECORDS
    ]
    assert counted.bad_records == 1
    for figures in counted.tokenizers:
        assert (figures.records, figures.bytes) == (len(right), len("".join(texts).encode()))
        assert figures.tokens == sum(len(ids) for ids, _ in right)
        assert figures.trained_tokens == sum(sum(mask) for _, mask in right)


def test_the_encoder(chat_model):
    shutil.copytree(chat_model, "model")
    template = "{{ greeting }}" + untagged("channels")
    right = {
        train_on: encoded(
            "model",
            [record_of([*CALLING, *PLAIN])],
            template,
            chat_var='greeting="Hi"',
            train_on=train_on,
        )
        for train_on in ("assistant", "last", "all")
    }
    made = Encoder("model", chat_template="template.jinja", chat_var={"greeting": "Hi"}, eos=True)
    shutil.rmtree("model")
    Path("template.jinja").unlink()
    for encoder in (made, pickle.loads(pickle.dumps(made))):
        for train_on, ((ids, mask),) in right.items():
            labels = [id if is_trained else -100 for id, is_trained in zip(ids, mask, strict=True)]
            assert encoder.encode_chat([*CALLING, *PLAIN], TOOLS, train_on=train_on) == (
                ids,
                labels,
            )
    with pytest.raises(InputError, match="nothing to train on"):
        made.encode_chat(PLAIN[:1])
    with pytest.raises(InputError, match="JSON"):
        made.encode_chat([{"role": "user", "content": object()}])


def test_an_encoder_without_a_template(model):
    with pytest.raises(TokenizerError, match="no chat template"):
        Encoder(model).encode_chat(PLAIN)


def test_the_guide(work, hub_file):
    hub_file("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer_config.json")
    (record,) = re.findall("```json\n(.*)", page("docs/conversations.md"))
    others = [record.replace("blue", f"blue {number}") for number in range(1000)]
    Path("sft.jsonl").write_text("\n".join([record, *others]))
    said = run_guide("docs/conversations.md")
    assert re.findall(r"TRAINED +(.*)", said) == [
        f"The {x}.<|im_end|>" for x in ("blueberry", "cherry")
    ]
    labels = pq.read_table("sft.parquet")["labels"][0].as_py()
    assert re.findall(r">(-?\d+)</text>", page("docs/conversations.svg")) == list(map(str, labels))
    assert "seq_lengths" in pq.read_table("run/train").column_names
