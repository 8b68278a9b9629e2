"""Questions at the terminal. The engine runs in the background, so it cannot ask them itself."""

import os
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tfstage.engine.process import raise_if_interrupted
from tfstage.errors import Cancelled, Refused
from tfstage.report.view import write
from tfstage.run.session import Session


def ask(session: Session, title: str, detail: str, *, secret: bool = False) -> str | None:
    """Ask a question, and return one line of input, or None at the end of the input."""
    with session.view.lock, _hidden(secret):
        session.terminal.question(title, detail)
        answer = _read_line()
    write(1, "\n" if secret or not os.isatty(0) else "")
    return answer


def confirm(session: Session, question: str, detail: str) -> None:
    command = session.options.command
    if not session.options.input:
        raise Refused(
            "Cannot ask for approval, because input is disabled", "Add -auto-approve, or apply a saved plan."
        )
    answer = ask(session, question, f"  {detail}\n  Only 'yes' will be accepted to approve.")
    if answer is None:
        raise Refused(
            "Cannot ask for approval: the input has ended (EOF)", "Add -auto-approve, or apply a saved plan."
        )
    session.waited_until = time.monotonic()
    if answer.strip() != "yes":
        raise Cancelled(f"{command.capitalize()} cancelled.")


def _read_line() -> str | None:
    """Read a line of input, or return None at its end.

    It is read byte by byte, so that piped answers to later questions stay in the pipe.
    """
    line = b""
    while not line.endswith(b"\n"):
        raise_if_interrupted()
        try:
            if not select.select([0], [], [], 0.1)[0]:
                continue
            byte = os.read(0, 1)
        except OSError:
            byte = b""
        if not byte and not line:
            return None
        line += byte or b"\n"
    return os.fsdecode(line).rstrip("\r\n")


@contextmanager
def _hidden(secret: bool) -> Iterator[None]:
    if not (secret and os.isatty(0)):
        yield
        return
    before, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
    quiet[3] &= ~termios.ECHO
    termios.tcsetattr(0, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)
