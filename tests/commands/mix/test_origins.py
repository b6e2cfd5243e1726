"""Every token of a mix can be traced to the record that it came from."""

from pathlib import Path

import pytest
from mixes import EOS, PAD, bodies, word_tokenizer, write_foreign

from tokenize_corpus import TokenDataset, VerificationError, encode, verify
from tokenize_corpus.commands.mix import gather
from tokenize_corpus.commands.mix.origins import origins_of
from tokenize_corpus.formats.finished import open_finished


@pytest.fixture
def documents(work):
    """Each document, by its source, input and record. Empty lines are not written."""
    found = {}
    for mark, name in enumerate(("a.txt", "b.txt"), 1):
        lines = (" ".join(f"w{n}" for n in body) for body in bodies(mark, 40))
        Path(name).write_text("\n\n".join(lines))
        found |= {("web", name, n): (*body, EOS) for n, body in enumerate(bodies(mark, 40), 1)}
    options = {"format": "megatron", "skip_empty": True, "shard_size": 3000, "workers": 1}
    encode(["a.txt", "b.txt"], "web", model=word_tokenizer(), engine="library", **options)
    foreign = [(), *((*body, EOS) for body in bodies(3, 20)), ()]
    write_foreign("pile", foreign)
    return found | {("pile", "pile.bin", n): body for n, body in enumerate(foreign, 1)}


def traced(output):
    """Yield each row with its origins."""
    finished, rows = open_finished(output), iter(TokenDataset(output))
    for shard in finished.manifest.files:
        for row in range(shard.records):
            yield tuple(next(rows).tolist()), origins_of(finished, shard, row)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"no_shuffle": True, "format": "parquet"},
        {"max_length": 12, "max_tokens": 3000, "max_epochs": 2},
        {"pack": 30},
        {"pack": 30, "pack_tail": "drop"},
        {"pack": 30, "pack_tail": "pad"},
        {"pack": 30, "pack_mode": "best-fit"},
    ],
)
def test_each_range_of_a_row_is_part_of_the_record_named(options, mix, documents, monkeypatch):
    monkeypatch.setattr(gather, "_LARGEST_WINDOW", 200)
    mix(["web", "pile"], "out", model="words.json", shard_tokens=700, **options)
    seen = set()
    for row, origins in traced("out"):
        assert [origin.start for origin in origins] == [0, *(each.end for each in origins[:-1])]
        assert set(row[origins[-1].end :]) <= {PAD}
        for origin in origins:
            seen.add(name := (origin.source, origin.input, origin.record))
            part, whole = row[origin.start : origin.end], documents[name]
            if options.keys() & {"pack", "max_length"}:
                part = part[:-1] if "max_length" in options else part
                assert any(whole[at : at + len(part)] == part for at in range(len(whole) + 1))
            else:
                assert part == whole
    assert len(seen) >= len(documents) - (9 if options else 0)


def test_changed_origins_are_found(mix, documents):
    mix("web", "out")
    path = Path("out/.part-00000.bin.origins")
    path.write_bytes(path.read_bytes()[8:] + path.read_bytes()[:8])
    for read in (verify, lambda output: list(traced(output))):
        with pytest.raises(VerificationError, match="origins"):
            read("out")
