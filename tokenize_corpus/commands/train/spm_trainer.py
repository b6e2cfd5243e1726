"""SentencePiece's trainer, and the files that go with its model."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import sentencepiece

from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.trainer import Trainer
from tokenize_corpus.options.output import DICTIONARY_NAME
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.fairseq_dictionary import dictionary_file, dictionary_pieces
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.hf.saving import hf_files
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.tokenizer.spm.editing import check_symbols
from tokenize_corpus.tokenizer.spm.library import SpmLibrary
from tokenize_corpus.tokenizer.spm.model import load_spm_model
from tokenize_corpus.util.errors import TokenizerError, UsageError

# These are the library's defaults. The number of threads is fixed, because it changes the result.
_DEFAULTS: dict[str, Any] = {
    "num_threads": 16,
    "byte_fallback": False,
    "character_coverage": 0.9995,
    "normalization_rule_name": "nmt_nfkc",
    "split_digits": False,
    "max_sentence_length": 4192,
}
_KEEPING_WHITESPACE: dict[str, Any] = {
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
}
# As symbols these are known even if the sample lacks them, as one made of lines does.
_WHITESPACE_SYMBOLS = ("\n", "\r", "\t")
_SPACE_PROBES = [f"{start}{' ' * count}a" for count in range(100) for start in ("", "a\n")]
# A line break in a piece would end its line in spm.vocab. dict.txt spells them the same way.
_VOCAB_ESCAPES = {ord(c): f"<U+{ord(c):04X}>" for c in _WHITESPACE_SYMBOLS}
_INDENTED = re.compile(rb"^(?:\t|  )[ \t]*\S", re.MULTILINE)
# Text counts as indented if this share of its lines is. Source code has about half.
_INDENTED_SHARE = 0.2
_UNKNOWNS_SHOWN = 12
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
        self._symbols = recipe.special_tokens
        if recipe.keep_whitespace:
            if (rule := recipe.normalization_rule_name or "").startswith("nmt"):
                raise UsageError(
                    f"--normalization-rule-name {rule} turns line breaks and tabs into spaces. "
                    f"With --keep-whitespace, use {rule.removeprefix('nmt_')} or identity."
                )
            self._options |= _KEEPING_WHITESPACE | recipe.given("normalization_rule_name")
            self._symbols = tuple(dict.fromkeys([*self._symbols, *_WHITESPACE_SYMBOLS]))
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
                user_defined_symbols=list(self._symbols),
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
        lines = (f"{piece.translate(_VOCAB_ESCAPES)}\t{score:g}\n" for piece, score in entries)
        contents = {"spm.vocab": "".join(lines).encode()} | self._hf_files(files)
        if not layouts.xlmr_obstacle(model.pieces):
            library = SpmLibrary(files, TokenizerOptions(id_layout="xlmr"))
            library.finish_loading()
            contents[DICTIONARY_NAME] = dictionary_file(dictionary_pieces(library, str(path)))
        for name, content in contents.items():
            (folder / name).write_bytes(content)

    def note_losses(self, trial: Sequence[bytes], unknowns: Counter[str]) -> None:
        if unknowns:
            shown = " ".join(piece[:8] for piece, _ in unknowns.most_common(_UNKNOWNS_SHOWN))
            fix = "--byte-fallback, or --character-coverage 1, would keep it."
            if any("\0" in piece for piece in unknowns):
                fix = "Only --byte-fallback would keep all of it: SentencePiece never learns NUL."
            elif self._options["character_coverage"] == 1:
                fix = "--byte-fallback would keep it."
            self.warnings.append(
                f"some text is unknown to this tokenizer, most often: {shown}. {fix}"
            )
        text = b"\n".join(trial)
        indented, lines = len(_INDENTED.findall(text)), text.count(b"\n") + 1
        if indented >= _INDENTED_SHARE * lines and not self.recipe.keep_whitespace:
            self.warnings.append(
                f"{indented / lines:.0%} of the lines are indented, as in source code, and this "
                "tokenizer drops indentation. To keep it, pass --keep-whitespace."
            )

    def _hf_files(self, files: ModelFiles) -> dict[str, bytes]:
        """Return the files for transformers, or none if they would give other tokens."""
        options = TokenizerOptions(special_token=self.recipe.special_tokens, id_layout=self._layout)
        if not self.recipe.keep_whitespace:
            return hf_files(HfLibrary(files, options), files)
        with suppress(TokenizerError):
            converted, original = HfLibrary(files, options), SpmLibrary(files, options)
            # The libraries may join a run of spaces in a different order.
            if converted.encode(_SPACE_PROBES) == original.encode(_SPACE_PROBES):
                return hf_files(converted, files)
        self._layout = "spm"
        self.warnings.append(
            f"no tokenizer.json can equal this {self.recipe.algorithm} model, so none was written. "
            "It runs under --backend spm, with SentencePiece's own ids."
        )
        return {}
