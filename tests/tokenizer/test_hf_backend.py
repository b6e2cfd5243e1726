"""`--backend hf` equals the tokenizers library."""

import json
import shutil
from pathlib import Path

import pytest
from support import ARTICLES, HfOracle, SpmOracle, edited_json, escaped, load, prose
from tokenizers import Tokenizer, pre_tokenizers, processors, trainers
from tokenizers import models as kinds

from tokenize_corpus import InputError, TokenizerError, encode

TEXTS = [*prose(12, 40), "a<medium>b <s> <mask> <sep> 𓀀𓀁 <unk>", "  Vie\u0323\u0302t\tＡ "]
CONTROLS = ["<unk>", "<s>", "</s>"]


def trained(kind):
    model, trainer, pre_tokenizer = {
        "bpe": (kinds.BPE(unk_token="<unk>"), trainers.BpeTrainer, pre_tokenizers.WhitespaceSplit),
        "bytes": (kinds.BPE(), trainers.BpeTrainer, pre_tokenizers.ByteLevel),
        "wordpiece": (
            kinds.WordPiece(unk_token="<unk>"),
            trainers.WordPieceTrainer,
            pre_tokenizers.WhitespaceSplit,
        ),
        "words": (
            kinds.WordLevel(unk_token="<unk>"),
            trainers.WordLevelTrainer,
            pre_tokenizers.WhitespaceSplit,
        ),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer()
    # "</s>" is so common in this text that merges lead to it.
    settings = trainer(vocab_size=500, special_tokens=CONTROLS, show_progress=False)
    tokenizer.train([str(ARTICLES)], settings)
    return tokenizer


@pytest.fixture
def save(tmp_path):
    def save(tokenizer, **configs):
        tokenizer.save(str(tmp_path / "tokenizer.json"))
        for name, config in configs.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(config))
        return tmp_path / "tokenizer.json"

    return save


@pytest.mark.parametrize("kind", ["bpe", "bytes", "wordpiece", "words"])
def test_any_tokenizer_json(kind, save, tokenize):
    path = save(trained(kind))
    oracle = HfOracle(path, ["<medium>"])
    assert tokenize(TEXTS, model=path, special_token="<medium>") == list(map(oracle, TEXTS))


def test_a_byte_order_mark_in_the_file_is_no_obstacle(save, tokenize):
    path = save(trained("bpe"))
    right = list(map(HfOracle(path), TEXTS))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    assert tokenize(TEXTS, model=path) == right


def test_nothing_is_cut_padded_or_random(save, tokenize):
    tokenizer = trained("bpe")
    right = list(map(HfOracle(save(tokenizer)), TEXTS))
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=8)
    tokenizer.model.dropout = 0.5
    path = save(tokenizer)
    assert list(map(HfOracle(path), TEXTS)) != right
    assert tokenize(TEXTS, model=path) == right


def test_the_file_wins_over_the_class_that_a_config_names(save, tokenize):
    path = save(trained("bytes"), tokenizer_config={"tokenizer_class": "LlamaTokenizer"})
    assert tokenize(TEXTS, model=path.parent) == list(map(HfOracle(path), TEXTS))


def test_an_added_token_that_takes_in_a_space_stays_one_field(models, tokenize, tmp_path, engine):
    def strip_left(spec):
        spec["added_tokens"][-1]["lstrip"] = True

    path = edited_json(models.json("plain"), tmp_path / "t.json", strip_left)
    ids, pieces = HfOracle(path)("Die <mask>")
    assert pieces[-1] == " <mask>"
    assert tokenize(["Die <mask>"], model=path, engine=engine) == [(ids, escaped(pieces))]


def test_a_record_that_the_library_rejects_is_named(work, save):
    tokenizer = Tokenizer(kinds.Unigram([("a", -1.0)], None, False))
    Path("in.txt").write_text("a\naa\nb\n")
    with pytest.raises(InputError, match=r"in\.txt, line 3: the tokenizer rejects it"):
        encode("in.txt", "out.txt", model=save(tokenizer))


class TestBoundaries:
    @pytest.mark.parametrize("template", ["$A", "<s> $A", "$A </s>", "<s> $A </s>"])
    def test_exactly_one_of_each_whatever_the_template(self, template, save, tokenize):
        tokenizer = trained("bpe")
        specials = [("<s>", 1), ("</s>", 2)]
        tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=specials)
        path = save(tokenizer)
        ids, pieces = HfOracle(path)("Die Brücke")
        assert tokenize(["Die Brücke"], model=path) == [(ids, pieces)]
        assert tokenize(["Die Brücke"], model=path, bos=True, eos=True) == [
            ([1, *ids, 2], ["<s>", *pieces, "</s>"])
        ]

    @pytest.mark.parametrize(
        "configs",
        [
            {"tokenizer_config": {"eos_token": "<end>"}, "config": {"eos_token_id": 2}},
            {"special_tokens_map": {"eos_token": {"content": "<end>"}}},
            {"config": {"eos_token_id": 500}},
        ],
    )
    def test_the_folder_says_which_token_is_eos(self, configs, save, tokenize):
        tokenizer = trained("bpe")
        tokenizer.add_special_tokens(["<end>"])
        folder = save(tokenizer, **configs).parent
        assert tokenize([""], model=folder, eos=True) == [([500], ["<end>"])]

    def test_eos_is_found_in_a_model_that_rejects_unknown_text(self, save, tokenize):
        path = save(Tokenizer(kinds.WordLevel({"ACGT": 0, "</s>": 1})))
        assert tokenize(["ACGT"], model=path, eos=True) == [([0, 1], ["ACGT", "</s>"])]


