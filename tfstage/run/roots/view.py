"""One root's part of what the run shows."""

from collections.abc import Iterable
from pathlib import Path

from tfstage.changes import Problem
from tfstage.engine.events import Diagnostic, Event
from tfstage.report.view import write
from tfstage.run.session import Session


class RootView:
    """Passes on what one root's engine says, and what the run has to say about that root."""

    def __init__(self, session: Session, root: str, folder: Path, *, targeted: bool) -> None:
        """Make the view of one root.

        `targeted` says that the user gave -target or -exclude, so the engine's warning about that is theirs.
        """
        self._session, self._root, self._folder, self._targeted = session, root, folder, targeted
        self._warned: set[str] = set()
        self.probed = False  # later plans do not repeat the first one's refresh lines

    def note(self, text: str) -> None:
        self._session.view.note(self._root, text)

    def warn(self, warnings: Iterable[Diagnostic]) -> None:
        shown = (warning for warning in warnings if self._targeted or not warning.about_targeting)
        self._session.tell(self._root, self._folder, shown)

    def warn_of(self, problems: Iterable[Problem]) -> None:
        """Show the planner's warnings that have not been shown yet.

        Each round repeats those that still hold.
        """
        fresh = [problem for problem in problems if (problem.address or problem.summary) not in self._warned]
        self._warned |= {problem.address or problem.summary for problem in fresh}
        self.warn(Diagnostic("warning", problem.summary, problem.detail) for problem in fresh)

    def event(self, event: Event | None) -> None:
        reads = event and (
            event.type.startswith(("refresh_", "ephemeral_")) or (event.hook and event.hook.action == "read")
        )
        self._session.view.event(self._root, None if self.probed and reads else event)

    def idle(self) -> None:
        self._session.view.idle(self._root)

    def command(self, text: str) -> None:
        if self._session.options.own.verbose:
            where = "" if self._root == "." else f"[{self._root}] "
            write(2, f"+ {where}{self._session.secrets.mask(text)}\n")

    def debug(self, line: bytes) -> None:
        write(2, line.decode(errors="replace") + "\n")
