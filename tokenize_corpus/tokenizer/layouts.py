"""The two numberings of a SentencePiece vocabulary.

spm    <unk> <s> </s> a b ...
xlmr   <s> <pad> </s> <unk> a b ... <mask>
"""

from collections.abc import Sequence

from tokenize_corpus.options.tokenizer import IdLayout
from tokenize_corpus.util.errors import TokenizerError

PAD = "<pad>"
MASK = "<mask>"
SPM_HEAD = ("<unk>", "<s>", "</s>")
XLMR_HEAD = ("<s>", PAD, "</s>", "<unk>")


class LayoutError(TokenizerError):
    def __init__(self, model: object, layout: IdLayout, obstacle: str, fix: str) -> None:
        super().__init__(f"{model} cannot be numbered in the {layout} layout: {obstacle}. {fix}.")
        self.model = model
        self.obstacle = obstacle


def layout_by_head(pieces: Sequence[str | None]) -> IdLayout | None:
    if tuple(pieces[: len(XLMR_HEAD)]) == XLMR_HEAD:
        return "xlmr"
    return "spm" if tuple(pieces[: len(SPM_HEAD)]) == SPM_HEAD else None


def xlmr_obstacle(spm_pieces: Sequence[str]) -> str | None:
    if layout_by_head(spm_pieces) != "spm":
        return f"its first pieces are {' '.join(spm_pieces[:3])}, not {' '.join(SPM_HEAD)}"
    return f"it has a {PAD} of its own" if PAD in spm_pieces else None


def to_xlmr(spm_pieces: Sequence[str], model: object) -> list[str]:
    if obstacle := xlmr_obstacle(spm_pieces):
        raise LayoutError(model, "xlmr", obstacle, "Pass --id-layout spm")
    # A model that was trained with <mask> keeps it in its place, like any other symbol.
    return [*XLMR_HEAD, *spm_pieces[len(SPM_HEAD) :], *([] if MASK in spm_pieces else [MASK])]


def to_spm(xlmr_pieces: Sequence[str]) -> list[str]:
    end = -1 if xlmr_pieces[-1] == MASK else None
    return [*SPM_HEAD, *xlmr_pieces[len(XLMR_HEAD) : end]]


def xlmr_ids(spm_size: int) -> list[int]:
    """Return the id in the xlmr layout for each of SentencePiece's ids."""
    return [*map(XLMR_HEAD.index, SPM_HEAD), *range(len(XLMR_HEAD), spm_size + 1)]