class TestBareModel:
    @pytest.mark.parametrize("name", ["plain", "swiss", "symbols", "identity", "folding"])
    def test_it_is_converted_as_transformers_does(self, name, models, tokenize):
        right = list(map(HfOracle(models[name], ["<year>", "<new>"]), TEXTS))
        options = {"backend": "hf", "special_token": ["<year>", "<new>"], "engine": "library"}
        assert tokenize(TEXTS, model=models[name], **options) == right

    def test_scores_are_kept_to_the_last_bit(self, xlmr_model, xlmr_oracle):
        text = " ".join(f"{a}{b * n}" for a in "xyz1(" for b in "lo0.-*aeis" for n in range(3, 9))
        assert load(xlmr_model, backend="hf").encode([text]) == [xlmr_oracle(text)]

    @pytest.mark.parametrize("name", ["bpe", "bpe_symbols", "llama", "bytes", "own_mask"])
    @pytest.mark.parametrize("layout", ["spm", "xlmr"])
    def test_what_transformers_misloads_equals_sentencepiece(self, name, layout, models, tokenize):
        articles = ARTICLES.read_text().replace("</s>", "").splitlines()
        texts = [*articles, "  a  𓀀𓀁\tb ", "<0x41> <year><0x41><year>", "a<new>b <mask>"]
        special = ["<new>", "<mask>"]
        oracle = SpmOracle(models[name], special, xlmr=layout == "xlmr")
        options = {"backend": "hf", "id_layout": layout, "special_token": special}
        found = tokenize(texts, model=models[name], **options)
        assert [ids for ids, _ in found] == [oracle(text)[0] for text in texts]

    @pytest.mark.parametrize("name", ["phrases", "no_prefix", "suffix", "characters"])
    def test_what_cannot_be_converted_is_refused(self, name, corpus, models):
        with pytest.raises(TokenizerError, match=r"faithfully.*: it.*--backend spm"):
            encode("in.txt", "out.txt", model=models[name], backend="hf")


class TestLayouts:
    def test_a_tokenizer_json_can_be_renumbered(self, models, tokenize, engine):
        texts = [*ARTICLES.read_text().splitlines(), "𓀀 <new>"]
        special = ["</s>", "<new>"]
        options = {"id_layout": "spm", "special_token": special, "engine": engine}
        found = tokenize(texts, model=models.json("swiss"), **options)
        assert found == list(map(SpmOracle(models["swiss"], special), texts))

    def test_one_with_ids_of_its_own_cannot(self, corpus, save):
        with pytest.raises(TokenizerError, match="ids of its own"):
            encode("in.txt", "out.txt", model=save(trained("bpe")), id_layout="xlmr")


class TestFolderWithoutTokenizerJson:
    def folder(self, tmp_path, tokenizer_class, model=None):
        config = json.dumps({"tokenizer_class": tokenizer_class})
        (tmp_path / "tokenizer_config.json").write_text(config)
        if model:
            shutil.copy(model, tmp_path / "sentencepiece.bpe.model")
        return tmp_path

    def test_transformers_reads_it(self, tmp_path, tokenize):
        from transformers import AutoTokenizer

        trained("bytes").model.save(str(tmp_path))
        folder = self.folder(tmp_path, "GPT2Tokenizer")
        oracle = AutoTokenizer.from_pretrained(folder)
        right = [[*oracle.encode(text), oracle.eos_token_id] for text in TEXTS]
        assert [ids for ids, _ in tokenize(TEXTS, model=folder, eos=True)] == right

    def test_with_a_model_file(self, tmp_path, model, tokenize, engine):
        folder = self.folder(tmp_path, "XLMRobertaTokenizer", model)
        assert tokenize(TEXTS, model=folder, engine=engine) == list(map(HfOracle(model), TEXTS))

    @pytest.mark.parametrize("name", ["bpe", "bytes", "no_controls", "own_mask", None])
    def test_what_transformers_would_misread_is_refused(self, name, tmp_path, corpus, models):
        folder = self.folder(tmp_path, "XLMRobertaTokenizer", name and models[name])
        with pytest.raises(TokenizerError, match="would misread" if name else "is missing"):
            encode("in.txt", "out.txt", model=folder)


def test_a_misspelled_part_is_refused_and_not_left_out(work, models):
    def misspell(spec):
        spec["normaliser"] = spec.pop("normalizer")

    path = edited_json(models.json("plain"), work / "tokenizer.json", misspell)
    with pytest.raises(TokenizerError, match="unknown part 'normaliser'"):
        load(path)
