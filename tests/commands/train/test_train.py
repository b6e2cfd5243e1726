"""Training, against the libraries' own trainers and loaders."""

import gzip
import io
import json
import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest
import sentencepiece
import tokenizers
from support import (
    SYMBOLS,
    TOOL,
    HfOracle,
    SpmOracle,
    ids_of,
    json_lines,
    local_dataset,
    only_message,
    page,
    prose,
    run,
    snapshot,
    wait_until,
    write_files,
)

from tokenize_corpus import Encoder, InputError, TrainingError, decode, encode, train
from tokenize_corpus.commands.train.sampling import Drawn, Sample

WANDB_OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
SPM = {"backend": "spm", "algorithm": "bpe", "vocab_size": 300, "workers": 1}
KINDS = [
    ("spm", "unigram"),
    ("spm", "bpe"),
    ("hf", "bpe"),
    ("hf", "unigram"),
    ("hf", "wordpiece"),
    ("hf", "wordlevel"),
]


def auto_tokenizer(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def report(folder):
    return json.loads(Path(folder, "training.json").read_text())


def spec_of(folder):
    return json.loads(Path(folder, "tokenizer.json").read_text())


def tokenizer_files(folder):
    return {name: data for name, data in snapshot(folder).items() if name != "training.json"}


def spm_pieces(path):
    processor = sentencepiece.SentencePieceProcessor(model_file=path)
    return processor.id_to_piece(list(range(len(processor))))


def size_for(algorithm):
    return {"wordlevel": 100, "unigram": 280}.get(algorithm, 400)


@pytest.fixture
def recipes(work, tmp_path):
    """Runs a block of the manual, with a vocabulary that the test's text can fill."""
    for seed, (name, lines) in enumerate({"de": 400, "fr": 100, "it": 50, "rm": 10}.items()):
        Path(f"{name}.txt").write_text("\n\n".join(prose(seed, lines)))
    write_files(
        {f"crawl/{n}.txt.gz": gzip.compress("\n".join(prose(n, 99)).encode()) for n in (1, 2)}
    )
    local_dataset("my/news", "de", train=prose(5, 200), validation=["Zuletzt"] * 7)
    blocks = re.findall(r"```sh\n(.*?)```", page("docs/training.md"), re.DOTALL)
    assert len(blocks) == 5
    environment = os.environ | WANDB_OFFLINE
    environment |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf")}
    environment |= {f"WANDB_{kind}_DIR": str(tmp_path) for kind in ("DATA", "CACHE", "CONFIG")}

    def run_block(number, *sizes):
        remaining = iter(sizes)
        script = re.sub(r"(?<=--vocab-size )\d+", lambda _: str(next(remaining)), blocks[number])
        done = subprocess.run(
            ["bash", "-ec", script], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run_block


def test_the_swissbert_recipe(recipes, tokenize):
    said = recipes(0, 300)
    assert said.index("of memory") < said.index("wrote swissbert")
    assert "trainer_interface" not in said
    languages = report("swissbert")["languages"]
    found = {
        name: len(Path(f"{name}.txt").read_text().replace(" ", "").split()) for name in languages
    }
    for name, own in languages.items():
        assert own["records_found"] == found[name]
        assert own["records_used"] == round(found["de"] * (found[name] / found["de"]) ** 0.3)
    processor = sentencepiece.SentencePieceProcessor(model_file="swissbert/spm.model")
    assert (len(processor), processor.piece_to_id(SYMBOLS)) == (300, [2, 3, 4, 5])
    assert Path("swissbert/dict.txt").read_text().startswith("<medium> 1\n<year> 1\n")
    text = "<medium> die <year> 2020"
    oracle = SpmOracle("swissbert/spm.model", SYMBOLS, xlmr=True)
    assert auto_tokenizer("swissbert")(text)["input_ids"] == [0, *oracle(text)[0], 2]
    assert tokenize([text], model="swissbert", backend="spm", special_token=SYMBOLS) == [
        oracle(text)
    ]


def test_the_sweep_recipe(recipes, tokenize):
    recipes(1, 520)
    bpe, unigram = report("sweep/bpe"), report("sweep/unigram")
    used = [{k: v["bytes_used"] for k, v in r["languages"].items()} for r in (bpe, unigram)]
    assert used[0] == used[1]
    assert min(bpe["seconds"], unigram["seconds"]) > 0
    texts = ["die 𓀀 Brücke <0x41>", *prose(9, 3, most_words=2)]
    for name in ("bpe", "unigram"):
        oracle = SpmOracle(f"sweep/{name}/spm.model")
        loaded = auto_tokenizer(f"sweep/{name}")
        assert loaded(texts[0], add_special_tokens=False)["input_ids"] == oracle(texts[0])[0]
        assert loaded.decode(oracle(texts[0])[0]) == texts[0]
        assert tokenize(texts, model=f"sweep/{name}", backend="spm") == list(map(oracle, texts))


def test_the_lowercased_recipe_and_its_artifact(recipes):
    from wandb.proto.wandb_internal_pb2 import Record

    recipes(2, 300)
    loaded = auto_tokenizer("lowercased")
    assert loaded.tokenize("DIE 20!") == ["die</w>", "2</w>", "0</w>", "!</w>"]
    assert loaded.decode(loaded("die Brücke")["input_ids"]) == "die brücke"
    roles = [loaded.pad_token, loaded.unk_token, loaded.bos_token, loaded.eos_token]
    assert roles == ["[PAD]", "[UNK]", "[BOS]", "[EOS]"]
    [log] = Path("wandb").glob("offline-run-*/*.wandb")
    # After a header of 7 bytes, each record has one of its own: checksum, length and kind.
    data, records = log.read_bytes()[7:], []
    while data:
        end = 7 + int.from_bytes(data[4:6], "little")
        records.append(Record.FromString(data[7:end]))
        data = data[end:]
    [artifact] = [record.artifact for record in records if record.HasField("artifact")]
    assert (artifact.project, artifact.name, artifact.type) == (
        "tokenizers",
        "lowercased",
        "tokenizer",
    )
    assert "baseline" in artifact.aliases
    assert json.loads(artifact.metadata)["settings"]["lowercase"] is True
    assert {entry.path for entry in artifact.manifest.contents} == set(snapshot("lowercased"))


def test_the_byte_level_recipe(recipes):
    recipes(3, 350, 400)
    [language] = report("from-dataset")["languages"].values()
    assert language["records_found"] == len(list(filter(None, prose(5, 200)))) + 7
    for folder in ("from-dataset", "from-folder"):
        loaded = auto_tokenizer(folder)
        assert set(tokenizers.pre_tokenizers.ByteLevel.alphabet()) <= loaded.get_vocab().keys()
        assert loaded.decode(loaded(" ﬁ 𓀀\t日本")["input_ids"]) == " fi 𓀀\t日本"


def test_the_wordpiece_recipe(recipes):
    recipes(4, 300, 100)
    loaded = auto_tokenizer("bert")
    pair = loaded("BRÜCKE", "€", return_token_type_ids=True)
    assert loaded.convert_ids_to_tokens(pair["input_ids"])[-3:] == ["[SEP]", "€", "[SEP]"]
    assert pair["token_type_ids"][-3:] == [0, 1, 1]
    assert loaded.decode(pair["input_ids"]) == "[CLS] brucke [SEP] € [SEP]"
    assert auto_tokenizer("words").tokenize("XLLL unerhört") == ["xlll", "[UNK]"]


def test_wordpiece_with_its_own_marks(corpus):
    marks = {"continuing_subword_prefix": "@@", "limit_alphabet": 20}
    train("in.txt", "out", backend="hf", algorithm="wordpiece", vocab_size=200, **marks)
    vocabulary = spec_of("out")["model"]["vocab"]
    assert any(token.startswith("@@") for token in vocabulary)
    assert sum(len(token) == 1 for token in vocabulary) == 20


@pytest.mark.parametrize(("backend", "algorithm"), KINDS)
def test_defaults_load_everywhere_and_decode(backend, algorithm, corpus, tokenize):
    corpus = [line.replace("</s>", "") for line in corpus]
    Path("in.txt").write_text("\n".join(corpus))
    size = size_for(algorithm)
    job = partial(train, "in.txt", backend=backend, algorithm=algorithm, vocab_size=size)
    [trained] = job("out").tokenizers
    loaded = auto_tokenizer("out")
    assert len(loaded) == size
    ids = [row for row, _ in tokenize(corpus, model="out")]
    assert ids == loaded(corpus, add_special_tokens=False)["input_ids"]
    if backend == "spm":
        assert loaded.convert_ids_to_tokens(range(size)) == spm_pieces("out/spm.model")
    encode(iter(["xlll die wwww"]), "out.parquet", model="out", eos=True)
    assert list(decode("out.parquet")) == ["xlll die wwww"]

    oracle = SpmOracle("out/spm.model") if backend == "spm" else HfOracle("out/tokenizer.json")
    texts = list(filter(None, corpus))
    tokens = sum(len(oracle(text)[0]) for text in texts)
    [language] = trained.languages
    assert language.tokens_per_word == tokens / len(" ".join(texts).split())
    assert language.bytes_per_token == len("".join(texts).encode()) / tokens
    if backend == "spm" or algorithm in ("bpe", "wordlevel"):
        job("again")
        assert tokenizer_files("again") == tokenizer_files("out")


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_the_model_and_its_vocab_file_are_the_librarys_own(algorithm, work):
    lines = [" ".join(prose(1, 40))] * 30  # All alike, so that the shuffle does not matter.
    options = {"vocab_size": 150, "split_digits": True, "normalization_rule_name": "nfkc_cf"}
    options |= {"num_threads": 2, "character_coverage": 0.99, "max_sentence_length": 9000}
    result = train(
        iter(lines), "out", backend="spm", algorithm=algorithm, id_layout="spm", **options
    )
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_prefix="own",
        model_type=algorithm,
        minloglevel=2,
        **options,
    )
    assert Path("out/spm.vocab").read_text() == Path("own.vocab").read_text()
    assert auto_tokenizer("out").unk_token_id == 0
    assert result.tokenizers[0].languages[0].unknown_rate > 0


def test_hf_bpe_is_the_librarys_own(corpus):
    train("in.txt", "out", backend="hf", algorithm="bpe", vocab_size=400, min_frequency=3)
    own = tokenizers.ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    own.train_from_iterator(corpus, 400, 3, show_progress=False, special_tokens=specials)
    assert spec_of("out")["model"]["merges"] == json.loads(own.to_str())["model"]["merges"]


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_long_lines_and_reserved_characters_reach_the_trainer(algorithm, corpus):
    japanese = [
        "".join(chr(0x4E00 + (n * n + line) % 40) for n in range(1500)) for line in range(20)
    ]
    inputs = {"de": "in.txt", "ja": iter(japanese), "el": iter(["ωω \u2585 ψψ"] * 50)}
    result = train(inputs, "out", **SPM | {"algorithm": algorithm})
    _, ja, _ = result.tokenizers[0].languages
    assert (ja.records_used, ja.bytes_used, ja.records_split, ja.unknown_rate) == (
        20,
        90_000,
        20,
        0,
    )
    assert 0 not in SpmOracle("out/spm.model")(f"{japanese[0]} ωψ")[0]


def test_in_a_program_that_has_used_the_librarys_threads(corpus, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    tokenizers.ByteLevelBPETokenizer().train_from_iterator(corpus, 300, show_progress=False)
    sentencepiece.SentencePieceTrainer.train(
        input="in.txt", model_prefix="own", vocab_size=200, minloglevel=2
    )
    for backend in ("hf", "spm"):
        train("in.txt", backend, backend=backend, algorithm="unigram", vocab_size=200)
        assert HfOracle(f"{backend}/tokenizer.json")("die")[1] == ["▁die"]
    assert os.environ["TOKENIZERS_PARALLELISM"] == "true"


def test_splitting_loses_no_byte():
    record = ("日本" * 9 + " ab cd  " + "é" * 20 + " x").encode()
    for longest in range(10, 40):
        parts = list(Sample([Drawn(record + b"\xff", [1])], seed=0).sentences(longest))
        assert "".join(part.decode() for part in parts) == record.decode()
        assert max(map(len, parts)) <= longest


class TestTheSample:
    """Each record is a word of its own, so what the trainer got can be counted."""

    @pytest.fixture
    def drawn(self, work, monkeypatch):
        words = {"a": 1000, "b": 90, "c": 7}
        for name, count in words.items():
            Path(f"{name}.txt").write_text("".join(f"{name}{n:04}\n \n" for n in range(count)))

        def tell(self, corpus):
            raise TrainingError(b" ".join(corpus.sample.sentences(4192)).decode())

        monkeypatch.setattr("tokenize_corpus.commands.train.spm_trainer.SpmTrainer.read", tell)

        def drawn(inputs=("a.txt", "b.txt", "c.txt"), **options):
            with pytest.raises(TrainingError) as raised:
                train(inputs, "out", **SPM | {"workers": 1} | options)
            return str(raised.value).split()

        return drawn

    @staticmethod
    def sizes(words):
        return [sum(word[0] == name for word in words) for name in "abc"]

    def test_shares(self, drawn):
        assert self.sizes(drawn()) == [1000, 90, 7]
        assert self.sizes(drawn(alpha=0)) == [1000, 1000, 1000]
        assert self.sizes(drawn(alpha=0.5, fraction=0.1)) == [100, 30, 8]
        words = drawn(alpha=0.5)
        assert len({word for word in words if word[0] == "a"}) == 1000
        assert {words.count(f"b{n:04}") for n in range(90)} == {3, 4}
        assert self.sizes(drawn(["x=a.txt", "y=b.txt", "y=c.txt"], alpha=0))[0] == 1000
        assert len(drawn(["x=a.txt", "y=b.txt", "y=c.txt"], alpha=0)) == 2000

    def test_caps_keep_the_shares(self, drawn):
        assert self.sizes(drawn(alpha=0, max_records=301)) == [100, 100, 100]
        assert self.sizes(drawn(alpha=0, max_bytes="1.5kB")) == [100, 100, 100]
        assert self.sizes(drawn(alpha=0, max_records="all", max_bytes="all")) == [1000] * 3
        uneven = ["x" * (1000 if n % 50 == 0 else 1) for n in range(1000)]
        for seed in range(8):
            assert 0 < len("".join(drawn(iter(uneven), max_bytes=1500, seed=seed))) <= 1500
        assert drawn(iter(["ab" + "é" * 9]), truncate=11) == ["abéééé"]

    def test_a_record_of_any_kind_of_space_is_blank(self, drawn):
        spaces = filter(str.isspace, map(chr, range(0x4000)))
        assert drawn(iter([*spaces, "", "\u3042"])) == ["\u3042"]

    def test_only_the_seed_and_the_text_decide(self, drawn, monkeypatch):
        words = drawn("a.txt", fraction=0.3)
        assert words != sorted(words)
        assert max(words) > "a0990"
        assert set(words) != set(drawn("a.txt", fraction=0.3, seed=1))
        text = Path("a.txt").read_text()
        Path("a.gz").write_bytes(gzip.compress(("\ufeff" + text).replace("\n", "\r\n").encode()))
        Path("a.jsonl").write_bytes(json_lines(text.split()))
        monkeypatch.setattr("tokenize_corpus.commands.train.corpus._CHUNK_SIZE", 500)
        for other in ("a.gz", "a.jsonl", io.StringIO(text)):
            assert drawn(other, fraction=0.3, workers=3) == words


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lowercase": True}, "--lowercase does not apply to spm bpe"),
        ({"algorithm": "wordpiece"}, "spm has no --algorithm wordpiece"),
        ({"backend": "hf", "byte_fallback": True}, "--byte-fallback does not apply to hf"),
        ({"backend": "hf", "algorithm": "bpe,unigram", "min_frequency": 0}, "to hf unigram"),
        ({"backend": "hf", "pre_tokenizer": "whitespace,byte-level"}, "would lose spaces"),
        ({"backend": "hf", "pre_tokenizer": "byte-level", "limit_alphabet": 9}, "256 bytes"),
        ({"backend": "hf", "pre_tokenizer": "words"}, "no such choice"),
        ({"backend": "hf", "strip_accents": True, "unicode_normalizer": "nfkc"}, "Pass .* nfkd"),
        ({"backend": "hf", "template_single": "[X] $A"}, "template"),
        ({"backend": "hf", "template_single": "<s>"}, "no \\$A"),
        ({"special_token": "<pad>", "id_layout": "xlmr"}, "the xlmr layout adds it"),
        ({"backend": "hf", "algorithm": "wordpiece", "end_of_word_suffix": "$"}, "never match"),
        ({"keep_whitespace": True, "no_keep_whitespace": True}, "Leave one out"),
        ({"algorithm": "unigram", "keep_whitespace": True, "id_layout": "xlmr"}, "none can equal"),
        ({"special_token": "a b"}, "across words"),
        ({"backend": "hf", "pattern": "llama2"}, "no such name"),
        ({"backend": "hf", "pattern": "(a"}, "does not compile"),
        ({"backend": "hf", "pattern": "llama3", "limit_alphabet": 9}, "for byte-level BPE"),
        ({"engine": "fast"}, "only hf bpe"),
        ({"chat_template": "missing.jinja"}, "No such file"),
        ({"chat_template": "in.txt"}, "no chat template"),
        ({"alpha": -1}, "from 0 to 10"),
        ({"fraction": float("nan")}, "--fraction nan"),
        ({"wandb_alias": "best"}, "only by --wandb"),
    ],
)
def test_options_are_refused_and_not_ignored(options, message, corpus, refused):
    refused(partial(train, "in.txt", "out"), message, **SPM | options)


