"""The tiktoken backend gives tiktoken's ids, and refuses files and patterns that would not."""

from pathlib import Path
from unicodedata import normalize

import pytest
from ranks import (
    LLAMA3,
    TEXTS,
    TiktokenOracle,
    ranks_lines,
    small_bpe,
    small_ranks,
    tekken_oracle,
    write_ranks,
    write_tekken,
)
from support import BOM, load, write_files
from tiktoken_ext import openai_public

from tokenize_corpus import TokenizerError, UsageError
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.framing import resolve_framing
from tokenize_corpus.tokenizer.tiktoken.families import ENCODINGS
from tokenize_corpus.util.errors import RecordError

pytestmark = pytest.mark.usefixtures("work")


def assert_equal(library, oracle, texts=TEXTS):
    assert list(map(tuple, library.encode(texts))) == list(map(oracle, texts))


class TestRanksFile:
    @pytest.mark.parametrize("name", ["small.tiktoken", "tokenizer.model", "ranks", "vocab.txt"])
    def test_it_is_known_by_its_content(self, name):
        with pytest.raises(UsageError, match="Pass --pattern with one of llama3, llama4, qwen2"):
            load(write_ranks(name))
        assert_equal(load(name, pattern=LLAMA3), TiktokenOracle())

    @pytest.mark.parametrize(
        "saved",
        [
            lambda data: BOM + data,
            lambda data: data.replace(b"\n", b"\r\n"),
            lambda data: data.replace(b"\n", b"\r"),
            lambda data: b"\n" + data + b"\n \n",
            lambda data: data.rstrip(),
            lambda data: data.replace(b" ", b"\t").replace(b"\n", b" \n"),
            lambda data: b"".join(data.splitlines(keepends=True)[::-1]),
        ],
    )
    def test_as_people_save_it(self, saved):
        Path("tokenizer.model").write_bytes(saved(write_ranks().read_bytes()))
        with pytest.raises(UsageError, match="holds tiktoken ranks"):
            load("tokenizer.model")
        library = load("tokenizer.model", pattern=LLAMA3)
        assert_equal(library, TiktokenOracle())

    @pytest.mark.parametrize(
        ("line", "new", "message"),
        [
            (1, b"IQ= 0\n", "line 1 is not a token in base64"),
            (300, b"a?bc 299\n", "line 300 is not"),
            (300, b"YWJj\n", "line 300 is not"),
            (300, b"YWJj -1\n", "line 300 is not"),
            (300, b"YWJj 99999999999\n", "line 300 is not"),
            (300, b"YWJj 29\n", "line 300 repeats the rank of line 30"),
            (300, b"IQ== 299\n", "line 300 repeats the token of line 1"),
            (1, b"", "no token for the byte 0x21"),
        ],
    )
    def test_damage_is_named(self, line, new, message):
        lines = ranks_lines(small_ranks())
        lines[line - 1] = new
        Path("tokenizer.model").write_bytes(b"".join(lines))
        with pytest.raises(TokenizerError, match=f"tokenizer.model as a tiktoken ranks.*{message}"):
            load("tokenizer.model", pattern="llama3")

    @pytest.mark.parametrize("model", ["m", "m/tokenizer.model"])
    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (b"", "it is empty"),
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
            (b"<!DOCTYPE html>\n", "line 1 is not a token in base64"),
            ("IQ== 0\n".encode("utf-16"), "line 1 is not a token in base64"),
        ],
    )
    def test_a_failed_download_is_named(self, model, content, message):
        write_files({"m/tokenizer.model": content})
        with pytest.raises(TokenizerError, match=message):
            load(model, pattern="llama3")

    def test_a_lost_line_is_refused_unless_a_special_token_has_its_id(self):
        ranks = {token: rank for token, rank in small_ranks().items() if rank != 400}
        with pytest.raises(TokenizerError, match=r"has no rank 400.*added_tokens\.json"):
            load(write_ranks("m/a.tiktoken", ranks), pattern=LLAMA3)
        Path("m/added_tokens.json").write_text('{"<end>": 400}')
        assert_equal(load("m", pattern=LLAMA3), TiktokenOracle(ranks))

    def test_another_models_ranks_are_refused(self):
        with pytest.raises(TokenizerError, match="has 700 ranks, but qwen2 has 151,643"):
            load(write_ranks(), pattern="qwen2")

    def test_ranks_may_not_take_the_ids_of_special_tokens(self):
        write_ranks(ranks=small_ranks() | {b"another model's": 128001})
        with pytest.raises(TokenizerError, match="keeps the id 128001 for a special token"):
            load("small.tiktoken", pattern="llama3")


