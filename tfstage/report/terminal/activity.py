"""What is under way: a live display on a terminal, and a heartbeat elsewhere."""

import time
from typing import TYPE_CHECKING

from tfstage.engine.events import Event
from tfstage.report.terminal.style import plain
from tfstage.words import duration

if TYPE_CHECKING:
    from rich.live import Live

_HEARTBEAT_SECONDS = 20.0
_FRAME_SECONDS = 0.2
_MOST_ROWS = 8
_VERBS = {"create": "creating", "update": "modifying", "delete": "destroying"}


class Activity:
    """Tracks which objects the engines are working on."""

    def __init__(self, *, live: bool) -> None:
        self.live = live
        self._working: dict[str, float] = {}  # roots whose engine runs, and since when
        self._objects: dict[tuple[str, str], tuple[str, float]] = {}
        self._last = time.monotonic()
        self._display: Live | None = None

    def track(self, root: str, event: Event | None) -> None:
        self._working.setdefault(root, time.monotonic())
        if event and event.hook and event.type == "apply_start":
            self._objects[root, event.hook.resource.addr] = (
                _VERBS.get(event.hook.action, "reading"),
                time.monotonic(),
            )
        elif event and event.hook and event.type in ("apply_complete", "apply_errored"):
            self._objects.pop((root, event.hook.resource.addr), None)

    def end(self, root: str) -> None:
        self._working.pop(root, None)
        self._objects = {key: value for key, value in self._objects.items() if key[0] != root}
        self.clear()

    def clear(self) -> None:
        """Make room for ordinary output."""
        self._last = time.monotonic()
        if self._display:
            self._display.stop()
            self._display = None

    def tick(self, root: str) -> str:
        """Redraw the display, or return a line if the log has been silent for long."""
        now = time.monotonic()
        if now - self._last < (_FRAME_SECONDS if self.live else _HEARTBEAT_SECONDS):
            return ""
        self._last = now
        if not self.live:
            return f"Still working... [{duration(now - self._working[root])} elapsed]"
        rows = [f"{a}: {verb} [{duration(now - since)}]" for (_, a), (verb, since) in self._objects.items()]
        more = [f"and {len(rows) - _MOST_ROWS} more"] if len(rows) > _MOST_ROWS else []
        self._draw([*rows[:_MOST_ROWS], *more] or [f"Planning [{duration(now - self._working[root])}]"])
        return ""

    def _draw(self, rows: list[str]) -> None:
        from rich.live import Live
        from rich.text import Text

        if not self._display:
            self._display = Live(
                transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
            )
            self._display.start()
        spinner = "|/-\\"[int(time.monotonic() / _FRAME_SECONDS) % 4]
        text = Text("\n".join(f"{spinner} {plain(row)}" for row in rows), no_wrap=True, overflow="ellipsis")
        self._display.update(text, refresh=True)
