"""The package's errors. Each message gives the cause, the place and the fix."""

import re
from importlib.util import find_spec

# A password may hold a slash or an @. But host:80/a@b and hf://datasets/a@main hold none.
SIGN_IN = re.compile(r"(?<=://)(?:[^/\s:@]*:(?!\d+/|/)[^\s]*?|[^/\s]*)@(?![^/\s]*@)")
_QUERY = re.compile(r"(https?://[^\s?]*)\?[^\s'\"]*")


def without_secrets(text: str) -> str:
    """Remove the password, and the query that may hold a signature, from each URL in `text`."""
    return _QUERY.sub(r"\1", SIGN_IN.sub("", text))


class TokenizeCorpusError(Exception):
    """The base of every error that this package raises. No message shows a URL's password."""

    def __init__(self, message: str = "") -> None:
        super().__init__(SIGN_IN.sub("", message))


class UsageError(TokenizeCorpusError):
    """The options are wrong, or ask for something that would destroy data."""


class InputError(TokenizeCorpusError):
    """An input cannot be read, or holds a record that cannot be tokenized."""


class TokenizerError(TokenizeCorpusError):
    """The tokenizer cannot be found, or cannot be loaded faithfully."""


class OutputError(TokenizeCorpusError):
    """The output cannot be written."""


class EngineError(TokenizeCorpusError):
    """A worker died, or the fast engine disagreed with the library."""


class VerificationError(TokenizeCorpusError):
    """An output is not what its manifest says."""


class TrainingError(TokenizeCorpusError):
    """A trainer could not make the tokenizer that was asked for."""


class DisagreementError(EngineError):
    """The fast engine was wrong about a record, so none of its work can be trusted."""


class PipeClosedError(OutputError):
    """Whoever read the output has gone away."""


class Advice(str):
    """A note on an exception that the command line shows too."""


class InvalidTextError(Exception):
    """Some record of a chunk is not UTF-8. Its reader can tell which, and what to do."""


class NoTextError(Exception):
    """A record has no text. The arguments are the problem and the fix."""


class RecordError(Exception):
    """A fault in record `index` of a chunk, or in its line `index` once that is known.

    A worker does not know how many lines came before its chunk, so the driver adds the place
    and raises `kind`.
    """

    def __init__(self, kind: type[TokenizeCorpusError], index: int, problem: str) -> None:
        super().__init__(kind, index, problem)
        self.kind = kind
        self.index = index
        self.problem = problem


def bad_input(problem: str, line: int = 0) -> RecordError:
    """Return an error that no --on-error passes over. `line` is counted from 0 in the chunk."""
    return RecordError(InputError, line, problem)


def unreadable(
    name: object, error: OSError | ValueError, kind: type[TokenizeCorpusError] = InputError
) -> TokenizeCorpusError:
    cause = error.strerror if isinstance(error, OSError) else error
    return kind(f"cannot read {name}: {cause}. Check its path and permissions.")


def require_extra(package: str, needed_by: str) -> None:
    """Refuse an option or an input whose optional package is not installed."""
    if find_spec(package) is None:
        raise UsageError(f"{needed_by} needs a package that is missing. Run: pip install {package}")