@pytest.mark.parametrize(("backend", "algorithm"), KINDS)
def test_a_size_that_the_text_cannot_give(backend, algorithm, corpus, work):
    job = partial(train, "in.txt", "out/deep", backend=backend, algorithm=algorithm)
    with pytest.raises(TrainingError, match="too large for this text") as raised:
        job(vocab_size=50_000)
    assert os.listdir(work) == ["in.txt"]  # noqa: PTH208
    job(vocab_size=int(re.search(r"Pass --vocab-size (\d+)", str(raised.value))[1]))
    if algorithm != "wordlevel":
        with pytest.raises(TrainingError, match="--vocab-size 20 is too small") as raised:
            job(vocab_size=20, overwrite=True)
        job(vocab_size=int(re.search(r"take (\d+) entries", str(raised.value))[1]), overwrite=True)


def test_a_word_that_spells_a_special_token_leaves_no_gap(work):
    options = {"algorithm": "wordlevel", "pre_tokenizer": "whitespace-split", "vocab_size": 7}
    train(iter(["b [UNK] a [UNK] b c"]), "out", backend="hf", **options)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "b", "a"]
    assert auto_tokenizer("out").convert_ids_to_tokens(range(7)) == tokens


@pytest.mark.parametrize("backend", ["hf", "spm"])
def test_special_tokens_stay_tokens(backend, corpus):
    options = {"backend": backend, "special_token": ["</s>", "<year>"], "workers": 1}
    train("in.txt", "out", **SPM | options)
    loaded = auto_tokenizer("out")
    encode(iter(["a<year>b</s>c<s>"]), "ids.txt", model="out", format="ids", workers=1)
    [ids] = ids_of("ids.txt")
    assert loaded.convert_tokens_to_ids("<year>") in ids
    assert loaded.bos_token_id not in ids
    # For SentencePiece it is a user-defined symbol, which spm.model matches too.
    assert (loaded.eos_token_id in ids) == (backend == "spm")
    assert loaded.decode([loaded.eos_token_id], skip_special_tokens=True) == ""


