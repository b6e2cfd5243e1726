"""Control tokens are text. Where they are probably meant, the user has to say so first."""

import gzip
import json
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import HfOracle, SpmOracle, as_pipe, json_lines, write_files

from tokenize_corpus import TokenDataset, UsageError, count, encode, verify

PAGES = [f"Page {number} of the crawl." for number in range(200)]
MEANT = {
    "in most records": ("a.txt", [line for page in PAGES for line in (f"{page} </s> Body", "")]),
    "as unknown words": ("a.txt", [*PAGES, *["The <unk> of Bern"] * 3]),
    "between stories": ("a.txt", ["Once.", "</s>", "Twice.", "</s>\r", "Thrice."]),
    "in most fields": ("a.jsonl", [json.dumps({"text": f"<s>{page}"}) for page in PAGES[:20]]),
}
MENTIONED = {
    "by one page": (
        "a.jsonl",
        [json.dumps({"text": t}) for t in ["</s>\n</s>\n <unk> ", *PAGES[:20]]],
    ),
    "by one line": ("a.txt", [*PAGES, "</s>"]),
    "by few records": ("a.txt", ["a </s> b"] * 19),
    "inside code": ("a.txt", [*PAGES, *['token = "<unk>"'] * 50]),
}


def written(name, lines):
    Path(name).write_text("\n".join(lines))
    return name


def rows_of(output):
    return [row.tolist() for row in TokenDataset(output)]


@pytest.mark.parametrize("case", MEANT)
def test_tokens_that_look_meant_are_refused_until_the_user_decides(case, model, refused):
    source, options = written(*MEANT[case]), {"model": model, "workers": 1}
    job = partial(encode, source, "out.parquet", **options)
    ways_on = f"^{source}: .*--match-specials.*--literal-specials.*--separator"
    refused(job, ways_on)
    refused(partial(count, source, **options), ways_on)
    assert job(match_specials=True).tokens < job(literal_specials=True).tokens
    assert encode(source, "out.txt", **options).tokens == job(literal_specials=True).tokens
    assert job(special_token=["<s>", "</s>", "<unk>"]).records


@pytest.mark.parametrize("case", MENTIONED)
def test_tokens_that_are_only_mentioned_are_text(case, work, model):
    name, lines = MENTIONED[case]
    encode(written(name, lines), "out.parquet", model=model, workers=1)
    texts = [json.loads(line)["text"] for line in lines] if name == "a.jsonl" else lines
    assert rows_of("out.parquet") == SpmOracle(model).processor.encode(texts)


def test_a_pipe_is_judged_too(work, model):
    with pytest.raises(UsageError, match="recurs as a whole line"):
        encode(as_pipe(b"a\n</s>\nb\n</s>\n"), "out.parquet", model=model, workers=1)


@pytest.mark.parametrize("engine", ["auto", "library"])
def test_a_templates_own_tokens_match_and_those_in_its_fields_do_not(engine, work, models):
    texts = ["a </s> b", *PAGES[:30]]
    write_files({"a.jsonl": json_lines(texts)})
    options = {"template": "{text}</s>", "engine": engine, "workers": 1}
    encode("a.jsonl", "out.parquet", model=models["plain"], **options)
    library = SpmOracle(models["plain"]).processor
    right = library.encode(texts, add_eos=True)
    assert rows_of("out.parquet") == right
    assert verify("out.parquet", deep=True, workers=1).records == len(texts)
    encode("a.jsonl", "hf.parquet", model=models.json("plain"), **options)
    assert rows_of("hf.parquet")[1:] == [
        HfOracle(models.json("plain"))(f"{t}</s>")[0] for t in texts[1:]
    ]

    options["template"] = "{text}</s><mask>"
    spm, hf = count("a.jsonl", model=[models["plain"], models.json("plain")], **options).tokenizers
    assert spm.tokens == sum(map(len, right)) + len(library.encode("<mask>")) * len(texts)
    assert spm.bytes == hf.bytes == sum(len(f"{text}</s><mask>") for text in texts)


def test_enough_records_are_judged_however_they_are_stored(model, refused):
    pq.write_table(pa.table({"text": ["a </s>"] * 30}), "a.parquet", row_group_size=1)
    write_files({f"d/{number}.txt.gz": gzip.compress(b"a </s>") for number in range(30)})
    refused(partial(count, "a.parquet", model=model), "--match-specials")
    refused(partial(count, "d", model=model, record="file"), "--match-specials")
