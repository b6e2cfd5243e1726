"""What any command says of the faults that it met in its inputs."""

from typing import Any

from tokenize_corpus.job.pipeline.tally import Tally
from tokenize_corpus.sources.readers.fields import FIX_THE_FIELD

_WARNINGS_SHOWN = 5


def first_bad_records(tally: Tally) -> list[dict[str, Any]]:
    return [
        {"input": index, "name": tally.sources[index].name, "line": line, "problem": problem}
        for index, own in enumerate(tally.inputs)
        for line, problem in own.first_bad
    ]


def bad_record_places(tally: Tally) -> tuple[str, ...]:
    return tuple(
        f"{source.name}, {source.format.record_noun} {line}: {problem}"
        for source, own in zip(tally.sources, tally.inputs, strict=True)
        for line, problem in own.first_bad
    )


def nothing_had_text(tally: Tally) -> str | None:
    """Carrying on past bad records must not make a success of the wrong field or format."""
    in_use = [i for i, own in enumerate(tally.inputs) if own.counts.records_read or own.bad_records]
    if not in_use or not all(tally.inputs[index].has_no_text for index in in_use):
        return None
    source, (line, problem) = tally.sources[in_use[0]], tally.inputs[in_use[0]].first_bad[0]
    return (
        f"no record has any text. {source.name}, {source.format.record_noun} {line}: {problem}. "
        f"{FIX_THE_FIELD} and --input-format."
    )


def input_warnings(tally: Tally) -> list[str]:
    warnings = [
        f"{source.name}: {own.warning or 'none of its records has any text.'}"
        for source, own in zip(tally.sources, tally.inputs, strict=True)
        if own.warning or own.has_no_text
    ]
    if more := warnings[_WARNINGS_SHOWN:]:
        warnings[_WARNINGS_SHOWN:] = [f"there are warnings for {len(more):,} more inputs."]
    return warnings
