"""SentencePiece's trainer, and the files that go with its model."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sentencepiece

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.storage.manifest import DICTIONARY_NAME
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.fairseq_dictionary import dictionary_file, dictionary_pieces
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.hf.saving import hf_files
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.tokenizer.options import TokenizerOptions
from tokenize_corpus.tokenizer.spm.editing import check_symbols
from tokenize_corpus.tokenizer.spm.library import SpmLibrary
from tokenize_corpus.tokenizer.spm.model import load_spm_model
from tokenize_corpus.training.recipe import Recipe
from tokenize_corpus.training.trainer import Trainer

# These are the library's defaults. The number of threads is fixed, because it changes the result.
_DEFAULTS: dict[str, Any] = {
    "num_threads": 16,
    "byte_fallback": False,
    "character_coverage": 0.9995,
    "normalization_rule_name": "nmt_nfkc",
    "split_digits": False,
    "max_sentence_length": 4192,
}
# The trainer uses this character for unknown ones, and skips any sentence that has it.
_RESERVED = "\u2585".encode()
_STATUSES = {
    r"Normalizing sentences": "normalising",
    r"Extracting seed|Making suffix array": "finding candidate pieces",
    r"EM sub_iter=\d+ size=(\d+)": "{:,} candidate pieces left",
    r"Merged: freq=\d+ merges=(\d+)": "{:,} merges",
}


class SpmTrainer(Trainer):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        check_symbols(recipe.special_tokens)
        self._layout = recipe.id_layout or "xlmr"
        if "<unk>" in recipe.special_tokens:
            raise UsageError("--special-token <unk>: every model has it already. Leave it out.")
        if layouts.PAD in recipe.special_tokens and self._layout == "xlmr":
            raise UsageError(
                f"--special-token {layouts.PAD}: the xlmr layout adds it. "
                "Leave it out, or pass --id-layout spm."
            )
        self._options: dict[str, Any] = _DEFAULTS | recipe.given(*_DEFAULTS)
        self.longest_sentence = int(self._options["max_sentence_length"])

    def admitted(self, record: bytes) -> bytes:
        return record.replace(_RESERVED, b" ")

    def settings(self) -> dict[str, Any]:
        return self.recipe.given() | self._options | {"id_layout": self._layout}

    def versions(self) -> dict[str, str]:
        return {"sentencepiece": sentencepiece.__version__}

    def train(self, sentences: Iterator[bytes]) -> bytes:
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=sentences,
                model_writer=model,
                model_type=self.recipe.algorithm,
                vocab_size=self.recipe.vocab_size,
                user_defined_symbols=list(self.recipe.special_tokens),
                minloglevel=0,
                **self._options,
            )
        except (RuntimeError, ValueError, OSError) as error:
            if most := re.search(r"too high .* <= (\d+)", str(error)):
                raise self._too_large(int(most[1])) from error
            if least := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                raise self._too_small(int(least[1]), ", or lower --character-coverage") from error
            raise self._failed(error) from error
        return model.getvalue()

    def status_of(self, log_line: str) -> str | None:
        for pattern, status in _STATUSES.items():
            if figures := re.search(pattern, log_line):
                return status.format(*map(int, figures.groups()))
        return None

    def write_files(self, trained: bytes, folder: Path) -> None:
        path = folder / "spm.model"
        path.write_bytes(trained)
        model, files = load_spm_model(path), ModelFiles(sentencepiece=path)
        entries = zip(model.pieces, model.scores, strict=True)
        contents = {"spm.vocab": "".join(f"{p}\t{score:g}\n" for p, score in entries).encode()}
        options = TokenizerOptions(
            special_tokens=self.recipe.special_tokens, id_layout=self._layout
        )
        contents |= hf_files(HfLibrary(files, options), files)
        if not layouts.xlmr_obstacle(model.pieces):
            library = SpmLibrary(files, TokenizerOptions(id_layout="xlmr"))
            library.finish_loading()
            contents[DICTIONARY_NAME] = dictionary_file(dictionary_pieces(library, str(path)))
        for name, content in contents.items():
            (folder / name).write_bytes(content)
