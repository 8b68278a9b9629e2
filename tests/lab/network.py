"""A network with nothing but its own loopback, since a provider that is not configured dials localhost:80."""

import ctypes
import fcntl
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_NEW_NETWORK, _SET_INTERFACE_FLAGS, _UP = 0x40000000, 0x8914, 0x1
_CURRENT = Path("/proc/thread-self/ns/net")
_machines: list[IO[bytes]] = []  # the machine's own network, once this thread has left it


def enter_private_network() -> None:
    """For this thread and all that it starts from now on, where the system allows it."""
    machine = _CURRENT.open("rb")
    if ctypes.CDLL(None).unshare(_NEW_NETWORK):
        return machine.close()
    _machines.append(machine)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    return None


@contextmanager
def package_access() -> Iterator[None]:
    """Back in the machine's network, to install something."""
    if not _machines:
        yield
        return
    with _CURRENT.open("rb") as private:
        assert ctypes.CDLL(None).setns(_machines[0].fileno(), _NEW_NETWORK) == 0
        try:
            yield
        finally:
            assert ctypes.CDLL(None).setns(private.fileno(), _NEW_NETWORK) == 0
