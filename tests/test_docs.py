"""The manual's examples run, and say what is so."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ARTICLES, ROOT, write_files

import tokenize_corpus


@pytest.fixture
def demo_files(work):
    Path("in.txt").write_bytes(ARTICLES.read_bytes())
    trainer = ROOT / "examples" / "train_model.py"
    subprocess.run([sys.executable, trainer, "in.txt", "swiss.model"], check=True)
    pages = (json.dumps({"meta": {"body": line}}) for line in ARTICLES.read_text().splitlines())
    write_files({"crawl/0.json.gz": gzip.compress("\n".join(pages).encode())})


def page(name):
    return (ROOT / name).read_text()


def test_the_commands_in_the_readme(demo_files, xlmr_json):
    commands = re.findall(r"^    (tokenize-corpus (?:.*\\\n)*.*)", page("README.md"), re.MULTILINE)
    assert len(commands) >= 3
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in commands:
        subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path})


def test_the_python_examples(demo_files, tmp_path):
    text = page("docs/usage.md") + page("docs/outputs.md")
    script = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    script += "assert len(dataset['train']) == table.num_rows == result.records == 24"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_the_table_of_special_tokens(backend, models, tokenize):
    rows = re.findall(
        r"^\| `(.*<medium>.*)` \| `(.*)` \| `(.*)` \|$", page("docs/tokenizers.md"), re.M
    )
    texts, *columns = zip(*rows, strict=True)
    for column, special in zip(columns, ([], ["<medium>", "<year>"]), strict=True):
        found = tokenize(texts, model=models["swiss"], backend=backend, special_token=special)
        assert tuple(" ".join(pieces) for _, pieces in found) == column


def test_the_public_names_and_their_fields_are_listed():
    fields = [
        *tokenize_corpus.EncodeResult.__annotations__,
        *tokenize_corpus.Progress.__annotations__,
        *tokenize_corpus.VerifyResult.__annotations__,
    ]
    manual = page("docs/usage.md")
    assert [
        n for n in [*tokenize_corpus.__all__, *fields] if not re.search(f"`{n}[`(]", manual)
    ] == []
