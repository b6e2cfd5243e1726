"""Under the lowest Hugging Face libraries that are allowed, the ids are those of today's.

The tool runs with the folder in LOWEST first on its path. The oracles run in this process.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
from support import ARTICLES, ROOT, XLMR, HfOracle, ids_of, json_lines, prose, run

pytestmark = pytest.mark.lowest

AWKWARD = (ROOT / "examples" / "awkward.txt").read_text().splitlines()
TEXTS = [*ARTICLES.read_text().splitlines(), *AWKWARD, *prose(7, 200), "a<year>b  𓀀\t<mask>\n\nＡ"]


@pytest.fixture
def lowest():
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), os.environ["LOWEST"]])}


@pytest.fixture
def encoded(work, lowest):
    """Gives the ids of TEXTS under the lowest libraries."""
    Path("in.jsonl").write_bytes(json_lines(TEXTS))

    def encoded(model, *options):
        flags = ["--backend=hf", "--format=ids", "--match-specials", "--model", model, *options]
        run(*flags, "in.jsonl", "out.txt", env=lowest)
        return ids_of("out.txt")

    return encoded


def right_ids(model, special=()):
    return [ids for ids, _ in map(HfOracle(model, special), TEXTS)]


@pytest.mark.parametrize("name", ["huggingface_hub", "tokenizers", "transformers"])
def test_the_versions_are_the_lower_bounds(name, lowest):
    [bound] = re.findall(rf'"{name}>=([\d.]+)', (ROOT / "pyproject.toml").read_text())
    command = [sys.executable, "-c", f"import {name}; print({name}.__version__)"]
    assert subprocess.check_output(command, env=lowest, text=True).strip() in (bound, f"{bound}.0")


@pytest.mark.parametrize(
    "name", [XLMR, "openai-community/gpt2", "google-bert/bert-base-multilingual-cased"]
)
def test_published_tokenizers(name, engine, encoded, hub_file):
    path = hub_file(name, "tokenizer.json")
    found = encoded(path, "--engine", engine, "--special-token", "<year>")
    assert found == right_ids(path, ["<year>"])


def test_a_bare_model_with_user_defined_symbols(engine, encoded, models):
    assert encoded(models["swiss"], "--engine", engine) == right_ids(models["swiss"])


@pytest.mark.parametrize("algorithm", ["bpe", "unigram", "wordpiece"])
def test_what_they_train_loads_today(algorithm, encoded, lowest):
    what = ["--backend", "hf", "--algorithm", algorithm, "--vocab-size", 300]
    run("train", *what, "in.jsonl", "m", env=lowest)
    assert encoded("m") == right_ids("m/tokenizer.json")


def test_what_is_exported_today_loads_there(encoded, models):
    run("export", "--to", "hf", "--model", models["llama"], "m")
    loaded = tokenizers.Tokenizer.from_file("m/tokenizer.json")
    assert encoded("m") == [loaded.encode(t, add_special_tokens=False).ids for t in TEXTS]


def test_a_folder_that_they_would_build_is_refused_until_it_is_saved(encoded, models, lowest):
    Path("m").mkdir()
    Path("m/tokenizer_config.json").write_text('{"tokenizer_class": "XLMRobertaTokenizer"}')
    shutil.copy(models["swiss"], "m/sentencepiece.bpe.model")
    refused = run("--format=ids", "--model=m", "in.jsonl", "out.txt", env=lowest, status=1)
    assert re.search(r"m has no tokenizer\.json.*transformers>=5\.25", refused.stderr)
    assert not Path("out.txt").exists()
    saving = "import transformers as t; t.AutoTokenizer.from_pretrained('m').save_pretrained('m')"
    subprocess.run([sys.executable, "-c", saving], env=lowest, check=True)
    assert encoded("m") == right_ids("m/tokenizer.json")
