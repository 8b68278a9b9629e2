"""tfstage on a pseudo-terminal."""

import os
import select
import subprocess
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tests.lab.observe import PATIENCE_SECONDS, wait_until
from tests.lab.project import Project
from tests.lab.reasons import assert_exit


class Terminal:
    def __init__(self, process: subprocess.Popen[bytes], master: int) -> None:
        self.process, self._master, self._seen = process, master, b""

    @property
    def screen(self) -> str:
        """Everything written so far."""
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error
            while select.select([self._master], [], [], 0)[0] and (more := os.read(self._master, 65536)):
                self._seen += more
        return self._seen.decode(errors="replace")

    @property
    def echoes(self) -> bool:
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    def wait_for(self, text: str, start: int = 0) -> None:
        wait_until(lambda: text in self.screen[start:] or self.process.poll() is not None)
        assert text in self.screen[start:]

    def type(self, text: str) -> None:
        os.write(self._master, text.encode())

    def finish(self, fails: str | None = None) -> None:
        """Wait for exit 0 or, with `fails`, for exit 1 and those words."""
        wait_until(lambda: self.screen and self.process.poll() is not None)
        assert_exit("tfstage", self.process.returncode, self.screen, fails=fails)


@contextmanager
def on_terminal(project: Project, *args: str) -> Iterator[Terminal]:
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, (40, 120))
    process = subprocess.Popen(
        ["setsid", "--ctty", project.tools.tfstage, *args], cwd=project.dir,
        env=project.env | {"TERM": "xterm"}, stdin=slave, stdout=slave, stderr=slave,
    )  # fmt: skip
    os.close(slave)
    terminal = Terminal(process, master)
    try:
        yield terminal
    finally:
        print(terminal.screen)
        process.terminate()
        os.close(master)
        process.wait(PATIENCE_SECONDS)
