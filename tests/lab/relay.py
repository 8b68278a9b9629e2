"""A TCP relay between two ports on loopback."""

import select
import socket
import threading
from contextlib import suppress


class Relay:
    """A port that refuses connections, except between `open` and `shut`."""

    def __init__(self) -> None:
        # A socket that is bound but not listening keeps the port from everyone else.
        self._reservation = _bound(0)
        self.port = self._reservation.getsockname()[1]
        self._listener: socket.socket | None = None

    def open(self, target: int) -> None:
        self._listener = _bound(self.port)
        self._listener.listen(128)
        threading.Thread(target=self._accept, args=(self._listener, target), daemon=True).start()

    def shut(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            listener.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.shut()
        self._reservation.close()

    def _accept(self, listener: socket.socket, target: int) -> None:
        with listener, suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=self._pump, args=(listener, client, target), daemon=True).start()

    def _pump(self, listener: socket.socket, client: socket.socket, target: int) -> None:
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select([client, server], [], [])[0]:
                    data = source.recv(65536)
                    if not data or self._listener is not listener:
                        return
                    (server if source is client else client).sendall(data)


def _bound(port: int) -> socket.socket:
    end = socket.socket()
    end.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    end.bind(("127.0.0.1", port))
    return end
