"""TRL and OLMo-core take what the summary's line gives them. They need torch."""

import pathlib
from itertools import accumulate, pairwise

import pytest

from tokenize_corpus import encode, mix

pytestmark = [pytest.mark.trainers, pytest.mark.filterwarnings("ignore")]


def written(name, pack):
    result = encode("chat.jsonl", "all/", model="chat", chat=True, format=name, shard_size="6kB")
    return (mix("all", "packed/", pack=pack, workers=1) if pack else result).trainer_line


@pytest.mark.parametrize("pack", [None, 64])
def test_trl_makes_batches_with_the_right_labels_and_positions(pack, conversations, monkeypatch):
    import datasets
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
    from trl import SFTConfig, SFTTrainer

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", "cache")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    trainer = SFTTrainer(
        LlamaForCausalLM(LlamaConfig(vocab_size=304, num_hidden_layers=1, **sizes)),
        SFTConfig("trl", max_length=None, use_cpu=True, bf16=False, report_to=[]),
        train_dataset=eval(written("parquet", pack), {"datasets": datasets})["train"],
        processing_class=AutoTokenizer.from_pretrained("chat"),
    )
    found = []
    for batch in trainer.get_train_dataloader():
        for row, ids in enumerate(batch["input_ids"].tolist()):
            if pack:
                positions = batch["position_ids"][row].tolist()
                bounds = [*(at for at, position in enumerate(positions) if not position), len(ids)]
                assert positions == [
                    n for start, end in pairwise(bounds) for n in range(end - start)
                ]
            else:
                bounds = [0, int(batch["attention_mask"][row].sum())]
            labels = batch["labels"][row].tolist()
            found += [(ids[start:end], labels[start:end]) for start, end in pairwise(bounds)]
    assert without_padding(found) == sorted(conversations)


def without_padding(sequences):
    padding = [labels for ids, labels in sequences if ids[0] == 303]
    assert all(set(labels) == {-100} for labels in padding)
    return sorted((ids, labels) for ids, labels in sequences if ids[0] != 303)


def olmo_dataset(line, length, eos):
    import olmo_core.data

    tokenizer = olmo_core.data.TokenizerConfig(vocab_size=1000, eos_token_id=eos, pad_token_id=303)
    names = {"tokenizer": tokenizer, "sequence_length": length, "pathlib": pathlib}
    config = eval(line, vars(olmo_core.data) | names)
    config.work_dir = "olmo-work"
    dataset = config.build()
    dataset.prepare()
    return [dataset[number] for number in range(len(dataset))]


@pytest.mark.parametrize("pack", [None, 50])
def test_olmo_core_keeps_each_conversation_whole_with_its_mask(pack, conversations):
    found = []
    for item in olmo_dataset(written("olmo", pack), 64, eos=300):
        ids, labels = item["input_ids"], item["input_ids"].where(item["label_mask"], -100)
        bounds = pairwise(accumulate(item["doc_lens"].tolist(), initial=0))
        found += [(ids[start:end].tolist(), labels[start:end].tolist()) for start, end in bounds]
    assert without_padding(found) == sorted(conversations)


@pytest.mark.parametrize("output", ["it's [a]/", "one.npy"])
def test_olmo_core_opens_plain_text(output, right_ids, model):
    result = encode("in.txt", output, model=model, format="olmo", shard_size="9kB")
    items = olmo_dataset(result.trainer_line, 1, eos=2)
    assert [item["input_ids"].item() for item in items] == [n for ids in right_ids for n in ids]
