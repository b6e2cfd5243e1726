"""`export --to hf` and `--to spm`, as the libraries load them."""

import json
import math
import shutil
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from support import HfOracle, SpmOracle, prose, run

from tokenize_corpus import TokenizerError, UsageError, encode, export

TEXTS = [*prose(2, 200), "a<new>b 𓀀 <0x41> <mask>"]


def scores_of(tokenizer):
    return [score for _, score in json.loads(tokenizer.to_str())["model"]["vocab"]]


@pytest.mark.parametrize("name", ["swiss", "bytes", "bpe_symbols", "llama", "t5_ids"])
def test_hf_loads_what_encode_runs(name, work, models, tokenize):
    from transformers import AutoTokenizer

    options = {"model": models[name], "special_token": "<new>"}
    options |= {"id_layout": "spm"} if name == "t5_ids" else {}
    size = export("out", to="hf", **options).vocab_size
    loaded = AutoTokenizer.from_pretrained("out")
    right = tokenize(TEXTS, backend="hf", **options)
    assert loaded(TEXTS, add_special_tokens=False)["input_ids"] == [ids for ids, _ in right]
    assert (len(loaded), loaded.eos_token, loaded.unk_token) == (size, "</s>", "<unk>")
    spelled = {"backend": "hf", "literal_specials": True, "special_token": "<new>"}
    assert tokenize(TEXTS, model="out", **spelled) == tokenize(TEXTS, **options | spelled)


@pytest.mark.slow
def test_xlmr_keeps_its_scores_and_its_template(work, xlmr_model, xlmr_oracle):
    export("x.json", to="hf", model=xlmr_model)
    ours, theirs = tokenizers.Tokenizer.from_file("x.json"), xlmr_oracle.tokenizer
    pairs = list(zip(scores_of(ours), scores_of(theirs), strict=True))[4:]
    assert sum(a != b for a, b in pairs) < len(pairs) / 500  # The shortest digits miss a quarter.
    assert all(math.nextafter(a, b) == b for a, b in pairs)
    assert ours.encode("a b", "c").ids == theirs.encode("a b", "c").ids


@pytest.mark.parametrize("name", ["plain", "bpe"])
def test_new_symbols_keep_every_old_id(name, work, models):
    old = sentencepiece.SentencePieceProcessor(model_file=str(models[name]))
    symbols = ["<new>", "</s>", "ll"]
    flags = [part for symbol in symbols for part in ("--special-token", symbol)]
    said = run("export", "--to", "spm", "--model", models[name], *flags, "new.model").stderr
    assert (f"To keep it at {len(old) + 1}" in said) == (name == "plain")
    new = sentencepiece.SentencePieceProcessor(model_file="new.model")
    numbers = list(range(len(old)))
    assert new.id_to_piece(numbers) == old.id_to_piece(numbers)
    assert new.encode("<new></s>") == [new.piece_to_id("▁"), len(old), 2]
    assert new.encode("die Brücke") == old.encode("die Brücke")
    kept = export("kept.model", to="spm", model=models[name], special_token=["<mask>", "<new>"])
    assert kept.warnings == ()
    assert SpmOracle("kept.model", ["<mask>"], xlmr=True)("<mask>")[0] == [len(old) + 1]


def test_new_symbols_leave_a_folders_added_tokens_in_place(work, model):
    export("m", to="hf", model=model, special_token="<old>")
    shutil.copy(model, "m/spm.model")
    assert export("new.model", to="spm", model="m", special_token="<new>").warnings == ()
    tokens, size = ["<mask>", "<old>", "<new>"], len(SpmOracle(model).processor)
    assert SpmOracle("new.model", tokens, xlmr=True)("".join(tokens))[0] == [
        size + 1,
        size + 2,
        size + 3,
    ]
    assert HfOracle("m/tokenizer.json")("<mask><old>")[0] == [size + 1, size + 2]


def test_what_cannot_be_exported(work, models):
    with pytest.raises(UsageError, match="needs that piece"):
        export("new.model", to="spm", model=models["bytes"], special_token="<0x41>")
    with pytest.raises(TokenizerError, match="has none"):
        export("new.model", to="spm", model=models.json("plain"))
    with pytest.raises(TokenizerError, match="cannot be converted faithfully"):
        export("out", to="hf", model=models["suffix"])
    assert not list(Path().iterdir())


@pytest.mark.parametrize("in_own_files", [False, True])
def test_chat_templates_and_limits_are_kept(in_own_files, work, models):
    from transformers import AutoTokenizer

    source = AutoTokenizer.from_pretrained(
        export("m", to="hf", model=models["plain"]).files[0].parent
    )
    source.chat_template = {"default": "{{ sep_token }}{{ messages[0].content }}", "tool": "ü"}
    source.model_max_length, source.sep_token = 77, "<pad>"
    source.save_pretrained("m", save_jinja_files=in_own_files)
    export("out", to="hf", model="m", special_token="<new>")
    loaded, chat = AutoTokenizer.from_pretrained("out"), [{"role": "user", "content": "die"}]
    assert (loaded.chat_template, loaded.model_max_length) == (source.chat_template, 77)
    assert loaded.apply_chat_template(chat, tokenize=False) == "<pad>die"


def test_nanotron_with_a_model_that_has_no_conversion_names_the_way_on(corpus, models):
    with pytest.raises(TokenizerError, match="any format but nanotron"):
        encode("in.txt", "out/", model=models["phrases"], format="nanotron", workers=1)
    assert not Path("out").exists()
