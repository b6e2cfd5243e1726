"""Control tokens in a record are text. Here are the two cases in which they may be meant."""

import shlex
from collections import Counter
from collections.abc import Sequence

from tokenize_corpus.inputs.first_look import first_records
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.options.rules import FIRST_RULES
from tokenize_corpus.options.tokenizer import CorpusOptions
from tokenize_corpus.tokenizer.library import Library, occurring
from tokenize_corpus.util.errors import UsageError

# Fewer records than this are too few to judge by.
_LEAST_RECORDS = 20
_UNKNOWN_SHARE = 0.01


def with_template_tokens(reading: ReadOptions, library: Library) -> ReadOptions:
    """Make the control tokens in a template's own text match, and not those in its fields."""
    if reading.template is None or reading.is_raw or reading.rules == FIRST_RULES:
        return reading
    return reading.replace(template=library.with_controls(reading.template))


def refuse_meant_tokens(plan: Plan, libraries: Sequence[Library], options: CorpusOptions) -> None:
    """Refuse inputs whose control tokens look meant, unless the user has said what they are."""
    tokens = {token for library in libraries for token in library.hidden_names}
    if options.is_raw or options.literal_specials or options.chat or not tokens:
        return
    unknowns = tokens.intersection(library.unknown_token for library in libraries)
    records = holding = with_unknown = 0
    # How often each token stands in a record, and as a whole line; and the first input that has it.
    found, whole_lines, places = Counter[str](), Counter[str](), dict[str, str]()
    for source, texts, is_by_line in first_records(plan):
        joined = "\n".join(texts)
        present = occurring(tokens, joined)
        places = dict.fromkeys(present, source.name) | places
        for text in filter(str.strip, texts):
            held = [token for token in present if token in text]
            found.update(held)
            records, holding = records + 1, holding + bool(held)
            with_unknown += any(token in unknowns and token in text.split() for token in held)
        if is_by_line and present:
            whole_lines.update(filter(tokens.__contains__, map(str.strip, joined.split("\n"))))
    if whole_lines and whole_lines[token := max(whole_lines, key=whole_lines.__getitem__)] > 1:
        sign = f"{token} recurs as a whole line"
    elif records >= _LEAST_RECORDS and holding > records / 2:
        token = max(found, key=found.__getitem__)
        sign = f"{holding:,} of the first {records:,} records hold a control token such as {token}"
    elif records >= _LEAST_RECORDS and with_unknown > max(records * _UNKNOWN_SHARE, 1):
        token = max(unknowns, key=found.__getitem__)
        sign = f"{with_unknown:,} of the first {records:,} records hold the unknown token {token}"
    else:
        return
    raise UsageError(
        f"{places[token]}: {sign}, which would be read as ordinary text. Pass --match-specials to "
        "give control tokens their ids, --literal-specials to keep them as text, or "
        f"--separator {shlex.quote(token)} if such a line lies between the documents."
    )
