"""A forked worker process.

Forking loads the tokenizer once and shares its memory. A calling script needs no `__main__` guard,
and may itself be a daemonic worker of `multiprocessing`.
"""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NoReturn

from tokenize_corpus.run.executors.channel import Channel
from tokenize_corpus.util.errors import EngineError, TokenizeCorpusError
from tokenize_corpus.util.signals import stop_signals_held

MEMORY_ADVICE = "use fewer --workers, and look for very long lines"

_PR_SET_PDEATHSIG = 1


class Worker:
    """It answers each task with the result of `work`, or with the package's error that arose.

    `work` also gets the channel, to send more before its answer. The new worker adds itself to
    `workers`, whose owner must call `end_all` on them.
    """

    def __init__(
        self,
        work: Callable[[Any, Channel], Any],
        workers: list["Worker"],
        memory_advice: str = MEMORY_ADVICE,
    ) -> None:
        self._work = work
        self._memory_advice = memory_advice
        self._status: int | None = None
        parent_id = os.getpid()
        # Held signals cannot reach a worker before it has set its own handlers.
        with stop_signals_held():
            try:
                self.channel, far = Channel.pair()
                self.pid = os.fork()
            except OSError as error:
                raise EngineError(
                    f"cannot start worker {len(workers) + 1}: {error.strerror}. "
                    "Use fewer --workers."
                ) from error
            workers.append(self)
            if not self.pid:
                self._serve(far, workers, parent_id)
            far.close()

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

    def has_ended(self, flags: int = os.WNOHANG) -> bool:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, flags)
                self._status = os.waitstatus_to_exitcode(status) if pid else None
            except ChildProcessError:  # The calling program ignores SIGCHLD.
                self._status = 1
        return self._status is not None

    def _death(self) -> EngineError:
        self.has_ended(flags=0)
        status = self._status or 0
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return EngineError(
            f"a worker (process {self.pid}) {how}. "
            f"If memory ran out, {self._memory_advice}; then run again."
        )

    def _serve(self, channel: Channel, workers: list["Worker"], parent_id: int) -> NoReturn:
        try:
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


def end_all(workers: Iterable[Worker]) -> None:
    with stop_signals_held():
        for worker in workers:
            if not worker.has_ended():
                with suppress(ProcessLookupError):
                    os.kill(worker.pid, signal.SIGKILL)
        for worker in workers:
            worker.has_ended(flags=0)
            worker.channel.close()
