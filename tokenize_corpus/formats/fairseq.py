"""fairseq's format: Megatron's without the documents, and with a dictionary of the pieces."""

import re
import shlex
from dataclasses import dataclass
from typing import Self

from tokenize_corpus.formats.base import Index, TrainerFiles
from tokenize_corpus.formats.binary import BinaryFormat
from tokenize_corpus.formats.megatron import MegatronFormat, TrainerIndex
from tokenize_corpus.options.output import DICTIONARY_NAME
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.tokenizer.fairseq_dictionary import dictionary_file, dictionary_pieces
from tokenize_corpus.tokenizer.library import Library

_INDEX = TrainerIndex(has_documents=False)
# The translation task reads names such as train.de-en.de.
_TRANSLATION = re.compile(r"([^.]+)\.([^.-]+)-([^.-]+)\.(\2|\3)")


@dataclass(frozen=True, kw_only=True)
class FairseqFormat(BinaryFormat):
    name: str = "fairseq"
    index: Index = _INDEX

    narrow_up_to = MegatronFormat.narrow_up_to
    is_streamable = False
    has_dictionary = needs_vocabulary = True

    def for_tokenizer(self, forced: str | None, library: Library, model: str) -> Self:
        return self.typed(forced, library.id_count(), len(dictionary_pieces(library, model)))

    def shared_files(self, record: JobRecord, library: Library | None) -> dict[str, bytes]:
        assert library
        pieces = dictionary_pieces(library, record.tokenizer.model)
        return {record.settings.dictionary_name: dictionary_file(pieces)}

    def shard_names(self, stem: str, count: int) -> list[str]:
        """fairseq looks for the shards of `train` as train.bin, train1.bin and on."""
        return [f"{stem}{number or ''}.bin" for number in range(count)]

    def is_shard_like(self, name: str, stem: str) -> bool:
        return bool(re.fullmatch(rf"{re.escape(stem)}[0-9]*\.bin", name))

    def trainer_line(self, files: TrainerFiles) -> str | None:
        first, is_training = files.paths[0], files.role == "train"
        if is_training and len(files.paths) > 1 and not files.manifest.is_sharded:
            return None  # fairseq trains on one subset.
        task, dictionary, pair = ["language_modeling"], DICTIONARY_NAME, ""
        if match := _TRANSLATION.fullmatch(first.stem):
            task = ["translation", "--source-lang", match[2], "--target-lang", match[3]]
            dictionary, pair = f"dict.{match[4]}.txt", first.stem.removeprefix(match[1])
        if not (first.parent / dictionary).exists():
            return f"# fairseq reads {first.name} with --dictionary-name {dictionary}"
        # fairseq joins the shards of a training subset, but not those of another.
        subsets = [path.with_name(path.stem.removesuffix(pair)) for path in files.paths]
        if files.is_split and not is_training:
            return shlex.join(["--valid-subset", ",".join(map(str, subsets))])
        line = ["fairseq-train", str(first.parent), "--task", *task]
        if not is_training:
            return shlex.join([*line, "--valid-subset", ",".join(path.name for path in subsets)])
        has_validation = files.is_split or first.with_name(f"valid{pair}.idx").exists()
        options = [] if has_validation else ["--disable-validation"]
        return shlex.join([*line, "--train-subset", subsets[0].name, *options])
