"""The trainers of the tokenizers library."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from tokenize_corpus.commands.train import hf_pipeline
from tokenize_corpus.commands.train.hf_pipeline import BYTE_LEVEL
from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.trainer import Trainer
from tokenize_corpus.tokenizer.hf.saving import tokenizer_files
from tokenize_corpus.tokenizer.library import is_library_failure
from tokenize_corpus.util.errors import UsageError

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
_PARALLELISM = "TOKENIZERS_PARALLELISM"


class HfTrainer(Trainer):
    # The library takes any length, but needs over a hundred bytes for each byte of one text.
    longest_sentence = 1 << 16

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        by_words = recipe.algorithm in ("wordpiece", "wordlevel")
        self._roles = (_WORD_ROLES if by_words else _ROLES) | recipe.given(*_WORD_ROLES)
        unlisted = [token for token in self._roles.values() if token not in recipe.special_tokens]
        self._specials = list(dict.fromkeys([*unlisted, *recipe.special_tokens]))
        self._splitters = hf_pipeline.splitter_names(recipe)
        self._options = recipe.given(
            "min_frequency", "limit_alphabet", "continuing_subword_prefix", "end_of_word_suffix"
        )
        self._templates = recipe.template_single, recipe.template_pair
        if recipe.algorithm == "wordpiece":
            self._options.setdefault("continuing_subword_prefix", "##")
            if self._templates == (None, None):
                bos, eos = self._roles["bos_token"], self._roles["eos_token"]
                self._templates = f"{bos} $A {eos}", f"{bos} $A {eos} $B:1 {eos}:1"
        if recipe.template_single is not None and "$" not in recipe.template_single:
            raise UsageError("--template-single has no $A, so it would drop the text. Add it.")
        hf_pipeline.template_of(*self._templates, dict.fromkeys(self._specials, 0))
        self._note_oddities(self._untrained())

    def settings(self) -> dict[str, Any]:
        resolved = {
            "special_tokens": self._specials,
            "pre_tokenizer": self._splitters,
            "unicode_normalizer": hf_pipeline.unicode_form(self.recipe),
            "template_single": self._templates[0],
            "template_pair": self._templates[1],
        }
        return self.recipe.given() | self._roles | self._options | resolved

    def versions(self) -> dict[str, str]:
        return {"tokenizers": tokenizers.__version__}

    @contextmanager
    def ready_to_fork(self) -> Iterator[None]:
        """Hide TOKENIZERS_PARALLELISM, or the library keeps a thread pool that a fork broke."""
        told = os.environ.pop(_PARALLELISM, None)
        try:
            yield
        finally:
            if told is not None:
                os.environ[_PARALLELISM] = told

    def train(self, sentences: Iterator[bytes]) -> bytes:
        if self.recipe.num_threads:
            os.environ["RAYON_NUM_THREADS"] = str(self.recipe.num_threads)
        tokenizer, texts = self._untrained(), map(bytes.decode, sentences)
        try:
            batches = iter(lambda: list(islice(texts, _BATCH_SIZE)), [])
            tokenizer.train_from_iterator(batches, self._trainer())
        except BaseException as error:
            if not is_library_failure(error):
                raise
            if "not large enough to contain all chars" in str(error):
                raise self._too_small(None, "") from error
            raise self._failed(error) from error
        self._check_size(tokenizer.get_vocab_size())
        ids = {token: tokenizer.token_to_id(token) for token in self._specials}
        tokenizer.post_processor = hf_pipeline.template_of(*self._templates, ids)
        return str(tokenizer.to_str()).encode()

    def write_files(self, trained: bytes, folder: Path) -> None:
        for name, content in tokenizer_files(trained.decode(), self._roles).items():
            (folder / name).write_bytes(content)

    def _untrained(self) -> Any:
        unknown = self._roles["unk_token"]
        model: Any
        match self.recipe.algorithm:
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
        tokenizer.pre_tokenizer = hf_pipeline.pre_tokenizer_of(self._splitters)
        marks = map(self._options.get, ("continuing_subword_prefix", "end_of_word_suffix"))
        tokenizer.decoder = hf_pipeline.decoder_of(self._splitters, *marks)
        return tokenizer

    def _trainer(self) -> Any:
        options = dict(self._options)
        if BYTE_LEVEL in self._splitters:
            options["initial_alphabet"] = sorted(pre_tokenizers.ByteLevel.alphabet())
        elif self.recipe.initial_alphabet:
            options["initial_alphabet"] = list(self.recipe.initial_alphabet)
        if self.recipe.algorithm == "unigram":
            options["unk_token"] = self._roles["unk_token"]
        return _TRAINERS[self.recipe.algorithm](
            vocab_size=self.recipe.vocab_size,
            special_tokens=self._specials,
            show_progress=False,
            **options,
        )

    def _check_size(self, size: int) -> None:
        """Refuse a vocabulary of another size than was asked for, which the library allows."""
        if size < self.recipe.vocab_size:
            more = ", or lower --min-frequency" if self.recipe.min_frequency else ""
            raise self._too_large(size, more)
        if size > self.recipe.vocab_size:
            can_limit = self.recipe.algorithm != "unigram" and BYTE_LEVEL not in self._splitters
            raise self._too_small(size, ", or pass --limit-alphabet" if can_limit else "")

    def _note_oddities(self, tokenizer: Any) -> None:
        algorithm = self.recipe.algorithm
        if algorithm == "wordpiece" and self.recipe.end_of_word_suffix:
            self.warnings.append(
                "WordPiece learns tokens with --end-of-word-suffix, but never matches them. "
                "BPE does."
            )
        if tokenizer.decoder is None and algorithm != "wordlevel":
            fix = "--end-of-word-suffix '</w>'" if algorithm == "bpe" else "metaspace splitting"
            self.warnings.append(
                f"nothing marks where a word ends, so decoding puts a space after every token. "
                f"With {fix} it would not."
            )
