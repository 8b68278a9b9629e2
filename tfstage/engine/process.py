"""The only module that starts processes.

An engine that is killed, or whose output pipe closes, loses state. So each child has a session of its own,
writes to files that outlive tfstage, and is told of a signal once and then waited for.
"""

import mmap
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

from tfstage.engine.scratch import require_room, run_locks, unnamed_file
from tfstage.errors import Interrupted, TfstageError

Parsed = TypeVar("Parsed")

_POLL_SECONDS = 0.01
_CAN_LINGER = hasattr(os, "waitid")  # macOS has it from Python 3.13.
_running: set["Child"] = set()
_lingering: set["Child"] = set()
_signals: list[int] = []  # a list, because a handler must not take a lock


def watch_signals() -> None:
    """From now on Ctrl-C, SIGTERM and SIGHUP ask the run to stop, instead of ending it."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respects nohup
            signal.signal(number, _on_signal)


def interrupted() -> bool:
    return bool(_signals)


def raise_if_interrupted() -> None:
    if _signals:
        raise Interrupted


def sleep(seconds: float) -> None:
    """Wait, unless a signal arrives."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0 and not _signals:
        time.sleep(min(left, 0.05))
    raise_if_interrupted()


def wait_for_all() -> None:
    """Wait for children whose result is no longer wanted, so that none is left holding a lock."""
    for child in [*_running, *_lingering]:
        child.release()


def hand_over(argv: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Become another program."""
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(argv[0], list(argv), dict(env))
    except OSError as error:
        raise _cannot_start(argv[0], error) from None


class Child:
    """A started program. `cleanup` marks one that must run even after a signal, and is not sent it.

    One that `lingers` keeps its process ID after it has ended, until it is released. A tunnel that a data
    source opens watches the plan's process ID, and so stays open for the apply.
    """

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        *,
        cleanup: bool = False,
        lingers: bool = False,
        umask: int = -1,
        stdin: bytes | None = None,
    ) -> None:
        if not cleanup:
            raise_if_interrupted()
        self._out, self._err = unnamed_file(), unnamed_file()
        given = subprocess.DEVNULL if stdin is None else unnamed_file(stdin)
        require_room()
        try:
            self._process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=given,
                stdout=self._out,
                stderr=self._err,
                start_new_session=True,
                umask=umask,
                pass_fds=tuple(run_locks),
            )
        except OSError as error:
            raise _cannot_start(argv[0], error) from None
        self._untold = [] if cleanup else [True]
        if lingers and _CAN_LINGER:
            _lingering.add(self)
        _running.add(self)
        if _signals:
            self.tell(_signals[0])

    def tell(self, number: int) -> None:
        """Pass a signal on, at most once: a second one makes the engine exit without saving."""
        with suppress(IndexError, ProcessLookupError):
            self._untold.pop()
            if self._process.returncode is None:
                os.kill(self._process.pid, signal.SIGINT if number == signal.SIGINT else signal.SIGTERM)

    def wait(self) -> int:
        code = self._exit_code(0) if self in _lingering else self._process.wait()
        assert code is not None
        _running.discard(self)
        return code

    def release(self) -> None:
        """Wait for the program to end, and give up its process ID."""
        _lingering.discard(self)
        self.wait()

    def _has_ended(self) -> bool:
        return (self._exit_code(os.WNOHANG) if self in _lingering else self._process.poll()) is not None

    def _exit_code(self, options: int) -> int | None:
        ended = os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOWAIT | options)
        if not ended:
            return None
        return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status

    def wait_or_stop(self, seconds: float) -> int | None:
        """Wait for the exit code, or kill a command that takes too long and return None.

        Never use this for an engine.
        """
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self.wait()
            return None
        return self.wait()

    def follow(self, on_stderr: Callable[[bytes], None] | None = None) -> Iterator[bytes]:
        """Each line of stdout as it is written, and an empty one at each pause, until the program ends."""
        out, err = _Tail(self._out), _Tail(self._err)
        while True:
            ended = self._has_ended()
            lines = out.lines(ended)
            yield from lines
            if on_stderr:
                for line in err.lines(ended):
                    on_stderr(line)
            if ended:
                self.wait()
                return
            if not lines:
                yield b""
                time.sleep(_POLL_SECONDS)

    def stdout(self) -> bytes:
        return self._read(self._out)

    def parse_stdout(self, parse: Callable[[Any], Parsed]) -> Parsed:
        """Parse a large stdout from a memory map.

        The result may refer into it, and only the parts that get used take memory.
        """
        self.wait()
        if not os.fstat(self._out.fileno()).st_size:
            return parse(b"")
        mapped = mmap.mmap(self._out.fileno(), 0, access=mmap.ACCESS_READ)
        parsed = parse(mapped)
        mapped.madvise(mmap.MADV_DONTNEED)
        return parsed

    def stderr(self) -> str:
        return self._read(self._err).decode(errors="replace")

    def _read(self, file: IO[bytes]) -> bytes:
        self.wait()
        return _read_from(file, 0)


class _Tail:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offset, self._partial = file, 0, b""

    def lines(self, ended: bool) -> list[bytes]:
        data = _read_from(self._file, self._offset)
        self._offset += len(data)
        lines = (self._partial + data).split(b"\n")
        self._partial = b"" if ended else lines.pop()
        return [line for line in lines if line]


def _read_from(file: IO[bytes], offset: int) -> bytes:
    """Read a file from an offset to its end, without moving the position that the child shares."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size - offset, offset)


def _on_signal(number: int, _frame: object) -> None:
    _signals.append(number)
    for child in list(_running):
        child.tell(_signals[0])
    with suppress(OSError):
        os.write(2, b"\nInterrupt received. Waiting for the engine to stop and save its state.\n")


def _cannot_start(program: str, error: OSError) -> TfstageError:
    return TfstageError(f"Cannot start {program}", f"{error.strerror}. Check its path and its permissions.")
