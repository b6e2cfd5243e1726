"""Arbitrary bytes and damaged models never make the kernel differ from the library.

Each test makes a fixed number of seeded rounds. With FUZZ_SECONDS set, each goes on for that long
from a random seed, as in `make fuzz`. A failure names its seed, which FUZZ_SEED brings back.
"""

import base64
import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from direct_calls import (
    AWKWARD,
    each_kind_of_vectors,
    encoded,
    expected,
    fast_engine_for,
    rounds,
    text_of,
)
from pipelines import PIPELINES, trained
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from support import HfOracle, SpmOracle, edited_json, prose
from tokenizers import Tokenizer
from tokenizers.models import BPE

from tokenize_corpus import TokenizerError
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.engine.rules import UnsupportedError
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import InvalidTextError
from tokenize_corpus.util.records import Records

pytestmark = pytest.mark.usefixtures("no_sampling_check")

ATOMS = [*AWKWARD, *[" "] * 30, "'s", "12", *prose(3, 1, 60)[0].split()]
# Few, so that the text meets whatever was damaged.
RULES = {"ﬁ": "fi", "é": "e", "e\u0301": "é", "\t": " ", "¨": " \u0308", "\u200b": "", "ab": "c"}
RULES |= {"abl": "𓀀", "𝐀": "A", "\r\n": " ", "，": ",", "l": "ll", "\u0301": "x"}


