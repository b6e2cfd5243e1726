"""SentencePiece's trainer, and the files that go with its model."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import sentencepiece

from tokenize_corpus.commands.train.corpus import Corpus
from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.sampling import Sample
from tokenize_corpus.commands.train.trainer import NOT_COVERED, Trainer, with_kept_tokens
from tokenize_corpus.options.output import DICTIONARY_NAME
from tokenize_corpus.options.tokenizer import IdLayout, TokenizerOptions
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.fairseq_dictionary import dictionary_file, dictionary_pieces
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.hf.saving import hf_files
from tokenize_corpus.tokenizer.model_files import TOKENIZER_JSON, ModelFiles
from tokenize_corpus.tokenizer.spm.library import SpmLibrary
from tokenize_corpus.tokenizer.spm.model import check_symbols, load_spm_model
from tokenize_corpus.util.errors import InputError, TokenizerError, UsageError

# These are the library's defaults. The number of threads is fixed, because it changes the result.
_DEFAULTS: dict[str, Any] = {
    "num_threads": 16,
    "byte_fallback": False,
    "normalization_rule_name": "nmt_nfkc",
    "split_digits": False,
    "max_sentence_length": 4192,
}
# The library's default leaves out the rarest characters, which only byte fallback makes up for.
_COVERAGE_WITH_BYTES = 0.9995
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
# In fewer records than this, NUL is a stray byte and no part of the text.
_NUL_SHARE = 0.01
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
        self._leave_to_library(NOT_COVERED)
        self.versions = {"sentencepiece": sentencepiece.__version__}
        check_symbols(recipe.special_tokens)
        self._layout = recipe.id_layout or "spm"
        if "<unk>" in recipe.special_tokens:
            raise UsageError("--special-token <unk>: every model has it already. Leave it out.")
        if layouts.PAD in recipe.special_tokens and self._layout == "xlmr":
            raise UsageError(
                f"--special-token {layouts.PAD}: the xlmr layout adds it. "
                "Leave out either that token or --id-layout xlmr."
            )
        coverage = _COVERAGE_WITH_BYTES if recipe.byte_fallback else 1.0
        self._options = _DEFAULTS | recipe.given(*_DEFAULTS)
        self._options["character_coverage"] = recipe.character_coverage or coverage
        is_covered = self._options["character_coverage"] == 1
        self.keeps_every_character = is_covered and not recipe.byte_fallback
        self._unsampled: list[str] = []
        self._symbols = recipe.special_tokens
        if recipe.keep_whitespace:
            if (rule := recipe.normalization_rule_name or "").startswith("nmt"):
                raise UsageError(
                    f"--normalization-rule-name {rule} turns line breaks and tabs into spaces. "
                    f"With --keep-whitespace, use {rule.removeprefix('nmt_')} or identity."
                )
            if self._layout == "xlmr" and recipe.algorithm == "unigram":
                raise self._no_layout()
            self._options |= _KEEPING_WHITESPACE | recipe.given("normalization_rule_name")
            self._symbols = tuple(dict.fromkeys([*self._symbols, *_WHITESPACE_SYMBOLS]))
        self.longest_sentence = int(self._options["max_sentence_length"])

    def check_starts(self, corpus: Corpus) -> None:
        for language, records in corpus.starts().items():
            self._refuse_indented(language, records)

    def read(self, corpus: Corpus) -> None:
        super().read(corpus)
        self._unsampled = [] if corpus.is_used_whole else sorted(corpus.characters)
        for language, records in corpus.trials.items():
            self._refuse_indented(language, records)
            self._refuse_nul(language, records)

    def settings(self) -> dict[str, Any]:
        return self.recipe.given() | self._options | {"id_layout": self._layout}

    def train(self, sample: Sample) -> bytes:
        model, has_bytes = io.BytesIO(), self.recipe.byte_fallback
        sentences = chain(sample.sentences(self.longest_sentence), self._unseen_characters(sample))
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(sentence.replace(_RESERVED, b" ") for sentence in sentences),
                model_writer=model,
                model_type=self.recipe.algorithm,
                vocab_size=self.recipe.vocab_size,
                user_defined_symbols=list(self._symbols),
                minloglevel=0,
                **self._options,
            )
        except (RuntimeError, ValueError, OSError) as error:
            if most := re.search(r"too high .* <= (\d+)", str(error)):
                raise self._too_large(int(most[1]), int(most[1])) from error
            if least := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                fix = "lower --character-coverage" if has_bytes else "pass --byte-fallback"
                raise self._too_small(int(least[1]), f", or {fix}") from error
            raise self._failed(error) from error
        return model.getvalue()

    def _unseen_characters(self, sample: Sample) -> Iterator[bytes]:
        """Yield the characters that the trainer may not meet, and that must be known.

        They occur only outside the sample, or only in control tokens, which the trainer skips.
        """
        if not self.keeps_every_character:
            return
        yield from map(str.encode, self._unsampled)
        controls = [token.encode() for token in layouts.SPM_HEAD if token not in self._symbols]
        counts = {token: sample.count(token) for token in controls}
        for byte in sorted(set(b"".join(controls))):
            skipped = sum(token.count(byte) * count for token, count in counts.items())
            if skipped and skipped == sample.count(bytes([byte])):
                yield bytes([byte])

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
            library = SpmLibrary(files, _raw_options("xlmr"))
            library.finish_loading()
            contents[DICTIONARY_NAME] = dictionary_file(dictionary_pieces(library, str(path)))
        for name, content in contents.items():
            (folder / name).write_bytes(content)

    def _refuse_indented(self, language: str, records: Sequence[bytes]) -> None:
        recipe, text = self.recipe, b"\n".join(records)
        share = len(_INDENTED.findall(text)) / (sum(map(bool, text.splitlines())) or 1)
        is_decided = recipe.was_passed("keep_whitespace") or recipe.no_keep_whitespace
        if share >= _INDENTED_SHARE and not is_decided:
            raise InputError(
                f"{share:.0%} of the lines of {language} are indented, as in source code, and "
                "SentencePiece would drop the indentation. Pass --keep-whitespace to keep it, or "
                "--no-keep-whitespace to drop it."
            )

    def _refuse_nul(self, language: str, records: Sequence[bytes]) -> None:
        recipe, share = self.recipe, sum(b"\0" in record for record in records) / len(records)
        if share > _NUL_SHARE and not (recipe.byte_fallback or recipe.character_coverage):
            raise InputError(
                f"{share:.0%} of the records of {language} hold NUL, which SentencePiece never "
                "learns. Pass --byte-fallback to keep it, or --character-coverage 1 to leave it "
                "unknown."
            )

    def _hf_files(self, files: ModelFiles) -> dict[str, bytes]:
        """Return the files for transformers, or none if they would give other tokens."""
        symbols = self.recipe.special_tokens
        options = _raw_options(self._layout, symbols)
        if self.recipe.keep_whitespace and not _joins_spaces_alike(files, options):
            if self._layout == "xlmr":
                raise self._no_layout()
            self.warnings.append(
                f"no tokenizer.json can equal this {self.recipe.algorithm} model, so none was "
                "written. --model OUTDIR runs its spm.model."
            )
            return {}
        contents = hf_files(HfLibrary(files, options), files)
        return contents | {TOKENIZER_JSON: with_kept_tokens(contents[TOKENIZER_JSON], symbols)}

    def _no_layout(self) -> UsageError:
        return UsageError(
            f"--id-layout xlmr needs a tokenizer.json, and none can equal this "
            f"{self.recipe.algorithm} model with --keep-whitespace. Leave out --id-layout."
        )


def _raw_options(layout: IdLayout, symbols: tuple[str, ...] = ()) -> TokenizerOptions:
    return TokenizerOptions(special_token=symbols, id_layout=layout).replace(is_raw=True)


def _joins_spaces_alike(files: ModelFiles, options: TokenizerOptions) -> bool:
    """Say whether both libraries join the spaces of a run in the same order."""
    with suppress(TokenizerError):
        converted, original = HfLibrary(files, options), SpmLibrary(files, options)
        return converted.encode(_SPACE_PROBES) == original.encode(_SPACE_PROBES)
    return False
