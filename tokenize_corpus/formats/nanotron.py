"""nanotron's format, as datatrove writes it: the ids, the documents' ends, and three lines."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import xxhash

from tokenize_corpus.formats.base import CommitFiles, Index, TrainerFiles, role_of
from tokenize_corpus.formats.binary import UNSIGNED, BinaryFormat, RowEnds
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.rows import ID_WIDTHS
from tokenize_corpus.storage.manifest import JobRecord, Manifest
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.loading import find_model, hf_folder
from tokenize_corpus.tokenizer.model_files import CONFIGS
from tokenize_corpus.util.display import visible
from tokenize_corpus.util.errors import UsageError

_PREFIXES = ("", "k", "M", "G", "T", "P")


class _DocumentEnds(RowEnds):
    is_required = True

    def name_beside(self, data_name: str, *, in_folder: bool) -> str:
        return f"{data_name}.index"


@dataclass(frozen=True, kw_only=True)
class NanotronFormat(BinaryFormat):
    name: str = "nanotron"
    shard_suffix: str = ".ds"
    dtypes: tuple[str, ...] = UNSIGNED
    index: Index = field(default_factory=_DocumentEnds)

    is_streamable = False

    def side_names(self, data_name: str, *, in_folder: bool) -> dict[str, str]:
        names = super().side_names(data_name, in_folder=in_folder)
        return names | {"metadata": f"{data_name}.metadata"}

    def shared_files(self, record: JobRecord, library: Library | None) -> dict[str, bytes]:
        """nanotron loads the tokenizer with AutoTokenizer. Write a folder if `--model` is none."""
        settings, path = record.settings, record.tokenizer.path
        options = TokenizerOptions.of(settings, model=path or record.tokenizer.model)
        files = find_model(options)
        is_folder = Path(path).is_dir() if path else "@" not in options.model
        is_whole = files.tokenizer_json and any(map(files.config, CONFIGS))
        if is_folder and is_whole and settings.backend == "hf" and not settings.special_tokens:
            return {}
        contents, _ = hf_folder(files, options)
        digest = xxhash.xxh3_64_hexdigest(b"".join(contents.values()))[:8]
        return {f"tokenizer-{digest}/{name}": content for name, content in contents.items()}

    def check_folder(self, store: Store, data_names: Sequence[str]) -> None:
        """nanotron takes a folder, and trains on every file in it or below it."""
        folder = Path(store.place_of(""))
        ours = {folder / name for name in data_names or self.shard_names("", 1)}
        files = ours | {folder / name for name in store.names() if name.endswith(".ds")}
        if store.is_disk:
            files |= {*folder.glob("*/*.ds"), *folder.parent.glob("*.ds")}
        trained = {path.parent: path for path in sorted(files) if role_of(path.name) == "train"}
        our_folders = {path.parent for path in ours}
        for path in sorted(files):
            for above in filter(trained.__contains__, path.parents):
                name, other = path.relative_to(above), trained[above]
                if role_of(str(name)) != "train" and (path in ours or above in our_folders):
                    raise UsageError(
                        f"{name} would lie beside {other.name}, and nanotron trains on every .ds "
                        "file below a folder. Give each split a folder of its own, side by side."
                    )

    def at_commit(self, manifest: Manifest, store: Store) -> CommitFiles:
        model = manifest.tokenizer.path or manifest.tokenizer.model
        if manifest.tokenizer_files:
            model = str(store.place_of(str(PurePath(manifest.tokenizer_files[0].name).parent)))
        # Readers split the file at line breaks, and its first line at the bar.
        first = visible(model).replace("|", r"\x7c") + f"|{ID_WIDTHS[self.dtype]}"
        counts = (shard.tokens for shard in manifest.files)
        return CommitFiles([f"{first}\n{n}\n{_for_people(n)}".encode() for n in counts])

    def trainer_line(self, files: TrainerFiles) -> str:
        folders = sorted({path.parent for path in files.paths})
        named = list(map(str, folders)) if folders[1:] else str(folders[0])
        return f"dataset_folder: {json.dumps(named, ensure_ascii=False)}"


def _for_people(tokens: int) -> str:
    """Give three digits and a metric prefix, with T for tokens: 1,234,567 is `1.23 MT`."""
    digits, _, exponent = f"{tokens:.2e}".partition("e")
    power, shift = divmod(int(exponent), 3)
    return f"{float(digits) * 10**shift:.{2 - shift}f} {_PREFIXES[power]}T"
