"""The manual's examples run, and say what is so."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, json_lines, page, prose, run_guide, write_files
from tokenizers import Tokenizer

import tokenize_corpus


def test_the_commands_in_the_readme(demo_files, hub_file):
    tokenizer = Tokenizer.from_file(str(hub_file("HuggingFaceTB/SmolLM2-135M", "tokenizer.json")))
    pages, files = prose(5, 1000), [f"def f():\n    return {text!r}" for text in prose(6, 100)]
    write_files({"web/0.jsonl.gz": gzip.compress(json_lines(pages))})
    write_files({f"src/{number}.py": text.encode() for number, text in enumerate(files)})
    said = run_guide("README.md")
    assert "--train-data-path" in said and "--valid-data-path" in said
    eos = tokenizer.token_to_id("<|endoftext|>")
    web, code = ({(*tokenizer.encode(text).ids, eos) for text in each} for each in (pages, files))
    train, valid = (
        [tuple(row.tolist()) for row in tokenize_corpus.TokenDataset(f"run1/{name}")]
        for name in ("train", "valid")
    )
    assert valid and {*train, *valid} <= web | code and not set(train) & set(valid)
    from_web = sum(len(row) for row in train if row in web)
    assert from_web / sum(map(len, train)) == pytest.approx(0.8, rel=0.005)


def test_the_walk_through(work, hub_file, kernel):
    hub_file("HuggingFaceTB/SmolLM2-135M", "tokenizer.json")
    pages, held_out, questions = (
        [text.replace("</s>", "") for text in prose(seed, count, 80) if len(text) > 200]
        for seed, count in ((1, 600), (2, 20), (3, 10))
    )
    leaks = [f"Solved: {question} The end." for question in questions]
    files = {
        f"src/{n}.py": f"def f{n}():\n    return {text!r}\n" for n, text in enumerate(prose(4, 90))
    }
    write_files({name: text.replace("</s>", "").encode() for name, text in files.items()})
    write_files({"web/README.md": b"# Web\n", "evals.jsonl": json_lines(questions)})
    Path("web/data").mkdir()
    for split, texts in {"train": [*pages, *pages[:50], *leaks], "test": held_out}.items():
        pq.write_table(pa.table({"text": texts}), f"web/data/{split}-00000.parquet")
    with pytest.raises(tokenize_corpus.InputError, match="splits"):
        tokenize_corpus.count("web")

    assert "(8, 128)" in run_guide("docs/walk-through.md", ["python"])
    tokenizer = Tokenizer.from_file("tokenizer/tokenizer.json")
    rows = [
        row for name in ("train", "valid") for row in tokenize_corpus.TokenDataset(f"run/{name}")
    ]
    texts = [tokenizer.decode(row.tolist()) for row in rows]
    assert len(set(texts)) == len(texts) > 100
    assert set(texts) <= {*pages, *(path.read_text() for path in Path("src").iterdir())}


def test_every_link_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)}

    broken = [
        (source.name, name, anchor)
        for source in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for name, anchor in re.findall(r"\]\(([^:#)]*)#?([^:)]*)\)", source.read_text())
        if not (target := source.parent / (name or source.name)).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_guide_to_training_data(demo_files):
    said = run_guide("docs/training-data.md")
    assert said.count("open with") == 11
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
