import gzip
import importlib.util
import itertools
import json
import os
from pathlib import Path

import hypothesis
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sentencepiece
from recipes import RECIPES
from support import (
    ARTICLES,
    XLMR,
    HfOracle,
    SpmOracle,
    fields_of,
    ids_of,
    json_lines,
    prose,
    skip_outside_ci,
    snapshot,
    write_files,
)

import tokenize_corpus

os.environ["TRANSFORMERS_VERBOSITY"] = "error"

QUICK = {"deadline": None, "database": None, "suppress_health_check": list(hypothesis.HealthCheck)}
hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=150, **QUICK)
hypothesis.settings.register_profile("long", derandomize=False, max_examples=5000, **QUICK)
hypothesis.settings.load_profile("seeded")


class Models:
    """Small SentencePiece models by recipe name, trained when first asked for."""

    def __init__(self, folder):
        self.folder = folder

    def __getitem__(self, name):
        return self.train(name, **RECIPES[name])

    def train(self, name, **recipe):
        path = self.folder / f"{name}.model"
        if not path.exists():
            lines = [*ARTICLES.read_text().splitlines(), *prose(0, 300), *["    a  b"] * 50]
            settings = {"vocab_size": 450, "hard_vocab_limit": False, "character_coverage": 1.0}
            with path.open("wb") as writer:
                sentencepiece.SentencePieceTrainer.train(
                    sentence_iterator=iter(lines),
                    model_writer=writer,
                    minloglevel=2,
                    num_threads=1,
                    **settings | recipe,
                )
        return path

    def json(self, name):
        """The model as transformers converts and saves it."""
        path = self.folder / f"{name}.json"
        if not path.exists():
            HfOracle(self[name]).tokenizer.save(str(path))
        return path


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return Models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def model(models):
    return models["plain"]


@pytest.fixture(scope="session")
def lossless(models):
    """This model drops no character, so its ids show exactly what each record held."""
    return models["llama"]


@pytest.fixture
def records_in(lossless, tmp_path):
    """The texts that the tool finds in some inputs, as the library decodes them from their ids."""
    processor = sentencepiece.SentencePieceProcessor(model_file=str(lossless))

    def records_in(inputs, **options):
        output = tmp_path / "records.txt"
        tokenize_corpus.encode(inputs, output, model=lossless, format="ids", **options)
        return [processor.decode(ids) for ids in ids_of(output)]

    return records_in


@pytest.fixture
def refused(work):
    """Checks that a job is refused, and that no file changes."""

    def refused(job, message, **options):
        before = snapshot(work)
        with pytest.raises(tokenize_corpus.UsageError, match=message):
            job(**options)
        assert snapshot(work) == before

    return refused


@pytest.fixture(scope="session")
def kernel():
    if not importlib.util.find_spec("tokenize_corpus.kernel._kernel"):
        skip_outside_ci("the C++ kernel is not built")


@pytest.fixture(scope="module")
def no_sampling_check(kernel):
    """So that it is the test's oracle that decides."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tokenize_corpus.engine.fast_engine.sample_of", lambda _: [])
        yield


@pytest.fixture(params=["fast", "library"])
def engine(request):
    if request.param == "fast":
        request.getfixturevalue("kernel")
    return request.param


@pytest.fixture(scope="session")
def hub_file():
    import huggingface_hub

    def fetch(repository, name):
        cached = huggingface_hub.try_to_load_from_cache(repository, name)
        try:
            path = cached if isinstance(cached, str) else None
            return Path(path or huggingface_hub.hf_hub_download(repository, name))
        except Exception as error:
            skip_outside_ci(f"cannot download {repository}: {error}")

    return fetch


@pytest.fixture(scope="session")
def xlmr_model(hub_file):
    return hub_file(XLMR, "sentencepiece.bpe.model")


@pytest.fixture(scope="session")
def xlmr_json(hub_file):
    return hub_file(XLMR, "tokenizer.json")


@pytest.fixture
def work(tmp_path, monkeypatch):
    """An empty working folder."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def corpus(work):
    """Writes in.txt, and gives its lines."""
    lines = prose(1, 400)
    Path("in.txt").write_text("".join(f"{line}\n" for line in lines))
    return lines


@pytest.fixture
def right_ids(corpus, model):
    """The library's ids for the lines of in.txt, each with EOS."""
    oracle = SpmOracle(model)
    return [[*oracle(line)[0], oracle.processor.eos_id()] for line in corpus]


@pytest.fixture
def demo_files(work, models):
    Path("in.txt").write_bytes(ARTICLES.read_bytes())
    Path("swiss.model").write_bytes(models["swiss"].read_bytes())
    pages = (json.dumps({"meta": {"body": line}}) for line in ARTICLES.read_text().splitlines())
    write_files({"crawl/0.json.gz": gzip.compress("\n".join(pages).encode())})


@pytest.fixture
def mixed_inputs(work):
    """Writes the folder d, with an input of each kind."""
    lines = [prose(seed, 150) for seed in range(10, 14)]
    write_files(
        {
            "d/a.txt": "\n".join(lines[0]).encode(),
            "d/b.jsonl": json_lines(lines[1]),
            "d/c/empty.txt": b"",
            "d/c/packed.txt.gz": gzip.compress("\n".join(lines[2]).encode()),
        }
    )
    pq.write_table(pa.table({"text": lines[3]}), "d/rows.parquet", row_group_size=60)


@pytest.fixture
def tokenize(tmp_path):
    """Texts to their (ids, pieces), through the public API and both text formats."""
    numbers = itertools.count()

    def tokenize(texts, **options):
        outputs = {name: tmp_path / f"{next(numbers)}.txt" for name in ("ids", "pieces")}
        options["workers"] = 1
        raw = tokenize_corpus.encode(iter(texts), outputs["pieces"], format="pieces", **options)
        if raw.backend == "hf" and not options.get("literal_specials"):
            options["match_specials"] = True  # Pieces show the raw library, which matches them.
        tokenize_corpus.encode(iter(texts), outputs["ids"], format="ids", **options)
        ids = [list(map(int, row)) for row in fields_of(outputs["ids"])]
        return list(zip(ids, fields_of(outputs["pieces"]), strict=True))

    return tokenize
