"""A control token in the text is ordinary text, unless it is asked for or always stays a token."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from ranks import TiktokenOracle, tekken_oracle, write_tekken
from released import write_65d669f
from support import HfOracle, SpmOracle, edited_json, fields_of, ids_of, load
from test_hf_backend import trained
from tokenizers import AddedToken, Regex, normalizers

from tokenize_corpus import Encoder, UsageError, encode

pytestmark = pytest.mark.usefixtures("work")

TEXT = "was <s>9</s> now </s> ＜/s＞ <unk> <mask> 𓀀"
XLMR_CONTROLS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


class TestAsText:
    @pytest.mark.parametrize("converted", [False, True])
    def test_the_only_control_id_is_the_eos(self, converted, models, tokenize, engine):
        path = models.json("plain") if converted else models["plain"]
        options = {"backend": "hf", "eos": True, "engine": engine}
        [(ids, pieces)] = tokenize([TEXT], model=path, literal_specials=True, **options)
        assert [number for number in ids if number < 3] == [2]
        assert (ids[-2:], pieces[-2:]) == ([3, 2], ["𓀀", "</s>"])
        assert "".join(pieces[:-1]) == "▁was▁<s>9</s>▁now▁</s>▁</s>▁<unk>▁<mask>▁𓀀"
        assert Encoder(path, **options).encode(TEXT) == ids

    def test_xlmr_spells_them_as_sentencepiece_does(self, xlmr_json, xlmr_model, kernel):
        text = f"{TEXT} <year>"
        ids = Encoder(xlmr_json, special_token="<year>", engine="fast").encode(text)
        assert ids == SpmOracle(xlmr_model, ["<year>"], xlmr=True)(text)[0]

    def test_a_page_that_mentions_the_eos_is_one_document(self, hub_file, engine):
        path = hub_file("openai-community/gpt2", "tokenizer.json")
        text, oracle = "GPT-2 ends a text with <|endoftext|>.", HfOracle(path)
        options = {"model": path, "engine": engine, "workers": 1}
        encode(iter([text]), "pieces.txt", **options)
        assert fields_of("pieces.txt") == [oracle(text)[1]]
        oracle.tokenizer.encode_special_tokens = True
        encode(iter([text]), "ids.txt", format="ids", **options)
        assert ids_of("ids.txt") == [oracle(text)[0]]
        assert 50256 not in oracle(text)[0]

    def test_even_where_their_characters_are_unknown(self, models, engine):
        def forget_brackets(spec):
            vocabulary = spec["model"]["vocab"]
            vocabulary[4:-1] = [entry for entry in vocabulary[4:-1] if "<" not in entry[0]]

        path = edited_json(models.json("plain"), Path("t.json"), forget_brackets)
        assert min(Encoder(path, engine=engine).encode("a <s> b")) == 3

    def test_however_the_file_spells_them(self, models):
        text = models.json("plain").read_text()
        Path("t.json").write_text(text.replace("<", "\\u003C").replace("/s>", "\\/s>"))
        assert Encoder("t.json").encode(TEXT) == Encoder(models.json("plain")).encode(TEXT)

    def test_even_where_the_normaliser_rewrites_every_character(self, engine):
        tokenizer = trained("bpe")
        tokenizer.normalizer = normalizers.Replace(Regex(".+"), "Die")
        tokenizer.add_special_tokens([AddedToken("<late>", normalized=True)])
        tokenizer.save("t.json")
        assert Encoder("t.json", engine=engine).encode("a") == [tokenizer.token_to_id("Die")]

    @pytest.mark.parametrize("kind", ["bpe", "bytes", "wordpiece", "words"])
    def test_every_other_id_stays(self, kind):
        tokenizer = trained(kind)
        tokenizer.add_special_tokens(["<late>"])
        tokenizer.add_tokens(["ordinary"])
        tokenizer.save("t.json")
        encoder, plain = Encoder("t.json", special_token="<year>"), "Die 𓀀 ordinary <year>"
        assert not {1, 2, tokenizer.token_to_id("<late>")} & set(encoder.encode("<s> </s> <late>"))
        assert encoder.encode(plain) == HfOracle("t.json", ["<year>"])(plain)[0]


class TestMatched:
    @pytest.mark.parametrize("backend", ["spm", "hf"])
    @pytest.mark.parametrize("layout", ["spm", "xlmr"])
    def test_sentencepiece_models(self, backend, layout, model, engine):
        text = "a <s>b</s> <unk><pad> <mask>"
        controls = XLMR_CONTROLS if layout == "xlmr" else ["<s>", "</s>", "<unk>"]
        options = {"backend": backend, "id_layout": layout, "engine": engine}
        right, _ = SpmOracle(model, controls, xlmr=layout == "xlmr")(text)
        assert Encoder(model, match_specials=True, **options).encode(text) == right

    def test_tiktoken(self, engine):
        ranks = tekken_oracle().encoding._mergeable_ranks
        oracle = TiktokenOracle({t: n + 30 for t, n in ranks.items()}, special={"[INST]": 3})
        encoder = Encoder(write_tekken(), match_specials=True, engine=engine)
        assert encoder.encode("a [INST] b") == oracle("a [INST] b")[0]

    def test_it_does_not_go_with_literal_specials(self, model):
        with pytest.raises(UsageError, match="does not go with --literal-specials"):
            Encoder(model, match_specials=True, literal_specials=True)


class TestAlwaysAToken:
    @pytest.mark.parametrize("backend", ["spm", "hf"])
    @pytest.mark.parametrize(("name", "special"), [("plain", ["</s>"]), ("swiss", [])])
    def test_special_tokens_and_user_defined_symbols(self, backend, name, special, models, engine):
        options = {"backend": backend, "id_layout": "spm", "special_token": special}
        ids = Encoder(models[name], engine=engine, **options).encode("<s> a </s>")
        assert (1 in ids, ids[-1]) == (False, 2)
        assert set(load(models[name], **options).hidden_names) == {"<s>", "<unk>"}

    def test_those_that_an_earlier_release_was_trained_with(self):
        with tarfile.open(write_65d669f.ARCHIVE) as archive:
            archive.extractall(filter="data")
        right = HfOracle("trained/tokenizer.json")("a <year> ab")[0]
        assert Encoder("trained").encode("a <year> ab") == right
        assert set(load("trained").hidden_names) == set(XLMR_CONTROLS)
        report = {"special_tokens": ["<s>", "<year>"], "bos_token": "<s>"}  # As under hf.
        Path("trained/training.json").write_text(json.dumps({"settings": report}))
        assert set(load("trained").hidden_names) == set(XLMR_CONTROLS)
        assert "<year>" in load(shutil.copy("trained/tokenizer.json", ".")).hidden_names


@pytest.mark.parametrize("backend", ["spm", "hf", "tiktoken"])
def test_a_template_can_write_them_and_other_text_cannot(backend, model, engine):
    path = write_tekken() if backend == "tiktoken" else model
    library = load(path, backend=backend)
    encoder, matching = (
        Encoder(path, backend=backend, engine=engine, match_specials=on) for on in (False, True)
    )
    template = "<s>Die</s> Brücke"
    assert encoder.encode(library.with_controls(template)) == matching.encode(template)
    assert encoder.encode(template) != matching.encode(template)
    assert library.unknown_token == "<unk>"


@pytest.mark.parametrize(
    ("normalizer", "flags"),
    [
        (None, {"single_word": True}),
        (normalizers.NFC(), {"normalized": True}),
        (normalizers.Replace(Regex(r"\d"), "0"), {"normalized": True}),
        (normalizers.Prepend("▁"), {"normalized": True}),
    ],
)
def test_a_templates_token_matches_whatever_stands_beside_it(normalizer, flags, engine):
    tokenizer = trained("bpe")
    tokenizer.normalizer = normalizer
    tokenizer.add_special_tokens([AddedToken("<late>", **flags)])
    tokenizer.save("t.json")
    encoder = Encoder("t.json", engine=engine)
    ids = encoder.encode(load("t.json").with_controls("<late>a<late><late>\u0338 <late>"))
    assert (ids.count(tokenizer.token_to_id("<late>")), len(ids) < 10) == (4, True)


def test_where_llama_2_matches_a_templates_token_the_ids_are_its_own(engine):
    tokenizer = trained("bpe")
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence(steps), None
    tokenizer.add_special_tokens([AddedToken("<late>", normalized=True)])
    tokenizer.save("t.json")
    text = "<late>Die <late> a  <late>"
    found = Encoder("t.json", engine=engine).encode(load("t.json").with_controls(text))
    assert found == HfOracle("t.json")(text)[0]


def test_a_character_that_serves_as_a_control_token_is_not_lost(engine):
    tokenizer = trained("bytes")
    tokenizer.add_special_tokens(["!"])
    tokenizer.save("t.json")
    assert Encoder("t.json", engine=engine).encode("Die! a") == HfOracle("t.json")("Die! a")[0]


@pytest.mark.parametrize("backend", ["hf", "spm"])
def test_a_token_that_would_break_up_a_templates_token_is_refused(backend, model):
    Path("in.jsonl").write_text('{"text": "a <"}\n')
    options = {"model": model, "backend": backend, "format": "ids", "template": "{text}</s>"}
    with pytest.raises(UsageError, match="'<<' would break up"):
        encode("in.jsonl", "out.txt", special_token="<<", **options)
    encode("in.jsonl", "out.txt", special_token="<b><i>", **options)
    assert ids_of("out.txt")[0][-1] == SpmOracle(model).processor.eos_id()
