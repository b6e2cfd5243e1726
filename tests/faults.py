"""A store that goes wrong at its nth operation, to try every place at which a job can be cut."""

import itertools
from contextlib import contextmanager
from functools import partialmethod
from threading import Thread

import pytest

from tokenize_corpus import OutputError
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.stores import DiskStore, ObjectStore, Store
from tokenize_corpus.util.background import Background

_ON_ANY_STORE = ["names", "sizes", "stamp", "open", "create", "append", "move", "remove"]
_OPERATIONS = {
    DiskStore: [*_ON_ANY_STORE, "reopen", "remove_folder", "make_folder", "sync_folder"],
    ObjectStore: [*_ON_ANY_STORE, "read"],
    OutputFile: ["write", "start_sync", "finish"],
}


class Stopped(BaseException):
    pass


@contextmanager
def fault_at(step, fault):
    """Give a list, which holds the name of the operation once the fault has struck.

    An operation that "fails" has no effect. One that "loses its reply" has its effect, and then
    fails. If the job "stops", it is as if killed: not even its clean-up reaches the store.
    """
    steps, struck = itertools.count(), []

    def operate(self, real, *arguments, **options):
        if struck and fault == "stops":
            raise Stopped
        if next(steps) != step:
            return real(self, *arguments, **options)
        struck.append(real.__qualname__)
        if fault == "loses its reply":
            real(self, *arguments, **options)
        raise Stopped if fault == "stops" else OutputError("the store failed.")

    with pytest.MonkeyPatch.context() as patch:
        # Without threads, the nth operation is the same one in every run.
        patch.setattr(ObjectStore, "each", Store.each)
        patch.setattr(Background, "start", lambda self: Thread.start(self) or self.join())
        for kind, names in _OPERATIONS.items():
            for name in names:
                patch.setattr(kind, name, partialmethod(operate, getattr(kind, name)))
        yield struck


def run_until_fault(commands, step, fault):
    """Return the operation that was struck, if any, and the commands that have yet to succeed."""
    left = list(commands)
    with fault_at(step, fault) as struck:
        try:
            while left:
                left[0]()
                left.pop(0)
        except (Stopped, OutputError):
            assert struck
    return next(iter(struck), None), left
