"""The command line of `export`, and what it prints."""

from typing import Any

from tokenize_corpus.cli.flags import command
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.cli.terminal import say, warn
from tokenize_corpus.commands.export import ExportOptions, export
from tokenize_corpus.options.tokenizer import DEFAULT_MODEL

_FORMS = """\
Forms:
  hf            the folder that AutoTokenizer loads, or its tokenizer.json alone
  spm           a .model with each special token as a user-defined symbol
  fairseq-dict  the dict.txt that --format fairseq writes beside its data
"""


@command(ExportOptions, "DEST", "quiet", examples=_FORMS)
def export_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Write a tokenizer to DEST in another form."""
    awaited = [] if paths[0] == "-" else [given.get("model", DEFAULT_MODEL)]
    with ProgressDisplay(flags, *awaited):
        result = export(paths[0], **given)
    if "quiet" not in flags:
        say(f"wrote {', '.join(map(str, result.files))}: {result.vocab_size:,} ids")
    warn(*result.warnings)
