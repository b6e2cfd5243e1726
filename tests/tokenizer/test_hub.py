"""Models by hub name."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub.errors
import pytest
from ranks import small_bpe, tekken_oracle, write_tekken
from support import (
    XLMR,
    HfOracle,
    SpmOracle,
    fields_of,
    ids_of,
    only_message,
    run,
    skip_outside_ci,
    snapshot,
    write_files,
)

from tokenize_corpus import Encoder, TokenizerError, encode

OFFLINE = os.environ | {"HF_HUB_OFFLINE": "1"}


def test_xlmr_is_the_default(corpus, xlmr_json, kernel):
    assert "fast" in run("in.txt", "out.txt").stderr
    assert fields_of("out.txt") == [pieces for _, pieces in map(HfOracle(xlmr_json), corpus)]


def test_spm_takes_the_layout_of_the_tokenizer_json(corpus, xlmr_model, xlmr_json):
    options = {"backend": "spm", "format": "ids", "special_token": "<medium>"}
    result = encode("in.txt", "out.txt", model=f"{XLMR}@{xlmr_json.parent.name}", **options)
    assert (result.id_layout, result.added_tokens) == ("xlmr", {"<medium>": 250002})
    oracle = SpmOracle(xlmr_model, ["<medium>"], xlmr=True)
    assert ids_of("out.txt") == [oracle(line)[0] for line in corpus]


@pytest.mark.parametrize(
    ("name", "eos"),
    [
        ("openai-community/gpt2", 50256),
        ("google-t5/t5-small", 1),
        ("google-bert/bert-base-multilingual-cased", 102),
    ],
)
def test_other_families(name, eos, corpus, hub_file):
    oracle = HfOracle(hub_file(name, "tokenizer.json"))
    encode("in.txt", "out.txt", model=name, format="ids", eos=True, match_specials=True)
    assert ids_of("out.txt") == [[*oracle(line)[0], eos] for line in corpus]


def test_a_first_download_is_quiet_and_then_works_offline(corpus, tmp_path):
    try:
        huggingface_hub.list_repo_files("google-t5/t5-small")
    except Exception as error:
        skip_outside_ci(f"the Hub is out of reach: {error}")
    arguments = ["--quiet", "--backend", "spm", "--model", "google-t5/t5-small", "in.txt", "-"]
    cache = {"HF_HUB_CACHE": str(tmp_path / "cache")}
    first = run(*arguments, env=os.environ | cache)
    assert first.stderr == ""
    assert run(*arguments, env=OFFLINE | cache).stdout == first.stdout != b""


class TestWithAStandIn:
    """The Hub's client is replaced by one that serves the folder `hub`."""

    COPY = "cache/models--some--model/snapshots/abc"

    @pytest.fixture(autouse=True)
    def hub(self, work, monkeypatch):
        def download(name, file, revision):
            write_files({f"{self.COPY}/{file}": Path("hub", file).read_bytes()})
            write_files({"cache/models--some--model/refs/main": b"abc"})
            return f"{self.COPY}/{file}"

        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "cache")
        monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: [*snapshot("hub")])
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)

    def test_a_model_with_only_a_tekken_json(self):
        write_tekken("hub/tekken.json")
        others = ["config.json", "additional_chat_templates/tools.jinja", "weights.safetensors"]
        write_files({f"hub/{name}": b"{}" for name in others})
        assert Encoder("some/model").encode("Die Brücke") == tekken_oracle()("Die Brücke")[0]
        assert set(snapshot(self.COPY)) == {"tekken.json", *others[:2]}

    def test_a_copy_is_completed_once_and_at_its_own_commit(self, monkeypatch):
        write_files({"hub/tokenizer.json": small_bpe().to_str().encode()})
        huggingface_hub.hf_hub_download("some/model", "tokenizer.json", None)
        asked = []

        def listed(_, revision):
            asked.append(revision)
            return ["tokenizer.json"]

        monkeypatch.setattr(huggingface_hub, "list_repo_files", listed)
        for _ in range(2):
            assert Encoder("some/model").encode("Die") == small_bpe().encode("Die").ids
        assert asked == ["abc"]

    @pytest.mark.parametrize("kind", ["GatedRepoError", "RepositoryNotFoundError"])
    def test_a_gated_or_private_model(self, kind, monkeypatch):
        def refuse(*_, **__):
            response = SimpleNamespace(status_code=401, headers={}, request=None)
            raise getattr(huggingface_hub.errors, kind)("refused", response=response)

        monkeypatch.setattr(huggingface_hub, "list_repo_files", refuse)
        with pytest.raises(TokenizerError, match=r"gated.*hf auth login.*accept its terms"):
            Encoder("some/model")


class TestOffline:
    @pytest.fixture
    def cache(self, tmp_path, model):
        """A cache that holds the .model of some/model, and nothing else."""
        repository = tmp_path / "cache" / "models--some--model"
        (folder := repository / "snapshots" / ("a" * 40)).mkdir(parents=True)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(folder.name)
        shutil.copy(model, folder / "spiece.model")
        return OFFLINE | {"HF_HUB_CACHE": str(tmp_path / "cache")}

    def test_the_layout_is_not_guessed(self, cache, corpus, model):
        arguments = ["--backend", "spm", "--model", "some/model", "--format", "ids"]
        done = run(*arguments, "in.txt", "out.txt", env=cache, status=1)
        assert "--id-layout" in only_message(done.stderr)
        run(*arguments, "--id-layout", "spm", "in.txt", "out.txt", env=cache)
        assert ids_of("out.txt") == [SpmOracle(model)(line)[0] for line in corpus]

    def test_tiktoken_finds_its_file_in_a_hub_model(self, cache, corpus):
        (folder,) = Path(cache["HF_HUB_CACHE"]).glob("*/snapshots/*")
        write_tekken(folder / "tekken.json")
        run("--backend", "tiktoken", "--model", "some/model", "in.txt", "out.txt", env=cache)
        assert fields_of("out.txt") == [pieces for _, pieces in map(tekken_oracle(), corpus)]

    def test_ids_need_the_config_too(self, cache, corpus):
        (folder,) = Path(cache["HF_HUB_CACHE"]).glob("*/snapshots/*")
        small_bpe().save(str(folder / "tokenizer.json"))
        done = run("--model", "some/model", "--format=ids", "in.txt", "-", env=cache, status=1)
        assert f"give {folder}/tokenizer.json to --model" in only_message(done.stderr)

    @pytest.mark.parametrize("name", ["some/other", "some/model@v2", "some/model"])
    def test_what_is_not_downloaded_gets_one_message(self, name, cache, corpus):
        done = run("--model", name, "in.txt", "out.txt", env=cache, status=1)
        assert "Hub" in only_message(done.stderr)
