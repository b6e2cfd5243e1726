"""What the config files beside a tokenizer add to it: the ids are those that it is served with."""

import json
import re
import shutil
from functools import partial
from operator import itemgetter
from pathlib import Path

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from ranks import LLAMA3, TiktokenOracle, small_bpe, write_ranks
from support import SpmOracle, ids_of, load
from transformers import AutoTokenizer

from tokenize_corpus import (
    Encoder,
    TokenDataset,
    TokenizerError,
    UsageError,
    decode,
    encode,
    export,
    verify,
)
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.loading import find_model, load_library
from tokenize_corpus.tokenizer.model_files import unloadable

pytestmark = pytest.mark.usefixtures("work")

# One is an added token of the file, one is an ordinary piece, and the others are new.
NAMES = ["<old>", "er", "<a>", "<b>", "<C>", "<d>", "x y"]
TEXT = "".join(f"Wer {name} b{name}c {name.lower()}{name} " for name in NAMES)
FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def write_folder(tokenizer=None, **configs):
    shutil.rmtree("m", ignore_errors=True)
    Path("m").mkdir()
    if tokenizer is None:
        tokenizer = tokenizers.Tokenizer.from_str(small_bpe().to_str())
        tokenizer.normalizer = tokenizers.normalizers.Lowercase()
        tokenizer.add_special_tokens(["<old>"])
    tokenizer.save("m/tokenizer.json")
    write_configs(**configs)


def write_configs(**configs):
    for name, config in configs.items():
        Path(f"m/{name}.json").write_text(json.dumps(config))


def read_back(model, sha256, rules, **options):
    options = TokenizerOptions(model=model, **options).replace(recorded_sha256=sha256, rules=rules)
    return load_library(find_model(options), options)


def ids_of_transformers(text):
    return AutoTokenizer.from_pretrained("m").encode(text, add_special_tokens=False)


@st.composite
def configs(draw):
    names, new_names = st.sampled_from(NAMES), st.sampled_from(NAMES[1:])
    flags = dict.fromkeys(FLAGS, st.booleans())
    entries = st.fixed_dictionaries({"content": new_names}, optional=flags)
    typed = entries.map(lambda entry: entry | {"__type": "AddedToken"})
    ids = st.integers(800, 1100)
    by_id = st.lists(st.tuples(ids, entries), unique_by=lambda pair: pair[1]["content"])
    roles = ["mask_token", "eos_token", "pad_token"]
    config = {
        **dict.fromkeys(roles, names | typed | st.none()),
        "image_token": names,
        "add_bos_token": st.just(False),
        "added_tokens_decoder": by_id.map(dict),
        "additional_special_tokens": st.lists(names, unique=True),
        "extra_special_tokens": st.lists(names) | st.dictionaries(st.just("audio_token"), names),
    }
    older = {
        **dict.fromkeys(roles, names | entries),
        "additional_special_tokens": st.lists(names, unique=True),
    }
    kind = {"tokenizer_class": st.just("PreTrainedTokenizerFast")}
    others = {
        "special_tokens_map": st.fixed_dictionaries({}, optional=older),
        "added_tokens": st.lists(st.tuples(new_names, ids), unique_by=itemgetter(1)).map(dict),
    }
    required = {"tokenizer_config": st.fixed_dictionaries(kind, optional=config)}
    return draw(st.fixed_dictionaries(required, optional=others))


