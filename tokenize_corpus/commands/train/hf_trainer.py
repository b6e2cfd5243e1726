"""Trains a Hugging Face tokenizer: BPE on the fast engine, and all else with the library."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tokenizers
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from tokenize_corpus.commands.train import hf_pipeline
from tokenize_corpus.commands.train.corpus import Corpus
from tokenize_corpus.commands.train.hf_pipeline import BYTE_LEVEL
from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.sampling import Sample
from tokenize_corpus.commands.train.trainer import (
    BASE_MEMORY,
    NOT_COVERED,
    Trainer,
    with_kept_tokens,
)
from tokenize_corpus.engine.rules import UnsupportedError
from tokenize_corpus.run.executors.pools import peak_memory
from tokenize_corpus.tokenizer.hf.saving import tokenizer_files
from tokenize_corpus.tokenizer.hf.spec import spec_bytes
from tokenize_corpus.tokenizer.library import is_library_failure
from tokenize_corpus.tokenizer.model_files import TOKENIZER_JSON
from tokenize_corpus.util.errors import TrainingError, UsageError

if TYPE_CHECKING:
    from tokenize_corpus.engine.bpe_trainer import BpeTrainer

# These are XLM-R's special tokens and BERT's, each in the order of their ids.
_ROLES = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
_WORD_ROLES = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "bos_token": "[CLS]",
    "eos_token": "[SEP]",
    "mask_token": "[MASK]",
}
_TRAINERS = {
    "bpe": trainers.BpeTrainer,
    "unigram": trainers.UnigramTrainer,
    "wordpiece": trainers.WordPieceTrainer,
    "wordlevel": trainers.WordLevelTrainer,
}
_BATCH_SIZE = 1000
# WordPiece, marked BPE and Unigram break ties at random, so one run can reach a size that the next
# does not. This share of what one run learned is within reach of the others.
_REACHED_BY_ALL = 0.9
# The library's counts of pairs overflow at twice this, and ours is only an estimate.
_MOST_OF_ONE_PAIR = 1 << 30
_PARALLELISM = "TOKENIZERS_PARALLELISM"


class HfTrainer(Trainer):
    # The library takes any length, but needs over a hundred bytes for each byte of one text.
    longest_sentence = 1 << 16

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.versions = {"tokenizers": tokenizers.__version__}
        by_words = recipe.algorithm in ("wordpiece", "wordlevel")
        self._roles = (_WORD_ROLES if by_words else _ROLES) | recipe.given(*_WORD_ROLES)
        unlisted = [token for token in self._roles.values() if token not in recipe.special_tokens]
        self._specials = list(dict.fromkeys([*unlisted, *recipe.special_tokens]))
        self._splitters = hf_pipeline.splitter_names(recipe)
        self._alphabet = list(recipe.initial_alphabet or "")
        if BYTE_LEVEL in self._splitters:
            self._alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
        self._options = recipe.given(
            "min_frequency", "limit_alphabet", "continuing_subword_prefix", "end_of_word_suffix"
        )
        self._templates = recipe.template_single, recipe.template_pair
        if recipe.algorithm == "wordpiece":
            if recipe.end_of_word_suffix:
                raise UsageError(
                    "WordPiece would learn tokens with --end-of-word-suffix, and never match "
                    "them. Leave it out, or pass --algorithm bpe."
                )
            self._options.setdefault("continuing_subword_prefix", "##")
            if self._templates == (None, None):
                bos, eos = self._roles["bos_token"], self._roles["eos_token"]
                self._templates = f"{bos} $A {eos}", f"{bos} $A {eos} $B:1 {eos}:1"
        if recipe.template_single is not None and "$" not in recipe.template_single:
            raise UsageError("--template-single has no $A, so it would drop the text. Add it.")
        hf_pipeline.template_of(*self._templates, dict.fromkeys(self._specials, 0))
        if self._untrained(recipe.algorithm).decoder is None and recipe.algorithm != "wordlevel":
            fix = "--end-of-word-suffix '</w>'" if recipe.algorithm == "bpe" else "metaspace"
            self.warnings.append(
                f"nothing marks where a word ends, so decoding puts a space after every token. "
                f"With {fix} it would not."
            )
        self._fast: BpeTrainer | None = None
        try:
            self._fast = self._fast_trainer()
        except UnsupportedError as reason:
            self._leave_to_library(str(reason))

    def settings(self) -> dict[str, Any]:
        resolved = {
            "special_tokens": self._specials,
            "pre_tokenizer": self._splitters,
            "unicode_normalizer": hf_pipeline.unicode_form(self.recipe),
            "template_single": self._templates[0],
            "template_pair": self._templates[1],
        }
        return self.recipe.given() | self._roles | self._options | resolved

    def read(self, corpus: Corpus) -> None:
        if self._fast:
            try:
                with closing(corpus.draw()) as chunks:
                    batches = (chunk.in_parts(self.longest_sentence) for chunk in chunks)
                    self._fast.count(batches, self.recipe.num_threads or corpus.workers)
                return
            except UnsupportedError as reason:
                self._fast = None
                self._leave_to_library(str(reason))
        super().read(corpus)
        if self.recipe.algorithm in ("bpe", "wordpiece") and self._sample.size > _MOST_OF_ONE_PAIR:
            self._refuse_overflow()

    def memory_needed(self) -> int:
        return BASE_MEMORY + self._fast.memory_needed() if self._fast else super().memory_needed()

    def run(self, show: Callable[[str], None]) -> tuple[bytes, int]:
        if self._fast:
            return self._train_fast(self._fast, show), peak_memory()
        # With this variable set, the library would keep a thread pool that the fork has broken.
        told = os.environ.pop(_PARALLELISM, None)
        try:
            return super().run(show)
        finally:
            if told is not None:
                os.environ[_PARALLELISM] = told

    def train(self, sample: Sample) -> bytes:
        if self.recipe.num_threads:
            os.environ["RAYON_NUM_THREADS"] = str(self.recipe.num_threads)
        algorithm, wanted = self.recipe.algorithm, self.recipe.vocab_size
        try:
            tokenizer = self._trained(sample, algorithm, wanted)
        except BaseException as error:
            if not is_library_failure(error):
                raise
            if "not large enough to contain all chars" not in str(error):
                raise self._failed(error) from error
            raise self._wrong_size(self._least_size(sample)) from error
        if (size := tokenizer.get_vocab_size()) != wanted:
            least = self._least_size(sample) if algorithm == "unigram" or any(self._marks) else size
            raise self._wrong_size(least if wanted < least else size, min(least, size))
        return self._with_template(tokenizer).encode()

    def write_files(self, trained: bytes, folder: Path) -> None:
        ends = {self._roles["bos_token"], self._roles["eos_token"]}
        files = tokenizer_files(trained.decode(), self._roles)
        if kept := set(self.recipe.special_tokens) - ends:
            files[TOKENIZER_JSON] = with_kept_tokens(files[TOKENIZER_JSON], kept)
        for name, content in files.items():
            (folder / name).write_bytes(content)

    @property
    def _marks(self) -> tuple[str | None, str | None]:
        return self._options.get("continuing_subword_prefix"), self.recipe.end_of_word_suffix

    def _fast_trainer(self) -> "BpeTrainer":
        if self.recipe.algorithm != "bpe" or any(self._marks) or self.recipe.engine == "library":
            raise UnsupportedError(NOT_COVERED)
        try:
            from tokenize_corpus.engine.bpe_trainer import BpeTrainer
        except ImportError as error:
            raise UnsupportedError("the C++ kernel is not installed") from error
        return BpeTrainer(self._untrained("bpe"))

    def _train_fast(self, fast: "BpeTrainer", show: Callable[[str], None]) -> bytes:
        recipe, alphabet = self.recipe, fast.alphabet(self._alphabet, self.recipe.limit_alphabet)
        first = list(dict.fromkeys([*self._specials, *alphabet]))
        tokens, merges = fast.learn(
            first,
            recipe.vocab_size,
            recipe.min_frequency or 0,
            lambda done: show(f"{done:,} of {recipe.vocab_size - len(first):,} merges"),
        )
        if len(tokens) != recipe.vocab_size:
            raise self._wrong_size(len(tokens))
        tokenizer = self._untrained("bpe")
        tokenizer.add_special_tokens(self._specials)
        spec = json.loads(self._with_template(tokenizer))
        spec["model"] |= recipe.given("continuing_subword_prefix", "end_of_word_suffix")
        spec["model"] |= {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": merges}
        return spec_bytes(spec)

    def _with_template(self, tokenizer: Any) -> str:
        ids = {token: tokenizer.token_to_id(token) for token in self._specials}
        tokenizer.post_processor = hf_pipeline.template_of(*self._templates, ids)
        return str(tokenizer.to_str())

    def _refuse_overflow(self) -> None:
        if (count := self._sample.commonest_pair()) > _MOST_OF_ONE_PAIR:
            fits = self._sample.size * _MOST_OF_ONE_PAIR * 9 // (count * 10)
            raise TrainingError(
                "the sample is so large that the library's counts could overflow, and give wrong "
                f"merges. Pass --max-bytes {fits} or less, or train BPE on the fast engine."
            )

    def _trained(self, sample: Sample, algorithm: str, size: int) -> Any:
        tokenizer = self._untrained(algorithm)
        texts = map(bytes.decode, sample.sentences(self.longest_sentence))
        batches = iter(lambda: list(islice(texts, _BATCH_SIZE)), [])
        if algorithm != "wordlevel":
            tokenizer.train_from_iterator(batches, self._trainer(algorithm, size))
            return tokenizer
        # A special token that is also a word of the text would be numbered twice, leaving a gap.
        tokenizer.train_from_iterator(batches, self._trainer(algorithm, size + len(self._specials)))
        ids = tokenizer.get_vocab()
        words = list(dict.fromkeys([*self._specials, *sorted(ids, key=ids.get)]))
        words = words[: max(size, len(self._specials))]
        tokenizer = self._untrained(algorithm)
        vocabulary = {word: number for number, word in enumerate(words)}
        tokenizer.model = models.WordLevel(vocabulary, self._roles["unk_token"])
        tokenizer.add_special_tokens(self._specials)
        return tokenizer

    def _least_size(self, sample: Sample) -> int:
        """Return the size of the special tokens and the alphabet, which is BPE with no merge."""
        size = int(self._trained(sample, "bpe", 0).get_vocab_size())
        return size + (self.recipe.algorithm == "unigram")  # That trainer adds at least one piece.

    def _untrained(self, algorithm: str) -> Any:
        unknown = self._roles["unk_token"]
        model: Any
        match algorithm:
            case "bpe":
                model = models.BPE(unk_token=unknown)
            case "unigram":
                model = models.Unigram()
            case "wordpiece":
                model = models.WordPiece(unk_token=unknown)
            case _:
                model = models.WordLevel(unk_token=unknown)
        tokenizer = Tokenizer(model)
        tokenizer.normalizer = hf_pipeline.normalizer_of(self.recipe)
        tokenizer.pre_tokenizer = hf_pipeline.pre_tokenizer_of(self._splitters, self.recipe.pattern)
        tokenizer.decoder = hf_pipeline.decoder_of(self._splitters, *self._marks)
        return tokenizer

    def _trainer(self, algorithm: str, size: int) -> Any:
        options = self._options | ({"initial_alphabet": self._alphabet} if self._alphabet else {})
        if algorithm == "unigram":
            options["unk_token"] = self._roles["unk_token"]
        return _TRAINERS[algorithm](
            vocab_size=size, special_tokens=self._specials, show_progress=False, **options
        )

    def _wrong_size(self, size: int, least: int | None = None) -> TrainingError:
        """The library gives `size` in place of what was asked. No run gives under `least`."""
        if size > self.recipe.vocab_size:
            can_limit = self.recipe.algorithm != "unigram" and BYTE_LEVEL not in self._splitters
            return self._too_small(size, ", or pass --limit-alphabet" if can_limit else "")
        sure = size if least is None else least + int((size - least) * _REACHED_BY_ALL)
        other_fix = ", or lower --min-frequency" if self.recipe.min_frequency else ""
        return self._too_large(size, sure, other_fix)
