"""Trains BPE in the kernel, to the same vocabulary and merges as the BpeTrainer of tokenizers."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from tokenize_corpus.engine.rules import UnsupportedError
from tokenize_corpus.engine.rules.hf_steps import Pipeline, Steps
from tokenize_corpus.kernel import _kernel, _trainer
from tokenize_corpus.util.display import format_size
from tokenize_corpus.util.errors import TrainingError
from tokenize_corpus.util.records import END_OF_TEXT

# Places in the distinct words are 32-bit numbers. At these limits, training needs about 40 GB.
MOST_WORDS = 200_000_000
MOST_BYTES = 3_000_000_000
# One process hands out the text, and cannot keep more threads than this busy.
_MOST_THREADS = 16
# The words of this much of each batch are compared with the library's.
_BYTES_CHECKED = 256
# Upper bounds on the memory for each distinct word, and for each of their bytes.
_MEMORY_PER_WORD, _MEMORY_PER_BYTE = 60, 14


class BpeTrainer:
    """Counts words, and then learns merges from them.

    `tokenizer` is an untrained `tokenizers.Tokenizer`, whose steps cut the words. The constructor
    and `count` raise UnsupportedError if the kernel cannot cut them as it does.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._words = _trainer.Words(MOST_WORDS, MOST_BYTES)
        self._checked = _trainer.Words(MOST_WORDS, MOST_BYTES)
        with _kernel_errors():
            cutting = Steps(Pipeline(tokenizer))
            self._steps, self._alphabet = cutting.steps, cutting.alphabet
            self._checker = _trainer.WordCounter(self._steps, self._checked)

    def count(self, batches: Iterable[tuple[bytes, Sequence[int]]], threads: int) -> None:
        """Count words. A batch has records that end in END_OF_TEXT, and the weight of each."""
        threads = min(threads, _MOST_THREADS)
        idle: list[_trainer.WordCounter] = []
        pending: deque[Future[None]] = deque()

        def count_batch(records: bytes, weights: Sequence[int]) -> None:
            try:
                counter = idle.pop()  # Popping and appending are atomic, so no lock is needed.
            except IndexError:
                counter = _trainer.WordCounter(self._steps, self._words)
            counter.count(records, END_OF_TEXT[0], weights)
            idle.append(counter)

        with _kernel_errors(), ThreadPoolExecutor(threads) as pool:
            for records, weights in batches:
                self._check(records[:_BYTES_CHECKED].partition(END_OF_TEXT)[0])
                pending.append(pool.submit(count_batch, records, weights))
                if len(pending) > threads:
                    pending.popleft().result()
            for future in pending:
                future.result()
            while idle:
                idle.pop().hand_over()

    def memory_needed(self) -> int:
        return len(self._words) * _MEMORY_PER_WORD + self._words.size_in_bytes() * _MEMORY_PER_BYTE

    def alphabet(self, initial: Iterable[str], limit: int | None) -> list[str]:
        """Return the characters that get a token: the `initial` ones, and then the commonest.

        Where `limit` falls among equally common ones, the library picks at random, and this takes
        the lowest.
        """
        has_all = self._alphabet == _kernel.Alphabet.Bytes
        counts = {} if has_all else self._words.characters(self._alphabet)
        commonest = map(chr, sorted(counts, key=lambda code: (-counts[code], code)))
        return sorted(list(dict.fromkeys([*sorted(initial), *commonest]))[:limit])

    def learn(
        self, tokens: Sequence[str], size: int, min_frequency: int, report: Callable[[int], object]
    ) -> tuple[list[str], list[tuple[str, str]]]:
        """Add to `tokens` until there are `size`, or no pair is left. Return them and the merges.

        `report` is called many times a second, with the number of merges so far.
        """
        with _kernel_errors():
            tokens, pairs = self._words.learn(self._alphabet, tokens, size, min_frequency, report)
        return tokens, [(tokens[left], tokens[right]) for left, right in pairs]

    def _check(self, record: bytes) -> None:
        text, normalizer = record.decode(errors="ignore"), self._tokenizer.normalizer
        self._checker.count(text.encode() + END_OF_TEXT, END_OF_TEXT[0], [1])
        self._checker.hand_over()
        text = normalizer.normalize_str(text) if normalizer else text
        words = self._tokenizer.pre_tokenizer.pre_tokenize_str(text)
        if self._checked.take_counts(self._alphabet) != Counter(word for word, _ in words):
            raise UnsupportedError("the kernel cut a record into other words than the library")


@contextmanager
def _kernel_errors() -> Iterator[None]:
    try:
        yield
    except (_kernel.Unsupported, _trainer.Unsupported) as reason:
        raise UnsupportedError(str(reason)) from None
    except _trainer.TooManyWords:
        raise TrainingError(
            f"the sample has over {MOST_WORDS:,} distinct words, or over "
            f"{format_size(MOST_BYTES)} of them, which is the trainer's limit. Lower --max-bytes."
        ) from None
    except MemoryError:
        raise TrainingError("the trainer ran out of memory. Lower --max-bytes.") from None
