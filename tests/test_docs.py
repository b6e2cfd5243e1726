"""The manual's examples run, and say what is so."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, json_lines, page, prose, run_guide, write_files
from tokenizers import Tokenizer

import tokenize_corpus


def test_the_commands_in_the_readme(demo_files, xlmr_json, hub_file):
    tokenizer = Tokenizer.from_file(str(hub_file("HuggingFaceTB/SmolLM2-135M", "tokenizer.json")))
    pages, files = prose(5, 1000), [f"def f():\n    return {text!r}" for text in prose(6, 100)]
    write_files({"web/0.jsonl.gz": gzip.compress(json_lines(pages))})
    write_files({f"src/{number}.py": text.encode() for number, text in enumerate(files)})
    said = run_guide("README.md").replace(f"{Path.cwd()}/", "")
    assert "matches its manifest and the library" in said

    flags = re.findall(r"--(?:train|valid)-data-path [\w/-]+", page("README.md"))
    assert len(flags) == 2 and all(flag in said for flag in flags)
    eos = tokenizer.token_to_id("<|endoftext|>")
    web, code = ({(*tokenizer.encode(text).ids, eos) for text in each} for each in (pages, files))
    train, valid = (
        [tuple(row.tolist()) for row in tokenize_corpus.TokenDataset(f"run1/{name}")]
        for name in ("train", "valid")
    )
    assert valid and {*train, *valid} <= web | code and not set(train) & set(valid)
    from_web = sum(len(row) for row in train if row in web)
    assert from_web / sum(map(len, train)) == pytest.approx(0.8, rel=0.005)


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
