"""The kernel reads text in blocks, lanes and windows. No result depends on where those end."""

import pytest
from direct_calls import AWKWARD, each_kind_of_vectors, encoded, expected, fast_engine_for, rounds
from drawing import COMMON, PUBLISHED_PATTERNS, draw_pattern
from support import HfOracle
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from tokenize_corpus.engine.rules import UnsupportedError
from tokenize_corpus.util.errors import InvalidTextError
from tokenize_corpus.util.records import Records

pytestmark = pytest.mark.usefixtures("no_sampling_check")

_BEHAVIORS = [("isolated", False), ("removed", True), ("contiguous", False), ("removed", False)]


def draw_long_texts(generator):
    atoms = [*COMMON, "e", "\r\n", "'", "'l", "'r", "Ab", *generator.sample(AWKWARD, 6)]
    repeats = [1] * 200 + [2, 3, 5, 9, 17] * 4 + [70]
    texts = [
        "".join(atom * generator.choice(repeats) for atom in generator.choices(atoms, k=count))
        for count in (5, 40, 300, 2500)
    ]
    # These end at the very end of a block or a window, or have a word that is longer than one.
    plain = texts[-1].encode("ascii", "ignore").decode()
    ends = [plain[:size] for size in (63, 64, 65, 2047, 2048, 2049)]
    return [*texts, *ends, texts[1] + generator.choice("e 1") * 2100 + texts[1]]


def assert_cuts_as_the_library(pattern, behavior, texts, path, seed):
    """Each of the library's words gets an id of its own, so that any other cut shows."""
    splitter = pre_tokenizers.Split(Regex(pattern), *behavior)
    words = {word for text in texts for word, _ in splitter.pre_tokenize_str(text)}
    vocabulary = {word: number for number, word in enumerate(["<?>", *sorted(words)])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<?>"))
    tokenizer.pre_tokenizer = splitter
    tokenizer.save(str(path))
    assert encoded(fast_engine_for(path, "hf"), texts) == expected(HfOracle(path), texts), seed


@pytest.fixture(autouse=True)
def no_self_test(monkeypatch):
    monkeypatch.setattr("tokenize_corpus.engine.fast_engine.probes_for", lambda _: [])


@pytest.mark.parametrize("pattern", [*PUBLISHED_PATTERNS[:3], PUBLISHED_PATTERNS[-1]], ids=len)
def test_published_patterns_on_long_texts(pattern, tmp_path):
    for seed, generator in rounds(4):
        texts = draw_long_texts(generator)
        assert_cuts_as_the_library(pattern, _BEHAVIORS[seed % 2], texts, tmp_path / "t.json", seed)


def test_drawn_patterns_on_long_texts(tmp_path):
    compared = []
    for seed, generator in rounds(60):
        # Only a pattern that takes in letters is scanned in windows.
        pattern = f"{draw_pattern(generator)}|{generator.choice(['e', 'e+', '.', '[a-e]+b'])}"
        behavior, texts = generator.choice(_BEHAVIORS), draw_long_texts(generator)
        try:
            assert_cuts_as_the_library(pattern, behavior, texts, tmp_path / "t.json", seed)
            compared.append(True)
        except UnsupportedError:  # A word may be too long to be a piece.
            compared.append(False)
    assert sum(compared) > 0.6 * len(compared)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        # More classes of characters, more attempts at once, and more states than the scanner has.
        ("|".join(f"{chr(code)}e" for code in range(0x100, 0x150)) + "|e+", "āeeŏeŎeĀ ŀe"),
        ("[ae]+z|[ae]", "ea" * 9 + " " + "ae" * 9 + "z"),
        ("e{1,999}a{1,99}|.", "e" * 999 + "a" * 100),
        # No character fails this attempt until one from a new block of Unicode is met.
        (r"e(?:x(?!\p{Han}))?|.", "ex ex.exe" * 300 + "ex語ex"),
    ],
    ids=["classes", "attempts", "states", "new character"],
)
def test_the_automaton_takes_over_where_the_scanner_is_lost(pattern, text, tmp_path):
    assert_cuts_as_the_library(pattern, _BEHAVIORS[0], [text * 3], tmp_path / "t.json", pattern)


def test_bytes_are_judged_as_by_python_at_every_place_of_a_block(model):
    engine = fast_engine_for(model, "spm")
    leads = [0x80, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5]
    seconds = [0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC2]
    wholes = [bytes([lead, second, 0x80, 0xBF]) for lead in leads for second in seconds]
    middles = sorted({whole[:size] for whole in wholes for size in range(1, 5)})
    lines = [
        b"a" * n + middle + end for n in range(60, 65) for middle in middles for end in (b"", b"z")
    ]

    def is_taken(line):
        try:
            return bool(engine.encode(Records(line + b"\n")))
        except InvalidTextError:
            return False

    valid = [line for line in lines if line.decode(errors="ignore").encode() == line]
    for _ in each_kind_of_vectors():
        assert list(filter(is_taken, lines)) == valid