class TestAddedTokens:
    DECODER = {  # noqa: RUF012
        "added_tokens_decoder": {
            "1001": {"content": "<|im_end|>", "special": True},
            "1000": {"content": "<tool>", "special": False},
        },
        "eos_token": "<|im_end|>",
        "tokenizer_class": "PreTrainedTokenizerFast",
    }

    @settings(max_examples=60)
    @given(configs())
    def test_any_config_gives_the_ids_of_transformers(self, configs):
        write_folder(**configs)
        assert load("m", match_specials=True).encode([TEXT])[0].ids == ids_of_transformers(TEXT)

    def test_eos_and_later_tokens_get_its_ids_too(self, tokenize, engine):
        write_folder(tokenizer_config=self.DECODER)
        right = AutoTokenizer.from_pretrained("m")
        right.add_tokens(["<new>"], special_tokens=True)
        text = "a<tool> <|im_end|><new>"
        ((ids, _),) = tokenize([text], model="m", eos=True, special_token="<new>", engine=engine)
        assert ids == [*right.encode(text, add_special_tokens=False), right.eos_token_id]
        assert ids[-3:] == [702, 703, 702]

    def test_literal_specials_spells_out_the_special_ones_and_moves_no_id(self, tokenize):
        write_folder(tokenizer_config=self.DECODER)
        ((ids, _),) = tokenize(["<tool><|im_end|>"], model="m", eos=True, literal_specials=True)
        assert ids == [701, *small_bpe().encode("<|im_end|>").ids, 702]

    @pytest.mark.parametrize("backend", ["hf", "spm"])
    def test_the_checksum_tells_the_two_readings_apart(self, backend, models):
        write_folder(tokenizers.Tokenizer.from_file(str(models.json("plain"))))
        shutil.copy(models["plain"], "m/spm.model")
        before = load("m", backend=backend).sha256
        write_configs(tokenizer_config={"eos_token": "</s>", "mask_token": "<mask>"})
        assert load("m", backend=backend).sha256 == before
        write_configs(tokenizer_config=self.DECODER)
        now = load("m", backend=backend)
        assert [now.token_id("<|im_end|>")] == ids_of_transformers("<|im_end|>")
        assert now.sha256 != before
        for sha256, rules, token_id in ((before, 1, None), (now.sha256, 2, now.token_id("<tool>"))):
            again = read_back("m", sha256, rules, backend=backend)
            assert (again.sha256, again.token_id("<tool>")) == (sha256, token_id)

    def test_an_output_made_without_them_verifies_and_is_not_carried_on(self):
        write_folder()
        Path("in.txt").write_text("a<tool> b<|im_end|>\n" * 50)
        job = partial(
            encode,
            "in.txt",
            model="m",
            format="parquet",
            match_specials=True,
            shard_size=400,
            workers=1,
        )
        job("finished")
        job("begun", task="0/2")
        write_configs(tokenizer_config=self.DECODER)
        verify("finished", deep=True)
        with pytest.raises(UsageError, match="tokenizer"):
            job("begun")

    @pytest.mark.parametrize("decoder", [[], {"x": {"content": "a"}}, {"1": {"content": "\ud800"}}])
    def test_a_damaged_list_gets_one_message(self, decoder):
        write_folder(tokenizer_config={"added_tokens_decoder": decoder})
        with pytest.raises(TokenizerError, match=r"config\.json as a list of added tokens"):
            load("m")


class TestSettings:
    TEXT = "Die Brücke été a中b"

    def write_bert(self, in_file, **stated):
        words = ["[UNK]", "Die", "die", "Brücke", "brücke", "Brucke", "brucke", "été", "ete", "中"]
        model = tokenizers.models.WordPiece({w: n for n, w in enumerate(words)}, unk_token="[UNK]")
        tokenizer = tokenizers.Tokenizer(model)
        tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(True, *[in_file] * 3)
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        write_folder(tokenizer, tokenizer_config={"tokenizer_class": "BertTokenizer"} | stated)
        return tokenizer

    @pytest.mark.parametrize("in_file", [False, True])
    @pytest.mark.parametrize("other", ["do_lower_case", "strip_accents", "tokenize_chinese_chars"])
    def test_berts(self, other, in_file):
        stated = dict.fromkeys(
            ["do_lower_case", "strip_accents", "tokenize_chinese_chars"], in_file
        )
        of_file = self.write_bert(in_file, **stated | {other: not in_file}).encode(self.TEXT).ids
        assert Encoder("m").encode(self.TEXT) == ids_of_transformers(self.TEXT) != of_file

    @pytest.mark.parametrize("kind", ["GPT2Tokenizer", "PreTrainedTokenizerFast"])
    @pytest.mark.parametrize("stated", [False, True])
    def test_a_prefix_space(self, stated, kind):
        tokenizer = tokenizers.Tokenizer.from_str(small_bpe().to_str())
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=not stated)
        config = {"tokenizer_class": kind, "add_prefix_space": stated}
        write_folder(tokenizer, tokenizer_config=config)
        encode(iter([self.TEXT]), "out.txt", model="m", format="ids", workers=1)
        assert ids_of("out.txt") == [ids_of_transformers(self.TEXT)]

    def test_transformers_is_not_needed_where_the_file_agrees(self):
        self.write_bert(True, do_lower_case=True, strip_accents=None, add_prefix_space=True)
        assert "transformers" not in load("m").versions

    @pytest.mark.parametrize("stated", [{"do_lower_case": True}, {"add_prefix_space": False}])
    def test_sentencepiece_refuses_what_it_cannot_follow(self, stated, lossless):
        write_model(lossless, tokenizer_config={"tokenizer_class": "LlamaTokenizer"} | stated)
        with pytest.raises(UsageError, match=f"states {min(stated)}.*Pass --backend hf"):
            load("m", backend="spm")


def write_model(model, name="tokenizer.model", **configs):
    Path("m").mkdir()
    shutil.copy(model, f"m/{name}")
    write_configs(**configs)


