"""Where a new user stumbles, a line names the cause and the fix."""

import pytest
from support import write_files

from tokenize_corpus import VerificationError, encode, inspect


def test_one_file_of_an_output_leads_to_its_folder(work, model):
    write_files({"d/de/a.txt": b"eins\n", "d/b.txt": b"zwei\n"})
    for options in ({"format": "megatron"}, {"per_file": True}):
        result = encode("d", "out", model=model, workers=1, overwrite=True, **options)
        with pytest.raises(VerificationError, match=f"one file of the output {work}/out\\. Name"):
            inspect(result.files[-1])