class TestPattern:
    @pytest.mark.parametrize("name", openai_public.ENCODING_CONSTRUCTORS)
    def test_an_encodings_name_means_what_it_does_in_tiktoken(self, name, monkeypatch):
        for download in ("load_tiktoken_bpe", "data_gym_to_mergeable_bpe_ranks"):
            monkeypatch.setattr(openai_public, download, lambda *_, **__: {})
        right, family = openai_public.ENCODING_CONSTRUCTORS[name](), ENCODINGS[name]()
        assert (family.pattern, family.control_ids) == (right["pat_str"], right["special_tokens"])

    @pytest.mark.parametrize(
        ("name", "bos", "eos", "id_count"),
        [
            ("llama3", 128000, 128001, 128256),
            ("llama4", 200000, 200001, 202048),
            ("qwen2", None, 151643, 151851),
            ("cl100k_base", None, 100257, 100277),
        ],
    )
    def test_a_name_brings_special_ids(self, name, bos, eos, id_count, small_families):
        library = load(write_ranks(), pattern=name, special_token=("<new>",))
        framing = resolve_framing(library, TokenizerOptions(bos=bool(bos), eos=True))
        assert (framing.bos and framing.bos.id, framing.eos.id) == (bos, eos)
        assert (library.token_id("<new>"), library.id_count()) == (id_count, id_count + 1)

    @pytest.mark.parametrize(
        ("pattern", "message"),
        [
            (r"(\p{L}+", "--pattern does not compile"),
            (r"\p{Nothing}+", "--pattern does not compile"),
            ("\udcff+", "--pattern does not compile"),
            (r"\w*|\W", "can match the empty string"),
            ("llama-3", "no such name. Use one of llama3"),
            ("", "no such name"),
        ],
    )
    def test_a_bad_one_is_refused(self, pattern, message, capfd):
        with pytest.raises(UsageError, match=message):
            load(write_ranks(), pattern=pattern)
        assert capfd.readouterr().err == ""

    @pytest.mark.parametrize("pattern", [r"\D+", r"\p{L}+", r".", r"[^\p{Hangul}]|한"])
    def test_one_that_drops_text_is_refused(self, pattern):
        with pytest.raises(UsageError, match="skips some text") as raised:
            load(write_ranks(), pattern=pattern)
        mended = pattern + str(raised.value).split()[-1]
        assert_equal(load("small.tiktoken", pattern=mended), TiktokenOracle(pattern=mended))

    def test_qwens_text_is_composed_first_except_for_pieces(self, small_families, tokenize, engine):
        oracle = TiktokenOracle(pattern=LLAMA3.replace("{1,3}", ""))
        texts = [*TEXTS, "\u1112\u1161\u11ab a\u0301\u0323 \u212b \u0301"]
        right = [(oracle(normalize("NFC", text))[0], oracle(text)[1]) for text in texts]
        assert tokenize(texts, model=write_ranks(), pattern="qwen2", engine=engine) == right

    def test_other_models_refuse_one(self, models):
        for model in (write_tekken(), "cl100k_base", models.json("plain")):
            with pytest.raises(UsageError, match="--pattern is only for a tiktoken ranks file"):
                load(model, pattern="llama3")


