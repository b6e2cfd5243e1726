"""Asks the library for the tokens of words that the kernel's cache lacks."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Set
from itertools import accumulate, islice

from tokenize_corpus.engines.long_records import LONG, encode_text
from tokenize_corpus.tokenizer.library import Library

# A batch has this many characters, which keeps the library's work within the processor's cache.
_BATCH = 1 << 12


def encode_words(
    library: Library, spelled_ids: Set[int], words: list[str]
) -> tuple[bytes, bytes, dict[int, str]]:
    """Return all ids, each word's count of them, and the pieces of `spelled_ids` by position."""
    ids, lengths = array("I"), array("I")
    spelled: dict[int, str] = {}
    for batch in _batches(words):
        is_long = len(batch[0]) > LONG
        own_ids, own_lengths = ([], [0]) if is_long else library.word_ids(batch)
        if not is_long and spelled_ids.isdisjoint(own_ids):
            ids.extend(own_ids)
            lengths.extend(own_lengths)
            continue
        upcoming = iter(own_ids)
        for word, length in zip(batch, own_lengths, strict=True):
            row = list(islice(upcoming, length))
            if is_long or not spelled_ids.isdisjoint(row):
                whole = encode_text(library, 0, word)
                row = list(whole.ids)
                places = (place for place, number in enumerate(row) if number in spelled_ids)
                spelled |= {len(ids) + place: whole.pieces[place] for place in places}
            ids.extend(row)
            lengths.append(len(row))
    return ids.tobytes(), lengths.tobytes(), spelled


def _batches(words: list[str]) -> Iterator[list[str]]:
    """Group the words into batches. A word that is longer than a batch comes alone."""
    starts = list(accumulate(map(len, words), initial=0))
    first = 0
    while first < len(words):
        end = max(bisect_left(starts, starts[first] + _BATCH) - 1, first + 1)
        yield words[first:end]
        first = end
