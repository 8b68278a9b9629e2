"""Passes what one root's engine says on to the view."""

from tfstage.engine.events import Event
from tfstage.report.view import write
from tfstage.run.session import Session


class Relay:
    def __init__(self, session: Session, root: str) -> None:
        self._session, self._root = session, root
        self.probed = False  # later plans do not repeat the first one's refresh lines

    def event(self, event: Event | None) -> None:
        repeated = (
            self.probed
            and event
            and (event.type.startswith("refresh_") or (event.hook and event.hook.action == "read"))
        )
        self._session.view.event(self._root, None if repeated else event)

    def idle(self) -> None:
        self._session.view.idle(self._root)

    def command(self, text: str) -> None:
        if self._session.options.own.verbose:
            where = "" if self._root == "." else f"[{self._root}] "
            write(2, f"+ {where}{self._session.secrets.mask(text)}\n")

    def debug(self, line: bytes) -> None:
        write(2, line.decode(errors="replace") + "\n")
