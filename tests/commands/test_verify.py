"""`verify` passes what was written, wherever it is now, and nothing else."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from support import only_message, run

from tokenize_corpus import (
    InputError,
    TokenizerError,
    UsageError,
    VerificationError,
    encode,
    inspect,
    mix,
    verify,
)

OUTPUTS = {
    "out.txt": {"backend": "hf", "special_token": "<new>", "bos": True, "literal_specials": True},
    "out.txt.zst": {"format": "ids", "skip_empty": True, "record": "paragraph"},
    "out.parquet": {"id_layout": "xlmr", "eos": True},
    "shards": {"format": "parquet", "shard_size": "20kB"},
}


@pytest.fixture(params=OUTPUTS)
def made(request, mixed_inputs, model):
    Path("o").mkdir()
    output = f"o/{request.param}"
    return output, encode("d", output, model=model, workers=1, **OUTPUTS[request.param])


def edit_manifest(result, edit):
    manifest = json.loads(result.manifest.read_text())
    edit(manifest)
    result.manifest.write_text(json.dumps(manifest))


def test_it_passes_after_a_move(made):
    output, result = made
    shutil.copytree("o", "elsewhere")
    shutil.rmtree("o")
    found = verify(output.replace("o/", "elsewhere/"), deep=True)
    assert (found.records, found.tokens) == (result.records, result.tokens)
    assert [path.name for path in found.files] == [path.name for path in result.files]


def test_damage_is_named(made):
    output, result = made
    path = result.files[-1]
    data = path.read_bytes()
    flipped = data[:50] + bytes([data[50] ^ 1]) + data[51:]
    for content, problem in (
        (flipped, "another checksum"),
        (data[:-1], "bytes"),
        (None, "missing"),
    ):
        path.unlink()
        if content:
            path.write_bytes(content)
        with pytest.raises(VerificationError, match=f"{path.name} .*{problem}"):
            verify(output)


@pytest.mark.parametrize("key", ["records", "tokens"])
def test_counts_are_taken_from_the_files(key, made):
    output, result = made

    def add_one(manifest):
        for part in (manifest, manifest["files"][0], manifest["inputs"][0]):
            part[key] += 1

    edit_manifest(result, add_one)
    with pytest.raises(VerificationError, match=f"holds [0-9,]+ {key}, not"):
        verify(output)


def test_a_shard_too_many_or_too_few(corpus, model):
    result = encode("in.txt", "out", model=model, format="parquet", shard_size="20kB")
    edit_manifest(result, lambda manifest: manifest["files"].pop())
    with pytest.raises(VerificationError, match=r"is not part of it.*records of its files add up"):
        verify("out")


@pytest.mark.parametrize("output", ["out.txt", "out.parquet"])
def test_only_deep_finds_a_wrong_id_under_a_right_checksum(output, corpus, model):
    is_text = output == "out.txt"
    result = encode("in.txt", output, model=model, eos=True, format="ids" if is_text else None)
    if is_text:
        lines = Path(output).read_text().split("\n")
        lines[300] = f"1{lines[300]}"
        Path(output).write_text("\n".join(lines))
    else:
        table = pq.read_table(output)
        rows = table["input_ids"].to_pylist()
        rows[300][0] += 1
        pq.write_table(pa.table([rows], schema=table.schema), output)
    data = Path(output).read_bytes()
    entry = {"bytes": len(data), "checksum": f"xxh3-128:{xxhash.xxh3_128_hexdigest(data)}"}
    edit_manifest(result, lambda manifest: manifest["files"][0].update(entry))
    if is_text:
        assert "matches its manifest: 1 file, 400 records" in run("verify", output).stderr
        assert "record 301 of" in only_message(run("verify", "--deep", output, status=1).stderr)
    else:
        assert verify(output).records == 400
        with pytest.raises(VerificationError, match="record 301 of"):
            verify(output, deep=True, workers=1)


def test_deep_needs_the_same_input_and_tokenizer(corpus, work, models, monkeypatch):
    shutil.copy(models["plain"], "my.model")
    encode("in.txt", "out.txt", model="my.model")
    monkeypatch.chdir(work.rename(work.with_name("moved")))
    assert verify("out.txt", deep=True).records == 400
    Path("my.model").unlink()
    with pytest.raises(TokenizerError, match="--model"):
        verify("out.txt", deep=True)
    with pytest.raises(TokenizerError, match="not the tokenizer that made"):
        verify("out.txt", deep=True, model=models["swiss"])
    assert verify("out.txt", deep=True, model=models["plain"]).deep
    Path("in.txt").write_text("other")
    with pytest.raises(InputError, match=r"in\.txt has changed"):
        verify("out.txt", deep=True, model=models["plain"])


def test_deep_cannot_read_a_stream_again(work, model):
    encode(iter(["a"]), "out.txt", model=model)
    with pytest.raises(UsageError, match="was a stream"):
        verify("out.txt", deep=True)


def test_a_file_can_be_renamed_with_its_manifest(corpus, model):
    result = encode("in.txt", "out.txt", model=model)
    Path("out.txt").rename("new.txt")
    with pytest.raises(VerificationError, match=r"bring new\.txt\.manifest\.json along"):
        verify("new.txt")
    result.manifest.rename("new.txt.manifest.json")
    assert verify("new.txt").records == 400


@pytest.mark.parametrize("key", ["files", "settings", "records", "inputs", "tool"])
def test_a_damaged_manifest(key, corpus, model):
    edit_manifest(encode("in.txt", "out.txt", model=model), lambda manifest: manifest.pop(key))
    with pytest.raises(VerificationError, match="is damaged"):
        verify("out.txt")


def test_deep_skips_the_records_that_a_kept_field_made_bad(work, model):
    Path("in.jsonl").write_text('{"id": "a", "text": "eins"}\n{"id": "\\ud800", "text": "zwei"}\n')
    result = encode("in.jsonl", "out.parquet", model=model, keep_field="id", on_error="skip")
    assert (result.records, result.bad_records) == (1, 1)
    assert verify("out.parquet", deep=True).records == 1


def test_the_folder_of_a_mix_stands_for_all_its_splits(corpus, model):
    whole = encode("in.txt", "all.bin", model=model, format="bin", workers=1)
    for name, fraction in (("run/", 0.2), ("other/", 0.5)):
        mix("all.bin", name, split={"dev": fraction}, workers=1)
    result, shown = verify("run", deep=True, workers=1), inspect("run")
    assert (result.records, result.tokens, len(result.files)) == (len(corpus), whole.tokens, 2)
    assert list(result.splits) == list(shown.splits) == ["train", "dev"]
    assert shown.splits["dev"].records == len(corpus) - shown.records == verify("run/dev").records
    assert inspect("run", record=3).record == inspect("run/train", record=3).record
    assert json.loads(run("inspect", "--json", "run").stdout)["splits"]["dev"]["rows"] > 0

    result.splits["dev"].files[0].write_bytes(b"")
    with pytest.raises(VerificationError, match="run/dev does not match"):
        verify("run")
    shutil.rmtree("run/dev")
    with pytest.raises(VerificationError, match="lacks its split dev"):
        verify("run")
    shutil.move("other/dev", "run/dev")
    with pytest.raises(VerificationError, match="different mixes"):
        verify("run")
