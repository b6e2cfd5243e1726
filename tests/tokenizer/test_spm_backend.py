"""`--backend spm` equals SentencePiece."""

import json
import shutil
from pathlib import Path

import pytest
from recipes import RECIPES
from support import SYMBOLS, HfOracle, SpmOracle, edited_json, edited_model, escaped, prose

from tokenize_corpus import TokenizerError, UsageError, encode

TEXTS = [
    *prose(11, 40),
    "a <medium> b<year>c<medium><year> </s>",
    "  two  spaces\tand a tab ",
    "a𓀀𓀁b <s> <unk> <mask> <pad> <0x41>",
]


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("special", [[], ["<year>", "</s>", "<new>", "<mask>"]])
def test_every_kind_of_model(name, special, models, tokenize):
    oracle = SpmOracle(models[name], special)
    right = [(ids, escaped(pieces)) for ids, pieces in map(oracle, TEXTS)]
    for engine in ("auto", "library"):
        assert tokenize(TEXTS, model=models[name], special_token=special, engine=engine) == right


def test_xlmr_by_hand(xlmr_model, tokenize):
    texts = ["Grüezi mitenand!", "a<medium>b"]
    assert tokenize(texts, model=xlmr_model, special_token="<medium>") == [
        ([526, 18686, 10778, 20969, 2939, 37], ["▁G", "rü", "ezi", "▁miten", "and", "!"]),
        ([9, 250000, 875], ["▁a", "<medium>", "▁b"]),
    ]


@pytest.mark.parametrize("name", ["plain", "swiss"])
def test_the_xlmr_layout_gives_the_ids_of_transformers(name, models, tokenize, engine):
    special = [*SYMBOLS, "<s>", "<unk>", "<mask>", "<pad>"]
    texts = [text for text in TEXTS if "<" in text]
    found = tokenize(
        texts, model=models[name], special_token=special, id_layout="xlmr", engine=engine
    )
    assert found == list(map(HfOracle(models[name], special), texts))


@pytest.mark.parametrize("backend", ["spm", "hf"])
@pytest.mark.parametrize(("layout", "unknown"), [("spm", 0), ("xlmr", 3)])
def test_an_unseen_character(backend, layout, unknown, model, tokenize, engine):
    [(ids, pieces)] = tokenize(["𓀀"], model=model, backend=backend, id_layout=layout, engine=engine)
    assert (ids[1:], pieces) == ([unknown], ["▁", "𓀀"])


def test_special_tokens_match_leftmost_then_longest(model, tokenize, engine):
    special = ["bc", "ab", "abX", "Xy"]
    found = tokenize(["abXy", "abc"], model=model, special_token=special, engine=engine)
    assert [pieces[0] for _, pieces in found] == ["abX", "ab"]


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_a_model_with_other_first_ids_has_no_xlmr_layout(backend, corpus, models):
    with pytest.raises(TokenizerError, match=r"<pad> </s> <unk>.*--id-layout spm"):
        encode("in.txt", "out.txt", model=models["t5_ids"], backend=backend, id_layout="xlmr")


def test_pieces_that_hold_a_space_or_a_line_break_stay_one_field(models, tokenize, tmp_path):
    def add_pieces(proto):
        for text in ("x\ry", "x\ny", "x y"):
            proto.pieces.add(piece=text, score=-1)
        proto.normalizer_spec.escape_whitespaces = False

    path = edited_model(models["identity"], tmp_path / "odd.model", add_pieces)
    [(ids, pieces)] = tokenize(["x\ry,x\ny,x y"], model=path)
    assert ids == SpmOracle(path)("x\ry,x\ny,x y")[0]
    assert len(pieces) == len(ids)
    assert [piece for piece in pieces if "x<" in piece] == ["x<0x0D>y", "x<0x0A>y", "x<0x20>y"]


class TestBoundaries:
    @pytest.mark.parametrize("backend", ["spm", "hf"])
    @pytest.mark.parametrize(("layout", "bos"), [("spm", 1), ("xlmr", 0)])
    def test_eos_is_found_where_it_is_user_defined(
        self, backend, layout, bos, models, tokenize, engine
    ):
        options = {"model": models["swiss"], "backend": backend, "id_layout": layout}
        [(ids, pieces), _] = tokenize(["Die Brücke", ""], **options)
        assert tokenize(["Die Brücke", ""], bos=True, eos=True, engine=engine, **options) == [
            ([bos, *ids, 2], ["<s>", *pieces, "</s>"]),
            ([bos, 2], ["<s>", "</s>"]),
        ]

    def test_a_named_token_may_be_a_new_one(self, model, tokenize, engine):
        found = tokenize([""], model=model, special_token="<e>", eos_token="<e>", engine=engine)
        assert found == [([SpmOracle(model).processor.get_piece_size()], ["<e>"])]

    @pytest.mark.parametrize("backend", ["spm", "hf"])
    def test_one_that_is_not_there_fails_before_any_work(self, backend, work, models):
        def texts():
            yield "looked at, to tell texts from paths"
            pytest.fail("work began")

        options = {"model": models["t5_ids"], "backend": backend, "id_layout": "spm"}
        with pytest.raises(UsageError, match="'<end>' is not in the vocabulary"):
            encode(texts(), "out.txt", eos=True, eos_token="<end>", **options)
        with pytest.raises(UsageError, match="--bos-token"):
            encode(texts(), "out.txt", bos=True, **options)
        assert list(work.iterdir()) == []


class TestFolders:
    @pytest.fixture
    def folder(self, tmp_path, model):
        (folder := tmp_path / "model").mkdir()
        shutil.copy(model, folder / "sentencepiece.bpe.model")
        HfOracle(model, ["<medium>", "<year>"]).tokenizer.save(str(folder / "tokenizer.json"))
        return folder

    def test_ids_follow_its_tokenizer_json(self, folder, tokenize, engine):
        special = ["<new>", "<year>"]
        options = {"backend": "spm", "special_token": special, "engine": engine}
        found = tokenize(["Die <year> <new>"], model=folder, **options)
        assert found == [HfOracle(folder / "tokenizer.json", special)("Die <year> <new>")]

    def test_another_layout_can_be_asked_for(self, folder, model, tokenize):
        found = tokenize(TEXTS, model=folder, backend="spm", id_layout="spm")
        assert found == list(map(SpmOracle(model), TEXTS))

    def test_ids_in_neither_layout_are_refused(self, folder, corpus):
        path = folder / "tokenizer.json"
        edited_json(path, path, lambda spec: spec["model"]["vocab"].insert(4, ["<x>", 0]))
        with pytest.raises(TokenizerError, match=r"neither.*--id-layout"):
            encode("in.txt", "out.txt", model=folder, backend="spm")

    def test_without_a_tokenizer_json_it_is_like_the_bare_model(self, folder, corpus):
        (folder / "tokenizer.json").unlink()
        for backend, layout in (("spm", "spm"), ("hf", "xlmr")):
            assert encode("in.txt", "out.txt", model=folder, backend=backend).id_layout == layout
        assert json.loads(Path("out.txt.manifest.json").read_text())["tokenizer"]["unknown_id"] == 3

    def test_without_a_model_file_spm_is_refused(self, folder, corpus):
        (folder / "sentencepiece.bpe.model").unlink()
        for path in (folder, folder / "tokenizer.json"):
            with pytest.raises(TokenizerError, match=r"needs a \.model file"):
                encode("in.txt", "out.txt", model=path, backend="spm")