class TestOnlyAModelFile:
    TEXT = "Die Brücke 𓀀"

    @pytest.mark.parametrize(
        "name", ["tokenizer.model", "tokenizer.model.v3", "tokenizer.model.v7"]
    )
    @pytest.mark.parametrize("backend", [None, "hf", "spm"])
    def test_bpe_keeps_its_own_ids(self, backend, name, lossless):
        write_model(lossless, name)
        right, _ = SpmOracle(lossless)(self.TEXT)
        for model in ("m", f"m/{name}", shutil.copy(lossless, "any-name")):
            assert Encoder(model, backend=backend).encode(self.TEXT) == right

    def test_unigram_needs_a_layout_if_it_fits_both(self, model):
        write_model(model)
        with pytest.raises(UsageError, match=r"--id-layout xlmr.*--id-layout spm"):
            Encoder("m")
        own, shifted = (SpmOracle(model, xlmr=xlmr)(self.TEXT)[0] for xlmr in (False, True))
        for options in ({"id_layout": "spm"}, {"backend": "spm"}):
            assert Encoder("m", **options).encode(self.TEXT) == own
        for options in ({"id_layout": "xlmr"}, {"backend": "hf"}):
            assert Encoder("m", **options).encode(self.TEXT) == shifted
        assert encode(iter([self.TEXT]), "pieces.txt", model="m", workers=1).backend == "hf"

    @pytest.mark.parametrize("backend", [None, "hf"])
    def test_unigram_that_fits_only_its_own(self, backend, models):
        write_model(models["t5_ids"])
        right, _ = SpmOracle(models["t5_ids"])(self.TEXT)
        assert Encoder("m", backend=backend).encode(self.TEXT) == right

    def test_one_that_was_trained_in_the_other_layout_is_refused(self, model):
        write_model(model, "spm.model", training={"settings": {"id_layout": "xlmr"}}, tokenizer={})
        with pytest.raises(UsageError, match=r"trained with xlmr.*--id-layout xlmr"):
            Encoder("m/spm.model")
        assert load("m/spm.model", id_layout="spm").id_layout == "spm"


class TestUnderEveryBackend:
    @pytest.mark.parametrize(
        ("name", "configs"),
        [
            ("sentencepiece.bpe.model", {"config": {"model_type": "xlm-roberta"}}),
            (
                "sentencepiece.bpe.model",
                {"tokenizer_config": {"tokenizer_class": "MBartTokenizer"}},
            ),
            ("spiece.model", {"config": {"model_type": "t5"}}),
        ],
    )
    def test_spm_numbers_a_folder_as_transformers_does(self, name, configs, models):
        write_model(models["t5_ids" if name == "spiece.model" else "plain"], name, **configs)
        right, library = AutoTokenizer.from_pretrained("m"), load("m", backend="spm")
        assert {piece: n for n, piece in library.vocabulary().items()} == right.get_vocab()
        assert library.encode(["Die Brücke"])[0].ids == ids_of_transformers("Die Brücke")

    def test_a_numbering_that_spm_lacks_is_refused(self, model):
        config = {"auto_map": {}, "added_tokens_decoder": {"7": {"content": "</s>"}}}
        write_model(model, tokenizer_config=config)
        with pytest.raises(TokenizerError, match=r"neither.*--id-layout"):
            load("m", backend="spm")
        assert load("m", backend="spm", id_layout="spm").token_id("</s>") == 2

    @pytest.mark.parametrize("kind", ["spare piece", "spm", "tiktoken"])
    def test_added_tokens_and_the_eos(self, kind, models, engine):
        """InternLM gives <|im_end|> the id of a piece that its model holds in reserve."""
        end, tool = (4, 702) if kind == "spare piece" else (703, 701)
        tokens = {end: {"content": "<|im_end|>", "special": True}, tool: {"content": "<tool>"}}
        config = {"added_tokens_decoder": tokens, "eos_token": "<|im_end|>", "auto_map": {}}
        if kind == "tiktoken":
            write_model(write_ranks(), tokenizer_config=config)
            options, oracle = {"pattern": LLAMA3}, TiktokenOracle()
        else:
            write_model(models["bpe_symbols"], tokenizer_config=config)
            options, oracle = {"backend": "spm"}, SpmOracle(models["bpe_symbols"])
        options |= {"model": "m", "format": "bin", "engine": engine, "workers": 1}
        Path("in.txt").write_text("Die<tool>a <|im_end|>\n")
        encode("in.txt", "text.bin", **options)
        encode("in.txt", "matched.bin", match_specials=True, **options)
        start = [*oracle("Die")[0], tool]
        assert TokenDataset("text.bin")[0].tolist() == [*start, *oracle("a <|im_end|>")[0], end]
        assert TokenDataset("matched.bin")[0].tolist() == [*start, *oracle("a ")[0], end, end]
        assert verify("text.bin", deep=True, workers=1).deep

    @pytest.mark.parametrize("backend", ["spm", "tiktoken"])
    def test_the_flags_of_added_tokens(self, backend, lossless, engine):
        """Phi-3's tokens take in the whitespace after them."""
        is_spm = backend == "spm"
        model, options = (lossless, {}) if is_spm else (write_ranks(), {"pattern": LLAMA3})
        size = load(model, **options).id_count()
        tokens = {size + n: {"content": f"<{f}>", f: True} for n, f in enumerate(FLAGS[:3])}
        tokens[size + 3] = {"content": "<end>", "special": True, "rstrip": True}
        write_model(model, tokenizer_config={"added_tokens_decoder": tokens})
        export("served", to="hf", model=model, **options)
        served = tokenizers.Tokenizer.from_file("served/tokenizer.json")
        served.add_tokens([tokenizers.AddedToken(**t, normalized=False) for t in tokens.values()])
        text = "Die <lstrip> a <rstrip> \n b <single_word> c<single_word> <end>\nd <rstrip> <end>"
        right = served.encode(text).ids
        options |= {"backend": backend, "engine": engine}
        assert Encoder("m", match_specials=True, **options).encode(text) == right
        assert Encoder("m", **options).encode(load("m", **options).with_controls(text)) == right

    def test_a_model_with_code_of_its_own_runs_under_spm(self, models):
        tokens = {4: {"content": "<|im_end|>", "special": True}, 702: {"content": "<tool>"}}
        code = {"AutoTokenizer": ["code.OwnTokenizer", None]}
        config = {"added_tokens_decoder": tokens, "eos_token": "<|im_end|>", "auto_map": code}
        write_model(models["bpe_symbols"], tokenizer_config=config)
        with pytest.raises(TokenizerError, match=r"code of its own.*--backend spm"):
            load("m")
        encode(iter(["Die<tool>"]), "out/", model="m", backend="spm", format="nanotron", workers=1)
        written = AutoTokenizer.from_pretrained(*Path("out").glob("tokenizer-*"))
        right = [*written.encode("Die<tool>"), written.eos_token_id]
        assert (TokenDataset("out")[0].tolist(), right[-2:]) == (right, [702, 4])

    def test_ids_that_belong_to_other_ranks_are_refused(self):
        write_model(write_ranks(), added_tokens={"<end>": 300})
        with pytest.raises(TokenizerError, match="gives '<end>' the id 300"):
            load("m", pattern=LLAMA3)


