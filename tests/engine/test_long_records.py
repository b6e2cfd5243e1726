"""Very long records are exact, and bounded in memory. Those past the limit are refused unread."""

import gzip
import random
import resource
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
from support import (
    ARTICLES,
    CODECS,
    TOOL,
    HfOracle,
    SpmOracle,
    escaped,
    only_message,
    prose,
    run,
    write_files,
)
from tokenizers import implementations

from tokenize_corpus import InputError
from tokenize_corpus.engine import long_records
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.loading import find_model, load_library

LINE = " ".join(prose(5, 150)).replace(" und ", " und  <mask> 𓀀 e\u0301 ")


def peak_megabytes(*arguments):
    """Of the largest process. A small parent of its own keeps pytest's memory out of it."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, *TOOL, "--quiet", *map(str, arguments)]
    return int(subprocess.check_output(command)) / 1000


@pytest.fixture
def stretches(monkeypatch):
    """Makes short texts count as long, and collects the stretches that they are cut into."""
    for name, value in (("LONG", 500), ("_STRETCH", 200), ("_CONTEXT", 40)):
        monkeypatch.setattr(long_records, name, value)
    monkeypatch.setattr("tokenize_corpus.engine.library_engine._FIELDS_AT_ONCE", 100)

    def count(model, backend):
        options = TokenizerOptions(model=str(model), backend=backend)
        options = options.replace(is_raw=True)
        return len([*long_records._stretches(load_library(find_model(options), options), LINE)])

    return count


@pytest.mark.parametrize(
    ("name", "is_cut"), [("bpe", True), ("llama", True), ("plain", False), ("joined_bpe", None)]
)
def test_stretches_equal_sentencepiece(name, is_cut, stretches, models, tokenize):
    joined = {"model_type": "bpe", "split_by_whitespace": False}
    model = models.train(name, **joined) if is_cut is None else models[name]
    ids, pieces = SpmOracle(model)(LINE)
    assert tokenize([LINE], model=model, engine="library") == [(ids, escaped(pieces))]
    assert is_cut in (None, stretches(model, "spm") > 20)


@pytest.mark.parametrize("kind", ["ByteLevelBPE", "BertWordPiece", "SentencePieceBPE", "unsplit"])
def test_stretches_equal_tokenizers(kind, stretches, work, tokenize):
    trained = getattr(implementations, f"{kind.replace('unsplit', 'SentencePieceBPE')}Tokenizer")()
    trained.train([str(ARTICLES)], vocab_size=500, show_progress=False)
    if kind == "unsplit":
        trained.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(split=False)
    trained.save("t.json")
    assert tokenize([LINE], model="t.json") == [HfOracle("t.json")(LINE)]
    assert stretches("t.json", "hf") > 20


def test_the_kernel_asks_about_a_long_record_in_stretches(stretches, models, tokenize, kernel):
    texts = [LINE, LINE.replace("<mask>", "").replace(" ", "")]
    model = models.json("plain")
    assert tokenize(texts, model=model, engine="fast") == list(map(HfOracle(model), texts))


@pytest.mark.parametrize("backend", ["spm", "hf"])
def test_a_word_of_any_length_equals_the_library(backend, model, tokenize, kernel):
    unspaced = "".join(prose(6, 800)).replace(" ", "").replace("und", "und𓀀")
    edges = [size + extra for size in (1 << 14, 1 << 15) for extra in (-2, -1, 0, 1, 8, 17)]
    texts = [f"a {unspaced} b", "l" * 50_000, *(unspaced[:size] for size in edges)]
    oracle = (SpmOracle if backend == "spm" else HfOracle)(model)
    assert tokenize(texts, model=model, backend=backend, engine="fast") == list(map(oracle, texts))


@pytest.mark.parametrize("space", [" ", ""])
@pytest.mark.slow
def test_a_line_of_100_mb_fits_in_2_gb(space, work, xlmr_model, kernel):
    text = space.join(ARTICLES.read_text().split()).encode()
    Path("in.txt").write_bytes(text * (10**8 // len(text)))
    assert peak_megabytes("--model", xlmr_model, "in.txt", "out.txt") < 2000
    assert Path("out.txt").read_bytes().count(b"\n") == 1
    for name in ("in.txt", "out.txt"):
        Path(name).unlink()


@pytest.mark.slow
def test_memory_levels_off_on_distinct_unspaced_lines(work, model, kernel):
    generator = random.Random(0)
    lines = [generator.randbytes(10_000).hex() for _ in range(2000)]
    write_files({"few.txt": "\n".join(lines[:400]).encode(), "all.txt": "\n".join(lines).encode()})
    # By default the larger input would get larger chunks, up to a bound.
    options = ["--model", model, "--backend", "hf", "--workers", 1, "--chunk-size", "1MiB"]
    few, many = (peak_megabytes(*options, name, "/dev/null") for name in ("few.txt", "all.txt"))
    assert many < few * 1.15


@pytest.mark.parametrize("chunk_size", [7, "1MB"])
@pytest.mark.parametrize("name", ["in.txt", "in.gz", "in.parquet"])
def test_the_limit_is_exact_whatever_on_error_says(name, chunk_size, work, records_in):
    texts = ["a", "b" * 3000, "c"]
    data = "\r\n".join(texts).encode()
    write_files({"in.txt": data, "in.gz": gzip.compress(data)})
    pq.write_table(pa.table({"text": texts}), "in.parquet")
    options = {"chunk_size": chunk_size, "on_error": "skip"}
    assert records_in(name, max_record_size=3000, **options) == texts
    for limit in (2999, 1000):
        with pytest.raises(InputError, match=r"(line|row) 2: .*over .*--max-record-size"):
            records_in(name, max_record_size=limit, **options)


@pytest.mark.parametrize("record", ["line", "paragraph", "file"])
@pytest.mark.parametrize("suffix", ["", *CODECS])
@pytest.mark.slow
def test_a_huge_record_is_refused_under_a_memory_cap(suffix, record, work, model):
    with Path(f"in{suffix}").open("wb") as file:
        if suffix:  # 8 GB, in a few megabytes at most.
            file.write(CODECS[suffix].compress(b"a" * (1 << 22)) * 2000)
        else:
            file.write(b"a" * 100)
            file.truncate(1 << 33)
    done = run(
        *("--model", model, "--record", record, "--max-record-size", "20MB", "--workers", 2),
        *(f"in{suffix}", "out.txt"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20)),
        status=1,
    )
    assert "line 1: the record is over 20.0 MB" in only_message(done.stderr)
    Path(f"in{suffix}").unlink()
