"""Where a new user stumbles, a line names the cause and the fix."""

import gzip
import re
import textwrap
from functools import partial

import pytest
from support import ARTICLES, ids_of, load, only_message, run, write_files

from tokenize_corpus import VerificationError, compare, encode, inspect, train
from tokenize_corpus.cli.compare import report_lines


def test_one_file_of_an_output_leads_to_its_folder(work, model):
    write_files({"d/de/a.txt": b"eins\n", "d/b.txt": b"zwei\n"})
    for options in ({"format": "megatron"}, {"per_file": True}):
        result = encode("d", "out", model=model, workers=1, overwrite=True, **options)
        with pytest.raises(VerificationError, match=f"one file of the output {work}/out\\. Name"):
            inspect(result.files[-1])


def test_control_tokens_in_the_text_are_counted(work, models):
    write_files({"a.txt": b"eins <b>\n", "b.txt": b"was <s>9</s> now\n</s></s> <mask>\n" * 20})
    job = partial(encode, "*.txt", "out.ids", model=models.json("plain"), format="ids", workers=1)
    [warning] = job(chunk_size=50).warnings
    count = sum(n in (0, 2) for row in ids_of("out.ids") for n in row) + 20
    assert warning.startswith(f"{count} control tokens in the text, first in b.txt")
    assert count == 100 and "--literal-specials" in warning
    assert job(special_token=["</s>", "<mask>"]).warnings[0].startswith("20 control tokens")
    assert job(literal_specials=True).warnings == job(model=models["plain"]).warnings == ()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--text-field title --text-field=body in.csv -", "--text-field was given 2 .*--template"),
        ("--model a --model b in.csv -", "--model was given 2 times"),
        ("compare --against a --against b", "--against was given 2 times.*count"),
    ],
)
def test_an_option_that_takes_one_value_is_refused_twice(line, message, work):
    assert re.search(message, only_message(run(*line.split(), status=2).stderr))


@pytest.mark.parametrize(
    ("arguments", "status", "meant"),
    [
        (["inpsect", "out"], 1, "inspect"),
        (["trian", "--vocab-size", "9"], 2, "train"),
        (["--tokenizer=gpt2", "a", "b"], 2, "'?--model'?"),
    ],
)
def test_what_was_meant_is_suggested(arguments, status, meant, work):
    assert re.search(
        f"Did you mean {meant}\\?", only_message(run(*arguments, status=status).stderr)
    )


def test_the_advice_of_compare_is_in_sight(model, monkeypatch):
    result = compare(model=model, workers=1)
    advice = [f"  {line}" for line in result.advice]
    assert list(report_lines(result))[3 : 3 + len(advice)] == advice != []
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("LINES", "24")
    assert list(report_lines(result))[-len(advice) :] == advice


def test_skipping_shifts_parallel_files(work, model):
    write_files({"d/de.txt": b"eins\n\n\xff\n", "d/fr.txt": b"un\ndeux\ntrois\n"})
    job = partial(encode, "d", "out", model=model, per_file=True, overwrite=True, workers=1)
    assert job(on_error="replace").warnings == ()
    assert re.search(
        "d/de.txt .*shifts.*, use --on-error replace.$", *job(on_error="skip").warnings
    )
    assert "leave out --skip-empty" in job(on_error="replace", skip_empty=True).warnings[0]


def test_source_files_and_books_are_pointed_to_whole_records(corpus, model):
    book = textwrap.fill(ARTICLES.read_text(), 72).replace("\n", "\r\n")
    write_files({"src/a.py": b"pass\n", "book.txt.gz": gzip.compress(book.encode())})
    job = partial(encode, output="out.txt", model=model, workers=1)
    for name in ("src", "book.txt.gz"):
        assert re.match(f"{name}.*--record file", *job(name).hints)
        assert job(name, record="file").hints == ()
    assert job(["in.txt", ARTICLES]).hints == ()


def test_an_output_given_as_input(corpus, model):
    job = partial(encode, model=model, format="ids", workers=1)
    job("in.txt", "ids.txt"), job("in.txt", "each", per_file=True)
    for name in ("ids.txt", "each/in.txt"):
        assert re.match(f"{name} is an output.*decode", *job(name, "again.txt").hints)


def test_a_trained_model_without_its_folder(corpus):
    train("in.txt", "m", backend="spm", algorithm="bpe", vocab_size=200, num_threads=1, workers=1)
    job = partial(encode, "in.txt", format="ids", workers=1)
    assert "pass --id-layout xlmr" in job("a.txt", model="m/spm.model").hints[0]
    assert job("b.txt", model="m/spm.model", id_layout="xlmr").hints == ()
    assert job("c.txt", model="m", backend="spm").hints == ()
    assert ids_of("a.txt") != ids_of("b.txt") == ids_of("c.txt")


@pytest.mark.parametrize(
    ("version", "name", "count"),
    [("5.24.1", "swiss", 1), ("5.24.1", "plain", 0), ("5.25.0", "swiss", 0), ("5.0.0", "plain", 1)],
)
def test_a_transformers_that_differs_is_named(version, name, count, work, models, monkeypatch):
    config = b'{"tokenizer_class": "XLMRobertaTokenizer"}'
    model = models[name].read_bytes()
    write_files({"m/tokenizer_config.json": config, "m/sentencepiece.bpe.model": model})
    load("m")  # The first use of transformers replaces its module.
    monkeypatch.setattr("transformers.__version__", version)
    assert sum(version in warning for warning in load("m").warnings) == count