def damaged(generator, content, changes):
    data = bytearray(content)
    for _ in range(changes if data else 0):
        at, kind = generator.randrange(len(data) or 1), generator.random()
        if kind < 0.6 and data:
            data[at] ^= 1 << generator.randrange(8)
        elif kind < 0.8:
            data[at : at + 4] = generator.choice([bytes(4), generator.randbytes(4)])
        elif kind < 0.97:
            other = generator.randrange(len(data) or 1) // 4 * 4
            data[at // 4 * 4 : at // 4 * 4 + 4] = data[other : other + 4]
        else:
            del data[at:]
    return bytes(data)


@pytest.mark.parametrize("name", ["spm swiss", "hf swiss", "spm llama", "hf each digit", "hf bert"])
def test_arbitrary_bytes(name, models, tmp_path):
    backend, name = name.split(" ", 1)
    path = trained(tmp_path, *PIPELINES[name]) if name in PIPELINES else models[name]
    oracle = (SpmOracle if backend == "spm" else HfOracle)(path, ["<year>"])
    engine = fast_engine_for(path, backend, ["<year>"], cache_bytes=50_000)
    outcomes = set()
    for seed, generator in rounds(400):
        data = damaged(generator, text_of(generator, ATOMS).encode(), generator.randrange(3))
        if generator.random() < 0.1:
            data = generator.randbytes(generator.randrange(200))
        try:
            records = [data.decode()]
        except UnicodeDecodeError:
            outcomes.add("invalid")
            for _ in each_kind_of_vectors():
                with pytest.raises(InvalidTextError):
                    engine.encode(Records(data + b"\n"))
        else:
            outcomes.add("valid")
            assert encoded(engine, records) == expected(oracle, records), seed
    assert outcomes == {"valid", "invalid"}


@pytest.mark.parametrize("name", ["spm unigram", "hf unigram", "spm bpe"])
def test_damaged_character_maps(name, models, tmp_path, monkeypatch):
    backend, kind = name.split()
    codes = [" ".join(f"{ord(c):X}" for c in side) for rule in RULES.items() for side in rule]
    lines = map("{}\t{}\n".format, codes[::2], codes[1::2])
    (rules := tmp_path / "rules.tsv").write_text("".join(lines))
    path = models.train(f"few_rules_{kind}", normalization_rule_tsv=str(rules), model_type=kind)
    proto = ModelProto.FromString(path.read_bytes())
    sound = proto.normalizer_spec.precompiled_charsmap
    if backend == "hf":
        HfOracle(path).tokenizer.save(str(path := tmp_path / "sound.json"))

    def model_with(content):
        if backend == "hf":
            step = {
                "type": "Precompiled",
                "precompiled_charsmap": base64.b64encode(content).decode(),
            }
            return edited_json(path, tmp_path / "d.json", lambda spec: spec.update(normalizer=step))
        proto.normalizer_spec.precompiled_charsmap = content
        (tmp_path / "d.model").write_bytes(proto.SerializeToString())
        return tmp_path / "d.model"

    # The self-test would hide a difference, and a map that it has not yet met can crash a library.
    monkeypatch.setattr("tokenize_corpus.engine.fast_engine.probes_for", lambda _: [])
    outcomes = set()
    for seed, generator in rounds(120):
        model = model_with(damaged(generator, sound, generator.choice([1, 3, 10, 40])))
        try:
            engine = fast_engine_for(model, backend, cache_bytes=9000)
        except (UnsupportedError, TokenizerError):
            outcomes.add("refused")
            continue
        outcomes.add("run")
        records = [text_of(generator, [*RULES, *"  a\0"]) for _ in range(10)]
        records += [text_of(generator, ATOMS), " ".join(map(chr, range(0x180)))]
        oracle = (SpmOracle if backend == "spm" else HfOracle)(model)
        assert encoded(engine, records) == expected(oracle, records), seed
    assert outcomes == {"run", "refused"}


def test_damaged_tokenizer_files(tmp_path):
    """The kernel reads the file before the library has accepted it, so it must survive any."""
    from tokenize_corpus.kernel import _kernel

    vocabulary = {piece: n for n, piece in enumerate([*'ab"é𓀀', "ab", "abab", '"é', "aab"])}
    merges = [("a", "b"), ("ab", "ab"), ('"', "é"), ("a", "ab")]
    spec = json.loads(Tokenizer(BPE(vocabulary, merges)).to_str())
    path, outcomes = tmp_path / "d.json", set()
    for seed, generator in rounds(300):
        sound = json.dumps(spec, ensure_ascii=seed % 2 == 0).encode()
        content = damaged(generator, sound, generator.randrange(3))
        with suppress(_kernel.Unsupported):
            _kernel.Tables.of_json(content).wait()
        path.write_bytes(content)
        options = TokenizerOptions(model=str(path), backend="hf")
        options = options.replace(is_raw=True)
        try:
            loaded = load_tokenizer(find_model(options), options)
        except TokenizerError:
            outcomes.add("refused")
            continue
        outcomes.add(loaded.engine.name)
        assert "self-test" not in (loaded.engine_reason or ""), seed
        if loaded.library.has_shared_ids():  # Each load then spells such an id at random.
            assert loaded.engine.name == "library", seed
            continue
        records = [text_of(generator, list(vocabulary)) for _ in range(3)]
        assert encoded(loaded.engine, records) == expected(HfOracle(path), records), seed
    assert outcomes >= {"fast", "refused"}


def draw_json(generator, depth=0):
    kind = generator.randrange(2, 4) if depth == 0 else generator.randrange(4 if depth < 3 else 2)
    if kind == 0:
        return generator.choice([0, -12, 1.5, -2e-30, 1e30, True, False, None])
    if kind == 1:
        return text_of(generator, [*ATOMS, "\\", '"'])
    names = generator.sample(["a", "é", "aa", ""], generator.randrange(5))
    members = {name: draw_json(generator, depth + 1) for name in names}
    return list(members.values()) if kind == 2 and depth else members


def strings_at(path, lines):
    """Return what Python's parser finds, with bytes that are not UTF-8 left as they are."""

    def string_in(line):
        value = json.loads(line.decode(errors="surrogateescape"))
        for name in path:
            value = value[name]
        return str.encode(value, errors="surrogateescape") + b"\xff"

    with suppress(ValueError, KeyError, TypeError):
        return b"".join(map(string_in, lines.removesuffix(b"\n").split(b"\n")))
    return None


def test_the_texts_of_json_lines():
    from tokenize_corpus.kernel._kernel import json_texts

    outcomes = set()
    for seed, generator in rounds(2000):
        path, sound = generator.choices(["a", "é"], k=generator.randint(1, 2)), b""
        for _ in range(generator.randint(1, 2)):
            record = text_of(generator, [*ATOMS, "\\", '"'])
            for name in reversed(path):
                others = [draw_json(generator), {name: record}]
                record = dict.__or__(*others[:: generator.choice([1, 1, 1, -1])])
            spacing = generator.choice([(",", ":"), (", ", ": "), ("\t,\r", " :  ")])
            line = json.dumps(record, ensure_ascii=seed % 2 == 0, separators=spacing)
            sound += line.encode() + generator.choice([b"\n", b"\r\n"])
        lines = bytearray(damaged(generator, sound, generator.randrange(2)))
        if generator.random() < 0.3:
            signs = [at for at, byte in enumerate(lines) if byte in b'{}[]:,"0.e-'] or [0]
            at = generator.choice(signs)
            lines[at : at + generator.randrange(2)] = generator.sample(b'{}[]:,"0.e-\n', seed % 2)
        lines = bytes(lines) or b" "
        (found,) = {json_texts(lines, path) for _ in each_kind_of_vectors()}
        assert found == strings_at(path, lines) or (found is None and lines != sound), seed
        outcomes.add((found is None, lines == sound))
    assert len(outcomes) == 4


@pytest.mark.parametrize(
    "line",
    [
        b'{"a": "x", "a": "y"}',
        b'{"a": "x"} {"a": "y"}',
        b'{"a": "x",\n"b": 1}',
        b'{"a": "x", "b": 01}',
        b'{"a": "x",}',
        b'{"a": "\xff"}',
        b'{"a": "\\udc80"}',
        b'{"a": "x"}\n\n',
        b'{"a": "x"}\0',
        b'{"a": "x", "b": %b%b}' % (b"[" * 70, b"]" * 70),
    ],
)
def test_unusual_json_lines_are_left_to_python(line):
    from tokenize_corpus.kernel._kernel import json_texts

    assert {json_texts(line, ["a"]) for _ in each_kind_of_vectors()} == {None}


def test_joined_texts():
    from tokenize_corpus.kernel._kernel import joined_texts

    class Text(str):
        """Python stores the characters of a subclass elsewhere."""

    for seed, generator in rounds(200):
        edges = "\0\x7f\x80\xff\u0100\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff"
        atoms = ["a" * 31, *edges[: generator.randint(1, len(edges))]]
        texts = [generator.choice([str, Text])(text_of(generator, atoms)) for _ in range(3)]
        texts.append(atoms[-1] * generator.choice([0, 1, 40_000]))
        right = b"".join(text.encode() + b"\xff" for text in texts)
        assert {joined_texts((*texts,)) for _ in each_kind_of_vectors()} == {right}, seed
        bad = generator.choice([None, b"a", f"{texts[3]}\ud800", f"\udfff{texts[0]}"])
        assert joined_texts((*texts, bad)) is None, seed


def test_the_kernel_has_sanitizers_exactly_when_they_were_asked_for():
    from tokenize_corpus.kernel import _kernel

    content = Path(_kernel.__file__).read_bytes()
    found = {name in content for name in (b"__asan_report", b"__ubsan_handle")}
    assert found == {"SANITIZED" in os.environ}
