"""What the config files beside a tokenizer add to it, or say against it."""

import json
import shutil
from functools import partial
from operator import itemgetter
from pathlib import Path

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from ranks import small_bpe
from support import SpmOracle, load
from transformers import AutoTokenizer

from tokenize_corpus import TokenizerError, UsageError, encode, verify
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.loading import find_model, load_library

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


def read_back(model, sha256, **options):
    options = TokenizerOptions(model=model, **options).replace(recorded_sha256=sha256)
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
        for sha256, token_id in ((before, None), (now.sha256, now.token_id("<tool>"))):
            again = read_back("m", sha256, backend=backend)
            assert (again.sha256, again.token_id("<tool>")) == (sha256, token_id)

    def test_an_output_made_without_them_verifies_and_is_not_carried_on(self):
        write_folder()
        Path("in.txt").write_text("a<tool> b<|im_end|>\n" * 50)
        job = partial(encode, "in.txt", model="m", format="parquet", shard_size=400, workers=1)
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


class TestSettingsThatDisagree:
    @pytest.mark.parametrize("stated", [False, True])
    @pytest.mark.parametrize("in_file", [False, True])
    @pytest.mark.parametrize("setting", ["do_lower_case", "add_prefix_space"])
    def test_the_file_is_followed_with_a_warning(self, setting, in_file, stated):
        tokenizer = tokenizers.Tokenizer.from_str(small_bpe().to_str())
        if setting == "add_prefix_space":
            tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=in_file)
        else:
            tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=in_file)
        write_folder(tokenizer, tokenizer_config={setting: stated})
        library = load("m")
        assert library.encode(["Der Bund"])[0].ids == tokenizer.encode("Der Bund").ids
        assert [setting in warning for warning in library.warnings] == [True] * (stated != in_file)

    @pytest.mark.parametrize(("stated", "warns"), [(True, False), (False, True), (None, False)])
    def test_a_marker_counts_as_a_space(self, stated, warns, models):
        tokenizer = tokenizers.Tokenizer.from_file(str(models.json("plain")))
        write_folder(tokenizer, tokenizer_config={"add_prefix_space": stated})
        assert bool(load("m").warnings) == warns

    def test_a_prefix_space_means_nothing_where_spaces_are_dropped(self):
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a"))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        write_folder(tokenizer, tokenizer_config={"add_prefix_space": True})
        assert not load("m").warnings


@pytest.mark.parametrize(
    ("name", "configs", "warns"),
    [
        ("spm.model", {"config": {"model_type": "xlm-roberta"}}, True),
        ("spm.model", {"tokenizer_config": {"tokenizer_class": "XLMRobertaTokenizerFast"}}, True),
        ("sentencepiece.bpe.model", {}, True),
        ("sentencepiece.bpe.model", {"config": {"model_type": "llama"}}, False),
        ("spm.model", {}, False),
    ],
)
def test_spm_warns_of_the_layout_in_an_xlmr_folder(name, configs, warns, model):
    Path("m").mkdir()
    shutil.copy(model, f"m/{name}")
    write_configs(**configs)
    library = load("m", backend="spm")
    assert library.encode(["Der Bund"])[0].ids == SpmOracle(model)("Der Bund")[0]
    assert ["--id-layout xlmr" in warning for warning in library.warnings] == [True] * warns
    for layout in ("spm", "xlmr"):
        assert not load("m", backend="spm", id_layout=layout).warnings
