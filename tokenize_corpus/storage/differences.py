"""Whether a job would give the same output as an earlier one, and if not, why."""

from itertools import zip_longest
from typing import NamedTuple

from tokenize_corpus.storage.manifest import Manifest

_IDENTITY = ("bytes", "mtime_ns", "fingerprint")


class ChangedInput(NamedTuple):
    position: int
    reason: str


def difference(earlier: Manifest, job: Manifest) -> str | None:
    changed = changed_input(earlier, job)
    return changed_setting(earlier, job) or (changed.reason if changed else None)


def changed_setting(earlier: Manifest, job: Manifest) -> str | None:
    if earlier.get("tokenizer", {}).get("sha256") != job["tokenizer"]["sha256"]:
        return f"the tokenizer differs ({job['tokenizer']['model']} has changed, or is another)"
    for name, value in job["settings"].items():
        # A setting that an earlier release did not have was off.
        if (before := earlier.get("settings", {}).get(name)) != value and (before or value):
            return f"{name} was {before!r} and is now {value!r}"
    if earlier["tokenizer"].get("added_tokens") != job["tokenizer"]["added_tokens"]:
        return "the ids of the added tokens differ"
    return None


def changed_library(earlier: Manifest, job: Manifest) -> str | None:
    for name, version in job["libraries"].items():
        if (before := earlier["libraries"].get(name)) != version:
            return f"{name} was version {before} and is now {version}"
    return None


def changed_input(earlier: Manifest, job: Manifest) -> ChangedInput | None:
    """The first one."""
    known = {entry.get("path") for entry in earlier.get("inputs", [])}
    present = {entry["path"] for entry in job["inputs"]}
    for position, (before, now) in enumerate(zip_longest(earlier.get("inputs", []), job["inputs"])):
        if now and now["path"] is None:
            reason = "a stream cannot be compared with what was read then"
        elif now and (not before or now["path"] not in known):
            reason = f"the input {now['name']} is new"
        elif not now or before.get("path") not in present:
            reason = f"the input {before.get('name')} is no longer there"
        elif before["path"] != now["path"]:
            reason = "the inputs are in another order"
        elif any(before.get(key) != now[key] for key in _IDENTITY):
            reason = f"the input {now['name']} has changed"
        elif before.get("format") != now["format"]:
            reason = f"the input {now['name']} was read as {before.get('format')}"
        else:
            continue
        return ChangedInput(position, reason)
    return None
