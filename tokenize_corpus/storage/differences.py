"""Says why a job would not give the same output as an earlier one, or None if it would."""

from itertools import zip_longest
from typing import NamedTuple

from tokenize_corpus.storage.manifest import InputEntry, JobRecord

# The settings whose values would tell a user nothing.
_IN_WORDS = {
    "chat_templates": "the chat template differs",
    "rules": "another release made it, under other defaults",
}


class ChangedInput(NamedTuple):
    position: int
    reason: str


def difference(earlier: JobRecord, job: JobRecord) -> str | None:
    changed = first_changed_input(earlier, job)
    return changed_setting(earlier, job) or (changed.reason if changed else None)


def changed_setting(earlier: JobRecord, job: JobRecord, *, ignoring: str = "") -> str | None:
    if earlier.tokenizer.sha256 != job.tokenizer.sha256:
        return f"the tokenizer differs ({job.tokenizer.model} has changed, or is another)"
    if bool(earlier.mix) != bool(job.mix):
        return f"it was {'a mix' if earlier.mix else 'no mix'}"
    before, now = _all_settings(earlier), _all_settings(job)
    for name in now | before:
        if name != ignoring and before.get(name) != now.get(name):
            values = f"{name} was {_shown(before.get(name))} and is now {_shown(now.get(name))}"
            return _IN_WORDS.get(name, values)
    if earlier.tokenizer.added_tokens != job.tokenizer.added_tokens:
        return "the ids of the added tokens differ"
    if earlier.mix and job.mix and not first_changed_input(earlier, job):
        return (
            None
            if earlier.mix.sources == job.mix.sources
            else "a source's label, BOS or EOS differs"
        )
    return None


def changed_library(earlier: JobRecord, job: JobRecord) -> str | None:
    for name, version in job.libraries.items():
        if (before := earlier.libraries.get(name)) != version:
            return f"{name} was version {before} and is now {version}"
    return None


def first_changed_input(earlier: JobRecord, job: JobRecord) -> ChangedInput | None:
    known, present = ({entry.path for entry in record.inputs} for record in (earlier, job))
    for position, (before, now) in enumerate(zip_longest(earlier.inputs, job.inputs)):
        if now and now.path is None:
            reason = "a stream cannot be compared with what was read then"
        elif now and (not before or now.path not in known):
            reason = f"the input {now.name} is new"
        elif not now or before.path not in present:
            reason = f"the input {before.name} is no longer there"
        elif before.path != now.path:
            reason = "the inputs are in another order"
        elif before.format != now.format:
            reason = f"the input {now.name} was read as {before.format}"
        elif identity(before) != identity(now):
            reason = f"the input {now.name} has changed"
        else:
            continue
        return ChangedInput(position, reason)
    return None


def identity(entry: InputEntry) -> tuple[object, ...]:
    """Return what two inputs have in common if they count as the same."""
    return entry.path, entry.format, entry.bytes, entry.mtime_ns, entry.fingerprint


def _all_settings(record: JobRecord) -> dict[str, object]:
    return (record.mix.settings.recorded() if record.mix else {}) | record.settings.recorded()


def _shown(value: object) -> str:
    return repr(list(value) if isinstance(value, tuple) else value)