def test_no_text_and_bad_text(corpus):
    write_files({"blank.txt": "\n \u3000\n".encode(), "bad.txt": b"gut\n\xff\n", "one.txt": b"a"})
    job = partial(train, outdir="out", **SPM)
    with pytest.raises(InputError, match="rm has no text"):
        job(["in.txt", "rm=blank.txt"])
    with pytest.raises(InputError, match="no text to train on"):
        job("blank.txt")
    with pytest.raises(InputError, match=r"no room for any record of one\.txt\. Raise --fraction"):
        job(["in.txt", "one.txt"], fraction=0.3)
    with pytest.raises(InputError, match=r"bad\.txt, line 2: invalid UTF-8"):
        job(["in.txt", "bad.txt"])
    assert (
        job(["in.txt", "bad.txt"], on_error="skip")
        .first_bad_records[0]
        .startswith("bad.txt, line 2")
    )


def test_what_may_be_replaced(corpus, refused):
    job = partial(train, ".", "out", **SPM)
    found = job().tokenizers[0].languages[0].records_found
    refused(job, "exists. Pass --overwrite")
    refused(partial(train, "in.txt", "in.txt/out", **SPM), "must be a folder")
    refused(partial(train, "out/spm.vocab", "out", **SPM), "would destroy", overwrite=True)
    assert job(backend="hf", overwrite=True).tokenizers[0].languages[0].records_found == found
    assert set(snapshot("out")) == {"tokenizer.json", "tokenizer_config.json", "training.json"}


