"""Where a new user stumbles, a line names the cause and the fix."""

import re

import pytest
from support import only_message, run, write_files

from tokenize_corpus import VerificationError, compare, encode, inspect
from tokenize_corpus.cli.compare import report_lines


def test_one_file_of_an_output_leads_to_its_folder(work, model):
    write_files({"d/de/a.txt": b"eins\n", "d/b.txt": b"zwei\n"})
    for options in ({"format": "megatron"}, {"per_file": True}):
        result = encode("d", "out", model=model, workers=1, overwrite=True, **options)
        with pytest.raises(VerificationError, match=f"one file of the output {work}/out\\. Name"):
            inspect(result.files[-1])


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
