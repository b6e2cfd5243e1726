"""What SentencePiece would lose of source code, and how `train` keeps it."""

from functools import partial
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from support import ids_of, prose

from tokenize_corpus import UsageError, decode, encode, train

LINES = [line.replace("</s>", "") for line in prose(4, 300, 8)]
CODE = [f"{'    ' * (number % 4)}{line}" for number, line in enumerate(LINES)]
SOURCE = "  die a\n        die\t\tder  \r\n\n"


@pytest.fixture
def job(work):
    Path("code.py").write_text("\n".join(CODE))
    options = {"vocab_size": 200, "character_coverage": 1, "num_threads": 1, "workers": 1}
    return partial(train, "code.py", "m", backend="spm", algorithm="bpe", overwrite=True, **options)


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_indentation_and_line_breaks_survive(algorithm, job):
    Path("m").mkdir()
    Path("m/tokenizer.json").write_text("another tokenizer")
    warnings = job(algorithm=algorithm, keep_whitespace=True, id_layout="spm").warnings
    processor = sentencepiece.SentencePieceProcessor(model_file="m/spm.model")
    assert processor.decode(ids := processor.encode(SOURCE)) == SOURCE
    assert any("▁▁▁" in piece for piece in processor.id_to_piece(ids))
    assert Path("m/spm.vocab").read_text().count("\n") == 200
    if algorithm == "bpe":
        converted = tokenizers.Tokenizer.from_file("m/tokenizer.json")
        assert (converted.encode(SOURCE).ids, converted.decode(ids)) == (ids, SOURCE)
        assert warnings == ()
    else:
        assert not Path("m/tokenizer.json").exists()
        assert "no tokenizer.json can equal" in warnings[0]
    assert encode(iter([SOURCE]), "out.txt", model="m", format="ids", workers=1).hints == ()
    assert (ids_of("out.txt"), list(decode("out.txt"))) == ([ids], [SOURCE])


def test_without_the_option_a_warning_names_it(job):
    [warning] = job().warnings
    assert "indented" in warning and "--keep-whitespace" in warning
    for conflict in ({"backend": "hf"}, {"normalization_rule_name": "nmt_nfkc"}):
        with pytest.raises(UsageError, match="--keep-whitespace"):
            job(keep_whitespace=True, character_coverage=None, **conflict)


def test_the_advice_for_nul_helps(job):
    Path("code.py").write_text("\n".join(f"{line}\0" for line in LINES))
    [warning] = job().warnings
    assert "NUL" in warning and "--character-coverage" not in warning
    assert job(byte_fallback=True, vocab_size=400).warnings == ()
