"""What counts as a label in `LABEL=NAME`."""

import pytest
from support import write_files

from tokenize_corpus.commands.input_arguments import labelled_inputs
from tokenize_corpus.options.inputs import InputOptions


@pytest.mark.parametrize(
    ("argument", "label", "names"),
    [
        ("lang=de/*.txt", "lang=de/*.txt", ["lang=de/a.txt"]),
        ("lang=*/a.txt", "lang=*/a.txt", ["lang=de/a.txt", "lang=fr/a.txt"]),
        ("lang=de", "lang=de", ["lang=de/a.txt"]),
        ("german=de/*.txt", "german", ["de/b.txt"]),
        ("german=lang=de/*.txt", "german", ["lang=de/a.txt"]),
    ],
)
def test_a_path_that_exists_wins(argument, label, names, work):
    write_files(dict.fromkeys(["lang=de/a.txt", "lang=fr/a.txt", "de/b.txt"], b"text\n"))
    found, labels, given = labelled_inputs(InputOptions(), argument)
    assert ([source.name for source in found.inputs], set(labels)) == (names, {label})
    assert given == {label} - {argument}
