"""`--dictionary-name` lets the languages of a translation task share a folder."""

from functools import partial
from pathlib import Path

import pytest
from support import snapshot

from tokenize_corpus import encode, export, verify


@pytest.fixture
def job(corpus):
    return partial(encode, "in.txt", format="fairseq", workers=1)


def test_each_language_has_its_dictionary(job, models, refused):
    Path("d").mkdir()
    for language, name in {"de": "plain", "fr": "swiss"}.items():
        job(f"d/train.{language}.bin", model=models[name], dictionary_name=f"dict.{language}.txt")
        export(f"{language}.txt", to="fairseq-dict", model=models[name])
        assert Path(f"d/dict.{language}.txt").read_bytes() == Path(f"{language}.txt").read_bytes()
        assert verify(f"d/train.{language}.bin", workers=1).records == 400
    assert "dict.txt" not in snapshot("d")
    other = partial(job, "d/valid.de.bin", model=models["swiss"], dictionary_name="dict.de.txt")
    refused(other, r"dict\.de\.txt is another dictionary")
    job("d/train.de.bin", model=models["plain"], format="bin")
    assert Path("d/dict.de.txt").exists()


@pytest.mark.parametrize("name", ["", "..", "a/b.txt", "train.idx", "in.txt"])
def test_a_name_that_could_harm_another_file_is_refused(name, job, model, refused):
    unsafe = partial(job, "train.bin", model=model, dictionary_name=name, overwrite=True)
    refused(unsafe, "--dictionary-name|would destroy")


def test_only_fairseq_has_one(job, model, refused):
    refused(partial(job, "x.bin", model=model, dictionary_name="d.txt"), "fairseq", format="bin")
