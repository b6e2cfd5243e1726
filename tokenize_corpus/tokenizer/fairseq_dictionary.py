"""fairseq's dict.txt, which numbers a vocabulary as the xlmr layout does."""

from collections.abc import Iterator
from contextlib import contextmanager

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.layouts import MASK, XLMR_HEAD, LayoutError
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.errors import TokenizerError, UsageError

_EOS = "</s>"


def fairseq_options(options: TokenizerOptions) -> TokenizerOptions:
    conflicts = {
        "--id-layout spm": options.id_layout == "spm",
        "--bos": options.bos or options.bos_token,
        "--no-eos": options.no_eos,
        "--eos-token": options.eos_token not in (None, _EOS),
    }
    if option := next(filter(conflicts.get, conflicts), None):
        raise UsageError(
            f"fairseq numbers pieces in the xlmr layout, ends each line in {_EOS}, and adds <s> "
            f"itself. Leave out {option}."
        )
    return options.replace(id_layout="xlmr", eos_token=_EOS)


@contextmanager
def layout_needed_by_fairseq() -> Iterator[None]:
    """Reword a LayoutError, whose advice to choose another layout cannot help with fairseq."""
    try:
        yield
    except LayoutError as error:
        raise _unfit(error.model, error.obstacle) from error


def dictionary_pieces(library: Library, model: str) -> list[str]:
    """List the pieces by id, with fairseq's first four but without the <mask> that it appends."""
    vocabulary = library.vocabulary()
    if len(vocabulary) != library.id_count():
        raise _unfit(model, "its ids have gaps")
    pieces = [vocabulary[number] for number in range(len(vocabulary))]
    mask = library.token_id(MASK)
    if mask is None or mask < library.model_size - 1:  # The model was trained with it.
        return pieces
    if added := pieces[mask + 1 :]:
        raise UsageError(
            f"fairseq's dictionary has no place for {added[0]!r}, which is added after {MASK}. "
            "Leave it out, or use a model that has it as a user-defined symbol."
        )
    return pieces[:mask]


def dictionary_file(pieces: list[str]) -> bytes:
    listed = pieces[len(XLMR_HEAD) :]
    if any(end in "".join(listed) for end in "\r\n"):  # fairseq would end the line there.
        listed = [piece.replace("\r", "<U+000D>").replace("\n", "<U+000A>") for piece in listed]
    return " 1\n".join([*listed, ""]).encode()


def _unfit(model: object, obstacle: str) -> TokenizerError:
    return TokenizerError(
        f"{model} does not fit a fairseq dictionary: {obstacle}. Use a SentencePiece model with "
        "its default special tokens, or another format."
    )
