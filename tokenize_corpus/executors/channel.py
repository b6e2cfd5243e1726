"""Python objects over a socket.

`multiprocess` has connections of its own, but they pickle through dill and receive in small
steps, which costs the parent more than writing the output does.
"""

import pickle
import socket
import struct
from typing import Any

_LENGTH = struct.Struct("Q")
# Room for a whole result lets a worker hand it over without waiting for the parent.
_SOCKET_BUFFER = 4 << 20


class Channel:
    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # Whatever default timeout the calling program has set.
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
        self._socket = end

    @staticmethod
    def pair() -> tuple["Channel", "Channel"]:
        near, far = socket.socketpair()
        return Channel(near), Channel(far)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, message: object) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self._socket.sendall(_LENGTH.pack(len(data)))
        self._socket.sendall(data)

    def receive(self) -> Any:
        """Raises ConnectionError when the other end is gone."""
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return pickle.loads(self._read(length))

    def _read(self, length: int) -> bytes:
        parts = []
        while length:
            part = self._socket.recv(length, socket.MSG_WAITALL)
            if not part:
                raise ConnectionResetError
            parts.append(part)
            length -= len(part)
        return b"".join(parts)
