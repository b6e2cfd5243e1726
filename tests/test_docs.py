"""The manual's examples run, and say what is so."""

import os
import re
import subprocess
import sys

import pytest
from support import ROOT, page, run_guide

import tokenize_corpus


def test_the_commands_in_the_readme(demo_files, xlmr_json):
    assert "matches its manifest and the library" in run_guide("README.md")


def test_the_guide_to_training_data(demo_files):
    said = run_guide("docs/training-data.md")
    assert said.count("open with") == 10
    assert "matches its manifest and the library" in said


def test_the_commands_that_compare(demo_files, xlmr_json):
    assert "tokens/word" in run_guide("docs/compare.md")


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
        field
        for name in tokenize_corpus.__all__
        for field in getattr(getattr(tokenize_corpus, name), "__dataclass_fields__", [])
    ]
    manual = "".join(map(page, (ROOT / "docs").glob("*.md")))
    assert [
        n for n in [*tokenize_corpus.__all__, *fields] if not re.search(f"`{n}[`(]", manual)
    ] == []
