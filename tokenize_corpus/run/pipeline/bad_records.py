"""What any command says of the faults that it met in its inputs."""

from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.storage.manifest import BadRecord

_WARNINGS_SHOWN = 5


def first_bad_records(tally: Tally) -> list[BadRecord]:
    return [
        BadRecord(index, tally.sources[index].name, line, problem)
        for index, read in enumerate(tally.inputs)
        for line, problem in read.first_bad
    ]


def bad_record_places(tally: Tally) -> tuple[str, ...]:
    return tuple(
        f"{source.name}, {source.format.record_noun} {line}: {problem}"
        for source, read in zip(tally.sources, tally.inputs, strict=True)
        for line, problem in read.first_bad
    )


def nothing_had_text(tally: Tally) -> str | None:
    """Return an error's message if every record was bad, which tells of a wrong field or format."""
    in_use = [
        i for i, read in enumerate(tally.inputs) if read.counts.records_read or read.bad_records
    ]
    if not in_use or not all(tally.inputs[index].has_no_text for index in in_use):
        return None
    source, (line, problem) = tally.sources[in_use[0]], tally.inputs[in_use[0]].first_bad[0]
    return (
        f"no record has any text. {source.name}, {source.format.record_noun} {line}: {problem}. "
        "Check --input-format, and --text-field or --template."
    )


def input_warnings(tally: Tally) -> list[str]:
    warnings = [
        f"{source.name}: {read.warning or 'none of its records has any text.'}"
        for source, read in zip(tally.sources, tally.inputs, strict=True)
        if read.warning or read.has_no_text
    ]
    if more := warnings[_WARNINGS_SHOWN:]:
        warnings[_WARNINGS_SHOWN:] = [f"there are warnings for {len(more):,} more inputs."]
    return warnings
