"""What a run tells the user, whichever way it is shown."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from tfstage.changes import Stage
from tfstage.engine.events import Diagnostic, Event, Output
from tfstage.report.record import RootRecord, RunRecord
from tfstage.report.secrets import Secrets


class Preview(NamedTuple):
    """The whole run, as it is shown before anything is applied."""

    roots: Sequence[RootRecord]
    changes: bool
    native: str = ""  # the engine's whole text, where one plan is the whole run
    mode: str = "normal"
    product: str = "Terraform"
    events: Sequence[Event] = ()  # the engine's own for what is planned
    whole: bool = True  # no root has failed to be planned


class View(ABC):
    """Several roots may call it at once. `root` is "." for a lone one, and "" for the run as a whole."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets, self.lock = secrets, threading.RLock()

    @abstractmethod
    def event(self, root: str, event: Event | None) -> None:
        """Show an event from the engine. `event` is None while the engine is quiet."""

    @abstractmethod
    def note(self, root: str, text: str) -> None: ...

    @abstractmethod
    def preview(self, preview: Preview) -> None: ...

    @abstractmethod
    def stage(self, root: str, number: int, total: int, stage: Stage, *, detailed: bool) -> None: ...

    @abstractmethod
    def diagnostics(self, root: str, diagnostics: Iterable[Diagnostic]) -> None: ...

    @abstractmethod
    def finish(self, record: RunRecord, outputs: Mapping[str, Mapping[str, Output]]) -> None:
        """Show the result and the outputs of a run that succeeded."""

    def idle(self, root: str) -> None:  # noqa: B027
        """Note that a root's engine has ended."""

    def annotate(self, record: RunRecord) -> None:  # noqa: B027
        """Report the run's problems to the CI system. This is the last call of every run."""


def write(descriptor: int, text: str) -> None:
    """Write text to a file descriptor, and ignore errors.

    A reader that has gone away must not end an apply.
    """
    data = text.encode(errors="replace")
    with suppress(OSError):
        while data:
            try:
                data = data[os.write(descriptor, data) :]
            except BlockingIOError:
                threading.Event().wait(0.01)
