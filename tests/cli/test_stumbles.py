"""Where a new user stumbles, a line names the cause and the fix."""

from functools import partial

import pytest
from support import ids_of, write_files

from tokenize_corpus import VerificationError, encode, inspect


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