@pytest.mark.parametrize(("eos_id", "is_stale"), [(2, True), (700, False), ([5, 700], False)])
def test_a_stale_model_config_names_no_bos(eos_id, is_stale):
    config = {"bos_token_id": 700, "eos_token_id": eos_id}
    write_folder(tokenizer_config={"eos_token": "<old>"}, config=config)
    if is_stale:
        with pytest.raises(UsageError, match="Name one with --bos-token"):
            Encoder("m", bos=True)
    else:
        assert Encoder("m", bos=True).encode("") == [700]


def test_a_tokenizer_that_does_not_load_gets_the_librarys_whole_reason():
    write_folder()
    spec = json.loads(Path("m/tokenizer.json").read_text())
    spec["model"]["merges"].append(["a", "no such piece"])
    Path("m/tokenizer.json").write_text(json.dumps(spec, indent=1))
    with pytest.raises(Exception, match="no such piece") as reason:
        tokenizers.Tokenizer.from_file("m/tokenizer.json")
    with pytest.raises(TokenizerError, match=re.escape(str(reason.value))):
        load("m")
    assert "one two" in str(unloadable(Path("m"), "tokenizer", "one\ntwo"))


def test_a_folder_that_an_old_transformers_would_build_is_refused(models, monkeypatch):
    write_model(models["swiss"], "sentencepiece.bpe.model", config={"model_type": "xlm-roberta"})
    encode(iter(["Die"]), "made.bin", model="m", format="bin", workers=1)
    monkeypatch.setattr("transformers.__version__", "5.24.0")
    with pytest.raises(TokenizerError, match=r"5\.24\.0.*>=5\.25.*save_pretrained"):
        Encoder("m")
    assert list(decode("made.bin")) == ["Die"]


def test_an_id_in_a_config_never_makes_an_ordinary_token_the_eos():
    write_folder(config={"eos_token_id": 70})
    with pytest.raises(UsageError, match="--eos-token"):
        Encoder("m", eos=True)


@pytest.mark.parametrize("backend", ["hf", "spm"])
def test_the_lists_beside_a_bare_model_count_under_every_backend(backend, models):
    size = SpmOracle(models["bpe"]).processor.get_piece_size()
    Path("m").mkdir()
    shutil.copy(models["bpe"], "m/tokenizer.model")
    write_configs(added_tokens={"<end>": size}, special_tokens_map={"eos_token": "<end>"})
    assert Encoder("m", backend=backend, eos=True).encode("Die")[-1] == size
