"""`export` and `compare` with a tokenizer for tiktoken."""

import random
from pathlib import Path
from unicodedata import normalize

import pytest
import tokenizers
from ranks import LLAMA3, TEXTS, TiktokenOracle, tekken_oracle, write_ranks, write_tekken
from support import run
from transformers import AutoTokenizer

from tokenize_corpus import TokenizerError, UsageError, compare, export
from tokenize_corpus.tokenizer.tiktoken.families import FAMILIES

pytestmark = pytest.mark.usefixtures("work")

PLAIN_TEXTS = [text for text in TEXTS if "s>" not in text]


class TestExport:
    @pytest.mark.parametrize(
        "name", ["llama3", "r50k_base", "cl100k_base", "o200k_harmony", "qwen2"]
    )
    def test_transformers_gives_tiktokens_ids(self, name, small_families):
        family = FAMILIES[name]()
        result = export("out", to="hf", model=write_ranks(), pattern=name, special_token="<new>")
        eos = family.boundary_tokens["eos"]
        special = {eos: family.control_ids[eos], "<new>": max(family.control_ids.values()) + 1}
        oracle = TiktokenOracle(pattern=family.pattern, special=special)
        texts = [*PLAIN_TEXTS, f"2020202020 a  \n b\n\n\n{eos}<new> "]
        loaded = AutoTokenizer.from_pretrained("out")
        prepared = [normalize("NFC", text) for text in texts] if name == "qwen2" else texts
        assert loaded(texts)["input_ids"] == [oracle(text)[0] for text in prepared]
        assert loaded.decode(oracle(texts[-1])[0]) == texts[-1]
        assert (loaded.eos_token_id, result.vocab_size) == (special[eos], special["<new>"] + 1)

    def test_tekken_keeps_mistrals_ids(self):
        run("export", "--model", write_tekken(), "--to", "hf", "out.json")
        loaded, oracle = tokenizers.Tokenizer.from_file("out.json"), tekken_oracle()
        assert [loaded.encode(t).ids for t in PLAIN_TEXTS] == [oracle(t)[0] for t in PLAIN_TEXTS]
        assert loaded.encode("<s>[INST]").ids == [1, 3]

    @pytest.mark.parametrize("seed", range(20))
    def test_any_ranks_merge_alike(self, seed):
        generator = random.Random(seed)
        words = ["".join(generator.choices("ab", k=generator.randint(2, 5))) for _ in range(30)]
        tokens = [*(bytes([byte]) for byte in range(256)), *dict.fromkeys(map(str.encode, words))]
        ranks = {token: rank for rank, token in enumerate(tokens)}
        export("out.json", to="hf", model=write_ranks(ranks=ranks), pattern="[ab]+|[^ab]")
        text = "".join(generator.choices("ab ", [8, 8, 1], k=2000))
        right, _ = TiktokenOracle(ranks, "[ab]+|[^ab]")(text)
        assert tokenizers.Tokenizer.from_file("out.json").encode(text).ids == right

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"pattern": r"(?:\d){1,3}+|\D"}, "reads its pattern differently"),
            ({"pattern": r"(?s).+"}, "cannot compile its pattern"),
            ({"special_token": "\n"}, "leave out that --special-token"),
            ({"id_layout": "xlmr"}, "it has ids of its own"),
            ({"to": "spm"}, "adds symbols to a .model file"),
            ({"to": "fairseq-dict"}, "does not fit a fairseq dictionary"),
        ],
    )
    def test_what_has_no_faithful_form_is_refused(self, options, message):
        with pytest.raises(TokenizerError, match=message):
            export("out", model=write_ranks(), **{"to": "hf", "pattern": LLAMA3} | options)
        assert not Path("out").exists()


class TestCompare:
    def test_against_its_export_only_special_tokens_differ(self, small_families):
        export("out", to="hf", model=write_ranks(), pattern="llama3")
        options = {"model": "small.tiktoken", "pattern": "llama3", "against": "out", "workers": 1}
        result = compare(iter(TEXTS), **options)
        assert (result.same_vocabulary, result.causes) == (True, {"special token spelled out": 1})
        assert not compare(iter(TEXTS), special_token="<|begin_of_text|>", **options).differing

    def test_each_side_has_its_own_pattern(self, corpus):
        arguments = ["--model", write_ranks(), "--pattern", LLAMA3, "--against", "small.tiktoken"]
        assert "Pass --against-pattern" in run("compare", *arguments, "in.txt", status=2).stderr
        oracles = TiktokenOracle(), TiktokenOracle(pattern=r"\S+|\s")
        differing = sum(oracles[0](line) != oracles[1](line) for line in corpus)
        done = run("compare", *arguments, "--against-pattern", r"\S+|\s", "in.txt")
        assert done.stdout.startswith(f"{differing} of 400 records differ".encode())

    def test_it_needs_a_second_tokenizer(self):
        with pytest.raises(TokenizerError, match="name a second tokenizer with --against"):
            compare(model=write_tekken())
        with pytest.raises(UsageError, match="--against-pattern is for --against"):
            compare(model="tekken.json", against_pattern="llama3")
