"""The command line of `verify`, and what it prints."""

from typing import Any

from tokenize_corpus.cli.flags import command
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.cli.terminal import say
from tokenize_corpus.commands.verify.command import VerifyOptions, verify
from tokenize_corpus.util.errors import without_secrets


@command(VerifyOptions, "OUTPUT", "quiet")
def verify_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Check the files, checksums and counts of OUTPUT against its manifest.

    OUTPUT may be the folder of a whole mix. The exit status is 1 if anything differs.
    """
    with ProgressDisplay(flags) as display:
        result = verify(output := paths[0], progress=display.show, **given)
    if "quiet" not in flags:
        verdict = "matches its manifest" + (f" and {result.compared_with}" if result.deep else "")
        files = "1 file" if len(result.files) == 1 else f"{len(result.files):,} files"
        name = without_secrets(output)
        say(f"{name} {verdict}: {files}, {result.records:,} records, {result.tokens:,} tokens")
