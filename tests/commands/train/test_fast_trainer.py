"""The fast engine's BPE trainer, against the BpeTrainer of tokenizers."""

import json
import random
import sys
from functools import partial
from pathlib import Path

import pytest
from support import ARTICLES, ROOT, ids_of, prose, snapshot
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers
from tokenizers.pre_tokenizers import ByteLevel

from tokenize_corpus import TokenizerError, TrainingError, UsageError, encode, train
from tokenize_corpus.engine import bpe_trainer

ROLES = ["<s>", "<pad>", "</s>", "<unk>"]
# This is the pattern in Llama 3's own tokenizer.json.
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
bpe = partial(train, outdir="out", backend="hf", algorithm="bpe", workers=1, overwrite=True)


def split(pattern):
    steps = [
        pre_tokenizers.Split(Regex(pattern), "isolated"),
        ByteLevel(add_prefix_space=False, use_regex=False),
    ]
    return pre_tokenizers.Sequence(steps)


# Each has train's options, and the library's pre-tokenizer and normaliser for them.
PIPELINES = [
    ({}, ByteLevel(add_prefix_space=False), None),
    ({"pattern": "llama3"}, split(LLAMA3), None),
    ({"pattern": r" ?\p{L}+", "lowercase": True}, split(r" ?\p{L}+"), normalizers.Lowercase()),
    ({"pre_tokenizer": "whitespace-split"}, pre_tokenizers.WhitespaceSplit(), None),
    (
        {"pre_tokenizer": "metaspace", "unicode_normalizer": "nfkc"},
        pre_tokenizers.Metaspace(),
        normalizers.NFKC(),
    ),
    (
        {"pre_tokenizer": "bert,digits", "strip_accents": True},
        pre_tokenizers.Sequence([pre_tokenizers.BertPreTokenizer(), pre_tokenizers.Digits(True)]),
        normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents()]),
    ),
]


def untrained(pipeline):
    tokenizer = Tokenizer(models.BPE())
    _, tokenizer.pre_tokenizer, tokenizer.normalizer = pipeline
    return tokenizer


def library_model(lines, pipeline, size, specials=ROLES, **settings):
    tokenizer = untrained(pipeline)
    if "pre_tokenizer" not in pipeline[0]:
        settings["initial_alphabet"] = ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=specials, show_progress=False, **settings
    )
    tokenizer.train_from_iterator(lines, trainer)
    return model_in(tokenizer.to_str())


def model_in(tokenizer_json):
    model = json.loads(tokenizer_json)["model"]
    return model["vocab"], model["merges"]


def fast_model(inputs, pipeline, size, **options):
    bpe(inputs, engine="fast", vocab_size=size, **pipeline[0] | options)
    return model_in(Path("out/tokenizer.json").read_text())


def test_a_byte_order_mark_inside_the_text_is_a_character(work):
    texts, pipeline = ["ab ab", "a\ufeffb \ufeffab \ufeffab"], PIPELINES[3]
    assert fast_model(iter(texts), pipeline, 9) == library_model(texts, pipeline, 9)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_real_text_gives_the_librarys_merges(pipeline, work):
    source = (ROOT / "tokenize_corpus/options/base.py").read_text()
    texts = [*ARTICLES.read_text().splitlines(), *filter(str.strip, source.split("\n\n"))]
    assert fast_model(iter(texts), pipeline, 1200) == library_model(texts, pipeline, 1200)


@pytest.mark.parametrize("seed", range(60))
def test_ties_and_runs_give_the_librarys_merges(seed, work):
    draw = random.Random(seed)
    letters = draw.sample(["a", "a", "b", "c", "É", "日", "1", " ", " ", "▁", "\n", "\0", "<s>"], 5)
    lines = [
        "x" + "".join(draw.choice(letters) * draw.choice([1, 1, 1, 2, 3, 9]) for _ in range(length))
        for length in draw.choices([1, 4, 30], k=draw.randint(1, 30))
    ]
    # A very common word puts the floor, under which pairs are not kept, above all other pairs.
    lines += ["z" * 512] * draw.choice([0, 600 if seed % 4 == 0 else 30])
    specials = draw.sample(["aa", "ab", "a", "bb", "Ġa", "<tag>"], draw.randint(0, 3))
    pipeline, least = draw.choice(PIPELINES), draw.choice([0, 0, 2, 5])
    own = partial(library_model, lines, pipeline, specials=ROLES + specials, min_frequency=least)
    vocabulary, merges = expected = own(10_000)
    if seed % 2:
        expected = own(len(vocabulary) - draw.randint(0, len(merges)))
    options = {"special_token": specials, "min_frequency": least}
    assert fast_model(iter(lines), pipeline, len(expected[0]), **options) == expected


def test_a_limited_alphabet_closes_the_gaps_that_it_leaves(work):
    lines, pipeline = ["abxab aaxa bya", "ab aby"] * 3, PIPELINES[3]
    expected = library_model(lines, pipeline, 99, limit_alphabet=3, initial_alphabet=["€"])
    options = {"limit_alphabet": 3, "initial_alphabet": "€"}
    assert fast_model(iter(lines), pipeline, len(expected[0]), **options) == expected


