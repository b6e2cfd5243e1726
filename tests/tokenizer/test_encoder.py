"""`Encoder` gives the library's ids in the calling process, in threads, and from a pickle."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from ranks import LLAMA3, TEXTS, TiktokenOracle, write_ranks, write_tekken
from support import HfOracle, SpmOracle, lines_of, page, prose, wide_tokenizer

from tokenize_corpus import Encoder, EngineError, InputError, TokenizerError, UsageError

pytestmark = pytest.mark.usefixtures("work")


@pytest.fixture(params=["spm", "hf", "tiktoken"])
def pair(request, models):
    """An Encoder, whose file is gone, and a function that gives the library's ids."""
    options = {"special_token": ["<new>"]}
    if request.param == "tiktoken":
        path, oracle = write_ranks(), TiktokenOracle(special={"<new>": 700})
        options["pattern"] = LLAMA3
    elif request.param == "spm":
        path, oracle = shutil.copy(models["plain"], "."), SpmOracle(models["plain"], ["<new>"])
    else:
        path = shutil.copy(models.json("plain"), ".")
        oracle = HfOracle(path, ["<new>"])
        options["match_specials"] = True
    encoder = Encoder(path, **options)
    Path(path).unlink()
    return encoder, lambda text: oracle(text)[0]


def test_ids_are_the_librarys(pair):
    encoder, right = pair
    texts = [*TEXTS, "a <new> b"]
    assert list(map(encoder.encode, texts)) == list(map(right, texts))
    rows = encoder.encode_batch(iter(texts))
    assert [row.tolist() for row in rows] == list(map(right, texts))
    assert all(row.dtype == np.int32 and row.flags.writeable for row in rows)
    assert encoder.vocab_size == right("<new>")[0] + 1
    assert encoder.decode(np.array(right("Der Bund"))) == "Der Bund"
    assert (encoder.encode_batch([]), encoder.decode([])) == ([], "")


def test_a_pickle_needs_no_file_and_does_not_change_with_use(pair):
    encoder, right = pair
    pickled = pickle.dumps(encoder)
    copy = pickle.loads(pickled)
    assert copy is not encoder
    assert copy.encode("a <new> Bund") == encoder.encode("a <new> Bund") == right("a <new> Bund")
    assert pickle.dumps(encoder) == pickle.dumps(copy) == pickled
    assert pickle.loads(pickled) is copy


def test_threads_may_share_one(pair):
    encoder, right = pair
    batches = [prose(seed, 100) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(encoder.encode_batch, batches))
    assert [[row.tolist() for row in rows] for rows in results] == [
        list(map(right, batch)) for batch in batches
    ]


def test_bos_and_eos_are_added_and_decoded(lossless, engine):
    encoder = Encoder(lossless, bos=True, eos=True, engine=engine)
    ids = encoder.encode("a\nb")
    assert ids == [1, *SpmOracle(lossless)("a\nb")[0], 2]
    assert [row.tolist() for row in encoder.encode_batch(["", "a\nb"])] == [[1, 2], ids]
    assert encoder.decode(ids) == "<s> a\nb </s>"


def test_a_bad_text_is_named_by_its_place_in_the_whole_batch(monkeypatch):
    monkeypatch.setattr("tokenize_corpus.commands.encoder._CHUNK_SIZE", 8)
    monkeypatch.setattr("tokenize_corpus.commands.encoder._GROUP", 2)
    encoder = Encoder(wide_tokenizer("words.json", {"a": 0, "b": 1}))
    assert [row.tolist() for row in encoder.encode_batch(["a b", "b"] * 9)] == [[0, 1], [1]] * 9
    problems = {None: "of type NoneType", b"a": "of type bytes", "a\ud800": "1 is a lone surrogate"}
    for text, problem in (problems | {"c": "the tokenizer rejects it"}).items():
        with pytest.raises(InputError, match=f"text 9: .*{problem}"):
            encoder.encode_batch(["a"] * 9 + [text])


def test_wrong_arguments_get_the_packages_errors():
    encoder = Encoder(write_tekken())
    with pytest.raises(UsageError, match="For one text, call encode"):
        encoder.encode_batch("one text")
    for table in ({"text": ["a"]}, pa.table({"text": ["a"]})):
        with pytest.raises(UsageError, match="Pass one column"):
            encoder.encode_batch(table)
    for number in (-100, 600):
        with pytest.raises(InputError, match=f"no token has the id {number}"):
            encoder.decode([40, number])
    with pytest.raises(UsageError, match="--backend other: no such choice"):
        Encoder("tekken.json", backend="other")


def test_the_fast_engine_is_still_checked_after_many_calls(model, kernel, monkeypatch):
    encoder = Encoder(model, engine="fast")
    encoder.encode("Der Bund " * 40_000)
    wrong = [([0], ["<unk>"])]
    monkeypatch.setattr(encoder._loaded.library, "encode", lambda texts: wrong * len(texts))
    with pytest.raises(EngineError, match="disagrees with the library"):
        for _ in range(5000):
            encoder.encode("Der Bund " * 20)


def test_another_version_of_the_library_is_refused(monkeypatch):
    pickled = pickle.dumps(Encoder(write_ranks(), pattern=LLAMA3))
    monkeypatch.setattr("tiktoken.__version__", "99")
    with pytest.raises(TokenizerError, match="would now be run by 99"):
        pickle.loads(pickled)


def test_the_recipe_for_datasets(demo_files, tmp_path):
    import dill

    try:
        dill.dumps(lambda: None)
    except AttributeError:
        pytest.skip("`datasets` sends functions with dill, which cannot do that on this Python")
    (recipe,) = re.findall(r"```python\n(.*?)```", page("docs/encoder.md"), re.DOTALL)[1:]
    script = f"{recipe}\nimport pickle\npickle.dump(tokenized[:], open('result', 'wb'))"
    script += "\nprint(tokenized.cache_files, tokenized.features['input_ids'].feature.dtype)"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": str(tmp_path / "cache")}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert first == second  # The second run found the files of the first.
    assert first.endswith(b" int32\n")
    oracle = SpmOracle("swiss.model")
    right = [[*oracle(line)[0], 2] for line in lines_of("in.txt")]
    assert pickle.loads(Path("result").read_bytes()) == {"input_ids": right}
