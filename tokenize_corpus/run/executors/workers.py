"""A worker is a `multiprocess` process, started by forking.

Forking loads the tokenizer once and shares its memory. A calling script needs no `__main__` guard.
"""

import gc
import os
import pickle
import resource
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, NoReturn

from tokenize_corpus.util.errors import EngineError, TokenizeCorpusError
from tokenize_corpus.util.heap import garbage_collection_paused
from tokenize_corpus.util.signals import stop_signals_held

MEMORY_ADVICE = "use fewer --workers, and look for very long lines"

_PR_SET_PDEATHSIG = 1
# Room for a whole result lets a worker hand it over without waiting for the driver.
_SOCKET_BUFFER = 4 << 20
_FILES_PER_WORKER, _OTHER_FILES = 3, 512


class Channel:
    """Carries Python objects between two processes, over a socket.

    The connections of `multiprocess` receive in small steps, which costs the driver more than
    writing the output does. Use `select` on a channel only if its two ends take turns, since a
    second message may otherwise wait unseen in the reader's buffer.
    """

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # Whatever default timeout the calling program has set.
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
        self._socket = end
        self._reader = end.makefile("rb")

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def send(self, message: object) -> None:
        # Given a stream, pickle passes large bytes on as they are, at both ends.
        pickle.dump(message, SimpleNamespace(write=self._socket.sendall), pickle.HIGHEST_PROTOCOL)

    def receive(self) -> Any:
        """Return the next message. Raise ConnectionError if the other end is gone."""
        try:
            return pickle.load(self._reader)
        except (EOFError, pickle.UnpicklingError):
            raise ConnectionResetError from None


class Worker:
    """A process that answers each task with the result of `work`, or with the error that arose.

    `work` also gets the channel, to send more before its answer. The new worker adds itself to
    `workers`, which comes from `supervised`.
    """

    def __init__(
        self,
        work: Callable[[Any, Channel], Any],
        workers: list["Worker"],
        memory_advice: str = MEMORY_ADVICE,
    ) -> None:
        import multiprocess  # The import takes 15 ms, which a run with no workers is spared.

        self._work, self._memory_advice = work, memory_advice
        _allow_open_files(_FILES_PER_WORKER * len(workers) + _OTHER_FILES)
        parent = multiprocess.current_process()
        # Held signals cannot reach a worker before it has set its own handlers.
        with stop_signals_held():
            # A daemon, such as a worker of `datasets.map`, may have no children, lest it leave
            # orphans. Ours end with their parent.
            was_daemon, parent.daemon = parent.daemon, False
            try:
                near, far = socket.socketpair()
                self.channel = Channel(near)
                self.process = multiprocess.get_context("fork").Process(
                    target=self._serve, args=(far, [*workers, self], os.getpid()), daemon=True
                )
                with far, garbage_collection_paused():
                    self.process.start()
            except OSError as error:
                raise EngineError(
                    f"cannot start worker {len(workers) + 1}: {error.strerror}. "
                    "Use fewer --workers."
                ) from error
            finally:
                parent.daemon = was_daemon
            workers.append(self)

    def send(self, message: object) -> None:
        try:
            self.channel.send(message)
        except ConnectionError:
            raise self._death() from None

    def receive(self) -> Any:
        try:
            return self.channel.receive()
        except ConnectionError:
            raise self._death() from None

    def _death(self) -> EngineError:
        self.process.join()
        status = self.process.exitcode or 1  # There is none if the caller ignores SIGCHLD.
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return EngineError(
            f"a worker (process {self.process.pid}) {how}. "
            f"If memory ran out, {self._memory_advice}; then run again."
        )

    def _serve(self, end: socket.socket, workers: list["Worker"], parent_id: int) -> NoReturn:
        try:
            # The caller's garbage is not ours to finalize. A Dask client's finalizer, for one,
            # would wait for a thread that did not survive the fork.
            gc.freeze()
            gc.enable()
            # Off Linux, a worker ends a little later, when it finds its channel closed.
            if sys.platform == "linux":
                import ctypes

                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            # A terminal signals the whole group; it is the parent that answers.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            for worker in workers:
                worker.channel.close()
            channel = Channel(end)
            while os.getppid() == parent_id:
                channel.send(self._answer(channel.receive(), channel))
        finally:
            os._exit(1)

    def _answer(self, task: object, channel: Channel) -> object:
        try:
            return self._work(task, channel)
        except TokenizeCorpusError as error:
            return error
        except MemoryError:
            return EngineError(f"a worker ran out of memory: {self._memory_advice}.")
        except BaseException as error:
            failure = EngineError(f"a worker failed: {error!r}. Run with --debug to see where.")
            failure.add_note(traceback.format_exc())
            return failure


@contextmanager
def supervised() -> Iterator[list[Worker]]:
    """Give a list for new workers, all of which are ended with the block."""
    workers: list[Worker] = []
    try:
        yield workers
    finally:
        end_all(workers)


def end_all(workers: list[Worker]) -> None:
    with stop_signals_held():
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.process.join()
            worker.channel.close()


def _allow_open_files(count: int) -> None:
    """The usual limit of 1,024 would stop a machine with some hundred cores."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