@pytest.mark.parametrize("size", [500, 100_000])
def test_counts_above_32_bits(size):
    """Multiplying all counts changes no merge. In 32 bits, these would all be 0."""
    lines = list(filter(None, prose(3, 100)))
    trainer = bpe_trainer.BpeTrainer(untrained(PIPELINES[0]))
    trainer.count([(line.encode() + b"\xff", [1 << 32]) for line in lines], threads=3)
    tokens, merges = trainer.learn(sorted(ByteLevel.alphabet()), size, 0, lambda _: None)
    model = {token: number for number, token in enumerate(tokens)}, list(map(list, merges))
    assert model == library_model(lines, PIPELINES[0], size, specials=[])


def test_both_engines_draw_one_sample_and_write_the_same_files(work, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.commands.train.corpus._CHUNK_SIZE", 3000)
    Path("a.txt").write_text("\n".join(prose(1, 300)))
    Path("b.txt").write_text("\n".join([*prose(2, 20), "".join(prose(3, 800))]))
    options = {"alpha": 0.3, "max_bytes": "300kB", "vocab_size": 600, "special_token": "<year>"}
    options |= {"template_single": "<s> $A </s>", "num_threads": 3}
    results = [
        bpe(["a.txt", "b.txt"], outdir=engine, engine=engine, **options).tokenizers[0]
        for engine in ("fast", "library")
    ]
    assert [own.engine for own in results] == ["fast", "library"]
    assert results[0].languages == results[1].languages
    assert results[0].languages[1].records_split > 1
    assert snapshot("fast") | {"training.json": 0} == snapshot("library") | {"training.json": 0}


def test_many_words_from_several_threads():

    lines = [" ".join(map(str, range(start, end))) for start, end in ((0, 140_000), (5, 9000))]
    trainer = bpe_trainer.BpeTrainer(untrained(PIPELINES[3]))
    trainer.count([(line.encode() + b"\xff", [1]) for line in lines], threads=2)
    _, merges = trainer.learn(trainer.alphabet([], None), 60, 0, lambda _: None)
    assert list(map(list, merges)) == library_model(lines, PIPELINES[3], 60, specials=[])[1]


@pytest.mark.parametrize("pattern", ["gpt2", "llama3", "llama4", "qwen2"])
def test_the_result_loads_in_transformers_and_runs_on_the_fast_engine(pattern, work):
    from transformers import AutoTokenizer

    template = "{% for message in messages %}\n{{ message.content }}</s>{% endfor %}"
    Path("chat.jinja").write_text(template, "utf-8-sig", newline="\r\n")
    options = {"max_bytes": "all", "max_records": "all", "chat_template": "chat.jinja"}
    [trained] = bpe(ARTICLES, vocab_size=400, pattern=pattern, **options).tokenizers
    loaded, text = (
        AutoTokenizer.from_pretrained("out"),
        "THEY'LL pay 1234567 Vie\u0323\u0302t\r\n x",
    )
    assert (trained.engine, loaded.chat_template) == ("fast", template)
    encode(iter([text]), "ids.txt", model="out", format="ids", engine="fast", workers=1)
    assert ids_of("ids.txt") == [loaded(text)["input_ids"]]
    assert loaded.decode(loaded(text)["input_ids"]) == text


def test_a_chat_template_is_checked_first_and_goes_with_its_tokenizer(work):
    job = partial(bpe, ARTICLES, vocab_size=300)
    Path("chat.jinja").write_text("{% for message in messages %}")
    with pytest.raises(TokenizerError, match="template is not valid"):
        job(chat_template="chat.jinja")
    Path("chat.jinja").write_text("{{ messages }}")
    assert Path("out/chat_template.jinja") in job(chat_template="chat.jinja").tokenizers[0].files
    job()
    assert not Path("out/chat_template.jinja").exists()


@pytest.mark.parametrize("cause", ["suffix", "pattern", "kernel", "other words"])
def test_what_the_kernel_cannot_do_goes_to_the_library(cause, work, monkeypatch):
    options = {"suffix": {"end_of_word_suffix": "</w>"}, "pattern": {"pattern": r"(\w)\1+|\w+"}}
    job = partial(bpe, ARTICLES, vocab_size=300, **options.get(cause, {}))
    if cause == "kernel":
        monkeypatch.setitem(sys.modules, bpe_trainer.__name__, None)
    elif cause == "other words":
        monkeypatch.setattr(bpe_trainer, "Counter", lambda words: {})
    [trained] = job().tokenizers
    assert (trained.engine, trained.languages[0].records_used) == ("library", 12)
    assert cause in trained.engine_reason
    with pytest.raises(UsageError, match=f"--engine fast cannot .*{cause}"):
        job(engine="fast")


@pytest.mark.parametrize(
    ("limit", "engine"),
    [
        ("engine.bpe_trainer.MOST_WORDS", "fast"),
        ("engine.bpe_trainer.MOST_BYTES", "fast"),
        ("commands.train.hf_trainer._MOST_OF_ONE_PAIR", "library"),
    ],
)
def test_past_a_limit_it_refuses(limit, engine, corpus, monkeypatch):
    monkeypatch.setattr(f"tokenize_corpus.{limit}", 100)
    with pytest.raises(TrainingError, match="--max-bytes"):
        bpe("in.txt", vocab_size=300, engine=engine)


def test_progress_shows_the_merges_and_an_interrupt_leaves_nothing(work):
    def interrupt(progress):
        if progress.status:
            raise KeyboardInterrupt(progress.status)

    words = " ".join(f"{n**3:x}" for n in range(3000))
    with pytest.raises(KeyboardInterrupt, match=r"[1-9]\d+ of 2,740 merges"):
        bpe(iter([words]), vocab_size=3000, progress=interrupt)
    assert not list(work.iterdir())