@pytest.mark.parametrize(
    ("backend", "victim"), [("spm", "parent"), ("hf", "parent"), ("spm", "child")]
)
def test_stopping_in_the_middle_of_training(backend, victim, work, tmp_path):
    Path("in.txt").write_text("\n".join(f"{n * 7919:x} {n**3}" for n in range(150_000)))
    (temporary := tmp_path / "temporary").mkdir()
    arguments = f"train --backend {backend} --algorithm unigram --vocab-size 300 in.txt out"
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(
        [*TOOL, *arguments.split()], stderr=subprocess.PIPE, env=environment, text=True
    ) as tool:
        assert "of memory" in tool.stderr.readline()
        [trainer] = wait_until(psutil.Process(tool.pid).children)
        wait_until(lambda: trainer.num_threads() > 1)
        tool.send_signal(signal.SIGINT) if victim == "parent" else trainer.kill()
        assert tool.wait(60) == (130 if victim == "parent" else 1)
        said = only_message(tool.stderr.read())
    assert ("interrupted" if victim == "parent" else "lower --max-bytes") in said
    assert not trainer.is_running()
    assert [path.name for path in (*work.iterdir(), *temporary.iterdir())] == ["in.txt"]


def test_progress_and_a_pipe(corpus):
    seen = []
    train("in.txt", "out", progress=seen.append, **SPM)
    assert list(dict.fromkeys(p.stage for p in seen)) == ["counting", "sampling", "training"]
    assert seen[-1].memory_needed > seen[-1].sample_bytes == len("".join(corpus).encode())
    arguments = ["--quiet", "--backend", "spm", "--algorithm", "bpe", "--vocab-size", 300]
    run("train", *arguments, "de=-", "piped", input=Path("in.txt").read_bytes())
    assert tokenizer_files("piped") == tokenizer_files("out")


def test_the_folder_cuts_at_its_special_tokens_under_every_backend(corpus):
    train("in.txt", "out", special_token="<user>", **SPM)
    text = "Die <user> Brücke<user>und"
    right = auto_tokenizer("out").encode(text, add_special_tokens=False)
    assert Encoder("out").encode(text) == Encoder("out", backend="spm").encode(text) == right


def test_a_character_that_truncating_cuts_off_still_gets_a_piece(corpus):
    train(iter([*corpus, "a" * 200 + " Ж"]), "out", truncate=100, **SPM)
    assert 0 not in SpmOracle("out/spm.model")("Ж")[0]
