"""What happens to a record after it is tokenized: BOS, EOS, or being skipped."""

from dataclasses import dataclass

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer.library import Boundary, Library, Token
from tokenize_corpus.util.errors import UsageError


@dataclass(frozen=True)
class Framing:
    bos: Token | None = None
    eos: Token | None = None
    skip_empty: bool = False


def resolve_framing(library: Library, options: TokenizerOptions) -> Framing:
    is_decided = options.bos or options.bos_token or options.eos_token or options.no_eos
    by_default = options.needs_separator and not is_decided
    if by_default and library.boundary_token("eos") is None:
        raise UsageError(
            "this output needs a token between its records, and the tokenizer does not say which "
            "is its EOS. Name one with --eos-token, or pass --no-eos to let the records run "
            "together."
        )
    return Framing(
        _boundary(library, "bos", options.bos, options.bos_token),
        _boundary(library, "eos", options.eos or by_default, options.eos_token),
        options.skip_empty,
    )


def _boundary(
    library: Library, boundary: Boundary, wanted: bool, named: str | None
) -> Token | None:
    if not wanted and named is None:
        return None
    piece = named or library.boundary_token(boundary)
    if piece is None:
        raise UsageError(
            f"--{boundary}: this tokenizer does not say which token is its {boundary.upper()}. "
            f"Name one with --{boundary}-token."
        )
    token_id = library.token_id(piece)
    if token_id is None:
        raise UsageError(
            f"the {boundary.upper()} token {piece!r} is not in the vocabulary. "
            f"Name another with --{boundary}-token, or add it with --special-token."
        )
    return Token(library.piece_of(piece), token_id)
