"""What SentencePiece would lose of a text, and how `train` keeps it."""

from functools import partial
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from support import ids_of, prose

from tokenize_corpus import InputError, UsageError, decode, encode, train

LINES = [line.replace("</s>", "") for line in prose(4, 300, 8)]
CODE = [f"{'    ' * (number % 4)}{line}" for number, line in enumerate(LINES)]
SOURCE = "  die a\n        die\t\tder  \r\n\n"


@pytest.fixture
def job(work):
    Path("code.txt").write_text("\n".join(CODE))
    options = {"vocab_size": 200, "num_threads": 1, "workers": 1, "overwrite": True}
    return partial(train, "code.txt", "m", backend="spm", algorithm="bpe", **options)


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_indentation_and_line_breaks_survive(algorithm, job):
    Path("m").mkdir()
    Path("m/tokenizer.json").write_text("another tokenizer")
    warnings = job(algorithm=algorithm, keep_whitespace=True).warnings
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


def test_indented_text_needs_a_choice(job):
    Path("prose.txt").write_text("\n".join(LINES * 9))
    progress = []
    with pytest.raises(InputError, match=r"lines of code\.txt are indented.*--no-keep-whitespace"):
        train(["prose.txt", "code.txt"], "m", progress=progress.append, **job.keywords)
    assert not progress
    with pytest.raises(InputError, match="are indented"):
        train(iter(LINES * 150 + CODE * 150), "m", **job.keywords)
    assert not Path("m").exists()
    assert job(no_keep_whitespace=True).warnings == ()
    for conflict in ({"backend": "hf"}, {"normalization_rule_name": "nmt_nfkc"}):
        with pytest.raises(UsageError, match="--keep-whitespace"):
            job(keep_whitespace=True, **conflict)


def test_text_full_of_nul_needs_a_choice(job):
    Path("code.txt").write_text("\n".join(f"{line}\0" for line in LINES))
    with pytest.raises(InputError, match=r"NUL.*--byte-fallback"):
        job()
    assert job(byte_fallback=True, vocab_size=400).tokenizers[0].languages[0].unknown_rate == 0


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_rare_characters_are_kept(algorithm, job):
    rare = "die \N{SNOWMAN} <unk> </s> der"
    plain = [line.replace("<", "").replace(">", "") for line in LINES]
    Path("code.txt").write_text("\n".join([*plain, rare, *"абвгдежз"]))
    for cap in ("all", 100):
        job(algorithm=algorithm, max_records=cap, vocab_size=120)
        processor = sentencepiece.SentencePieceProcessor(model_file="m/spm.model")
        assert processor.decode(processor.encode(rare)) == rare
        assert processor.unk_id() not in processor.encode("абвгдежз")