class TestSpecialTokens:
    def test_the_models_keep_their_ids_and_new_ones_follow(self, small_families):
        special = {"<new>": 128256, "<|begin_of_text|>": 128000, "[INST]": 128257}
        library = load(write_ranks(), pattern="llama3", special_token=tuple(special))
        texts = [*TEXTS, "a <new> b<new><new>  \n<new", "<|end_of_text|>"]
        assert_equal(library, TiktokenOracle(special=special), texts)
        assert [library.decode(pieces) for _, pieces in library.encode(texts)] == texts

    def test_an_ordinary_token_keeps_its_id_and_its_piece(self):
        library = load(write_ranks(), pattern=LLAMA3, special_token=("\n",))
        line_feed = small_ranks()[b"\n"]
        assert library.encode(["\n\n"]) == [([line_feed] * 2, ["Ċ"] * 2)]
        assert resolve_framing(library, TokenizerOptions(eos_token="\n")).eos == ("Ċ", line_feed)

    def test_one_that_is_spelled_like_a_piece_is_refused(self):
        with pytest.raises(UsageError, match=r"how the piece for b'\\n' is spelled"):
            load(write_ranks(), pattern=LLAMA3, special_token=("Ċ",))

    def test_a_text_that_tiktoken_rejects_is_named_by_its_record(self, capfd):
        library = load(write_ranks(), pattern=LLAMA3, special_token=("<a>",))
        with pytest.raises(RecordError, match="tiktoken rejects it") as raised:
            library.encode(["a<a>b<a>c", "d<a>" + " " * 2_000_000, "e"])
        assert (raised.value.index, capfd.readouterr().err) == (1, "")


class TestTekken:
    @pytest.mark.parametrize("name", ["tekken.json", "renamed.json"])
    def test_ids_follow_the_special_tokens_and_stop_at_the_default_size(self, name):
        library = load(write_tekken(name))
        assert_equal(library, tekken_oracle())
        ends = [library.token_id(library.boundary_token(end)) for end in ("bos", "eos", "pad")]
        assert (ends, library.token_id("<SPECIAL_29>"), library.id_count()) == ([1, 2, 11], 29, 600)

    def test_a_newer_file_lists_its_special_tokens(self):
        def edit(tekken):
            tekken["config"]["version"] = "v13"
            names = ["<unk>", "</s>", "[THINK]"]
            tekken["special_tokens"] = [{"rank": n, "token_str": t} for n, t in enumerate(names)]

        library = load(write_tekken(edit=edit))
        assert list(map(library.token_id, ["</s>", "[THINK]", "<SPECIAL_3>"])) == [1, 2, 3]
        assert library.boundary_token("bos") is None

    @pytest.mark.parametrize(
        ("edit", "message"),
        [
            (lambda t: t["vocab"].pop(300), "token 300 has the rank 301"),
            (lambda t: t["vocab"][300].update(token_bytes="IQ=="), "569 different tokens, not 570"),
            (lambda t: t["vocab"][300].update(token_bytes="?"), r"vocab\[300\]"),
            (lambda t: t["config"].pop("pattern"), "missing required field `pattern`"),
            (lambda t: t["config"].update(pattern="(a"), "in tekken.json does not compile"),
            (lambda t: t["config"].update(version="v11"), "does not list its special tokens"),
            (lambda t: t.update(special_tokens=[{"rank": 40, "token_str": "a"}]), "first 30 ids"),
        ],
    )
    def test_damage_is_named(self, edit, message):
        with pytest.raises(TokenizerError, match=message):
            load(write_tekken(edit=edit))


class TestChoiceOfBackend:
    def test_a_folder_with_only_such_a_file(self):
        assert_equal(load(write_tekken("mistral/tekken.json").parent), tekken_oracle())
        with pytest.raises(UsageError, match="holds tiktoken ranks"):
            load(write_ranks("llama/tokenizer.model").parent)

    def test_a_tokenizer_json_comes_first_unless_tiktoken_is_asked_for(
        self, models, small_families
    ):
        write_ranks("llama/original/tokenizer.model")
        small_bpe().save("llama/tokenizer.json")
        assert load("llama").backend == "hf"
        assert_equal(load("llama", pattern="llama3"), TiktokenOracle())
        write_tekken("llama/tekken.json")
        with pytest.raises(TokenizerError, match="holds several models"):
            load("llama", backend="tiktoken")

    @pytest.mark.parametrize("backend", ["hf", "spm"])
    def test_the_other_backends_refuse_its_models(self, backend):
        for model in (write_ranks("tokenizer.model"), write_tekken(), "o200k_base"):
            with pytest.raises(UsageError, match="is a tokenizer for tiktoken"):
                load(model, backend=backend)

    def test_it_refuses_other_models(self, models):
        for model in (models.json("plain"), models["plain"], models.folder):
            with pytest.raises(TokenizerError, match="--backend tiktoken needs a ranks file"):
                load(model, backend="tiktoken")
