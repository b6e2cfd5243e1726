"""Whatever the tokenizer, `auto` gives the library's tokens.

The tokenizer is drawn as well as the text. The self-test and the sample are switched off, so that
only the rules stand between a tokenizer and the kernel. `make fuzz` runs these for longer.
"""

from collections import Counter

import pytest
from direct_calls import encoded, expected, rounds
from drawing import (
    draw_pattern,
    draw_ranks,
    draw_sentencepiece_bpe,
    draw_texts,
    draw_tokenizer_json,
)
from ranks import TiktokenOracle, write_ranks
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from support import HfOracle, SpmOracle

from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.library import is_library_failure
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import RecordError

pytestmark = pytest.mark.usefixtures("no_sampling_check", "no_self_test")


@pytest.fixture
def no_self_test(monkeypatch):
    monkeypatch.setattr("tokenize_corpus.engine.fast_engine.probes_for", lambda _: [])


@pytest.fixture(scope="module")
def character_map(models, tmp_path_factory):
    """The usual map would take most of each round to load."""
    rules = {
        "ﬁ": "fi",
        "e\u0301": "é",
        "\t": " ",
        "¨": " \u0308",
        "\u200b": "",
        "ab": "1",
        "A": "a",
    }
    codes = [" ".join(f"{ord(c):X}" for c in side) for rule in rules.items() for side in rule]
    path = tmp_path_factory.mktemp("map") / "rules.tsv"
    path.write_text("".join(map("{}\t{}\n".format, codes[::2], codes[1::2])))
    model = models.train("small_map", normalization_rule_tsv=str(path))
    return ModelProto.FromString(model.read_bytes()).normalizer_spec.precompiled_charsmap


def compare(path, oracle, texts, seed, **settings):
    """Return the name of the engine that was chosen, once it has given the right tokens."""
    options = TokenizerOptions(model=str(path), **settings)
    options = options.replace(rules=1)  # These rules take any pattern, and the raw library.
    engine = load_tokenizer(find_model(options), options).engine
    right = {}
    for text in texts:
        try:
            (right[text],) = expected(oracle, [text])
        except BaseException as error:
            if not is_library_failure(error):
                raise
            if type(error) is Exception:  # A panic is a fault of the library, which we may lack.
                with pytest.raises(RecordError):
                    encoded(engine, [text])
    for _ in ("cold cache", "warm cache"):
        assert dict(zip(right, encoded(engine, right), strict=True)) == right, seed
    return engine.name


@pytest.mark.parametrize("engine", ["auto", "library"])
def test_hugging_face_tokenizers(engine, character_map, tmp_path, monkeypatch):
    # As in a worker, the library engine then takes whole batches.
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    path, engines = tmp_path / "drawn.json", Counter()
    for seed, generator in rounds(150 if engine == "auto" else 40):
        texts = draw_texts(generator)
        try:
            path.write_text(draw_tokenizer_json(generator, texts, character_map))
            oracle = HfOracle(path)
        except BaseException as error:
            if not is_library_failure(error):
                raise
            engines["none"] += 1
            continue
        engines[compare(path, oracle, texts, seed, engine=engine)] += 1
    assert engines[engine.replace("auto", "fast")] > 0.7 * engines.total(), engines


def test_sentencepiece_bpe_models(character_map, tmp_path):
    path, engines = tmp_path / "drawn.model", Counter()
    for seed, generator in rounds(80):
        texts = draw_texts(generator)
        path.write_bytes(draw_sentencepiece_bpe(generator, texts, character_map))
        special = generator.choice([(), ("<s>", "b\n")])
        engines[compare(path, SpmOracle(path, special), texts, seed, special_token=special)] += 1
    assert engines["fast"] > 0.7 * engines.total(), engines


def test_ranks_and_patterns_for_tiktoken(tmp_path):
    engines = Counter()
    for seed, generator in rounds(30):
        texts = draw_texts(generator)
        ranks, pattern = draw_ranks(generator, texts), f"(?:{draw_pattern(generator)})"
        special = generator.choice([{}, {"<e>": len(ranks)}])
        texts.append("<e>".join(texts[:3]))
        path, oracle = (
            write_ranks(tmp_path / "drawn", ranks),
            TiktokenOracle(ranks, pattern, special),
        )
        engines[compare(path, oracle, texts, seed, pattern=pattern, special_token=(*special,))] += 1
    assert engines["fast"] > 0.7 * engines.total(), engines
