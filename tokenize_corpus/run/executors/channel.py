"""Carries Python objects between two processes, over a socket.

The connections of `multiprocessing` receive in small steps, which costs the parent more than
writing the output does.
"""

import pickle
import socket
from types import SimpleNamespace
from typing import Any

# Room for a whole result lets a worker hand it over without waiting for the parent.
_SOCKET_BUFFER = 4 << 20


class Channel:
    """The two ends take turns, so nothing of a later message can wait in the reader's buffer."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # Whatever default timeout the calling program has set.
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
        self._socket = end
        self._reader = end.makefile("rb")

    @staticmethod
    def pair() -> tuple["Channel", "Channel"]:
        near, far = socket.socketpair()
        return Channel(near), Channel(far)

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
