"""What all roots of one run share."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from tfstage.changes import Problem
from tfstage.engine.binary import find_engine, mark_call
from tfstage.engine.client import output_of
from tfstage.engine.events import Diagnostic, Position, Range
from tfstage.engine.launcher import without_cli_args
from tfstage.engine.process import Child, raise_if_interrupted
from tfstage.engine.version import Version, read_version
from tfstage.errors import OutOfTime, TfstageError
from tfstage.report.formats.stream import Both, Stream
from tfstage.report.record import RunRecord
from tfstage.report.secrets import Secrets
from tfstage.report.terminal.screen import Terminal
from tfstage.report.view import View, write
from tfstage.run.options import Options
from tfstage.run.settings import engine_setting, find_settings
from tfstage.settings.model import Settings
from tfstage.words import duration


class Session:
    """The command's options, its engine, its output and its record."""

    def __init__(
        self,
        options: Options,
        environ: Mapping[str, str],
        scratch: Path,
        head_start: tuple[Path, Child] | None = None,
    ) -> None:
        self.options, self.environ, self.scratch = options, environ, scratch
        self.head_start = head_start  # a lone root's first probe, already running
        self.started, self.began = time.monotonic(), time.time()
        self.waited_until = 0.0  # when a person last answered, or an apply last ended
        self.record = RunRecord(options.reported_as)
        self.secrets = Secrets()
        self.terminal = Terminal(
            self.secrets,
            environ,
            color=options.color,
            compact=options.compact_warnings,
            concise=options.concise,
        )
        self.view: View = Stream(self.secrets, lambda line: write(1, line)) if options.json else self.terminal
        self.planned_with: Sequence[str] = ()  # the command that made the saved plan being applied
        self.answers: dict[str, str] = {}  # variables that were asked for
        self.pending_preview: Callable[[], None] | None = None
        self.halted = False  # a root has failed, and the others are to start nothing more
        self._told: set[tuple[str, Diagnostic]] = set()

    def open_json_into(self) -> None:
        if name := self.options.json_into:
            descriptor = os.open(self.options.folder / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            self.view = Both(self.view, Stream(self.secrets, lambda line: write(descriptor, line)))

    @cached_property
    def settings(self) -> Settings:
        return find_settings(self.options.folder, self.options.own.stages)

    @cached_property
    def binary(self) -> str:
        return find_engine(engine_setting(self.settings), self.environ)

    def version(self) -> Version:
        with self.view.lock:
            return self._version

    @cached_property
    def _version(self) -> Version:
        version = engine_version(self.binary, self.options.folder, self.environ)
        self.record.engine = str(version)
        return version

    @property
    def wants_reports(self) -> bool:
        return bool(self.options.own.reports or self.options.out or self.environ.get("GITHUB_STEP_SUMMARY"))

    @property
    def wants_diffs(self) -> bool:
        return self.wants_reports or not self.options.json

    def may_start(self, after: float = 0.0) -> None:
        """Raise if no stage or retry may begin, `after` seconds from now."""
        raise_if_interrupted()
        if self.halted:
            raise Halted
        limit = self.options.own.max_duration
        if limit is not None and time.monotonic() + after - self.started > limit:
            raise OutOfTime(
                f"--max-duration of {duration(limit)} has passed", "No further stage or retry was started."
            )

    def flush_preview(self) -> None:
        show, self.pending_preview = self.pending_preview, None
        if show:
            show()

    def tell(self, root: str, folder: Path, diagnostics: Iterable[Diagnostic]) -> None:
        """Show and record each diagnostic once, although every stage may repeat it."""
        with self.view.lock:
            fresh = [d for d in dict.fromkeys(diagnostics) if (root, d) not in self._told]
            self._told.update((root, diagnostic) for diagnostic in fresh)
            self.view.diagnostics(root, fresh)
            self.record.problems += [self._problem(root or ".", folder, diagnostic) for diagnostic in fresh]

    def _problem(self, root: str, folder: Path, diagnostic: Diagnostic) -> Problem:
        place, mask = diagnostic.range, self.secrets.mask
        return Problem(
            "error" if diagnostic.severity == "error" else "warning",
            mask(diagnostic.summary),
            mask(diagnostic.detail),
            diagnostic.address,
            os.path.relpath(folder / place.filename) if place and place.filename else "",
            place.start.line if place else 0,
            root,
        )


class Halted(TfstageError):
    """A root stopped for another's failure, which is the one to report."""

    def __init__(self) -> None:
        super().__init__("Stopped, because another root failed")


def engine_version(binary: str, folder: Path, environ: Mapping[str, str]) -> Version:
    argv = [binary, "version"]
    env = without_cli_args({name: value for name, value in environ.items() if not name.startswith("TF_LOG")})
    child = Child(argv, folder, mark_call(argv, folder, env | {"CHECKPOINT_DISABLE": "1"}))
    return read_version(binary, output_of(child).decode(errors="replace"))


def diagnostic_of(error: TfstageError) -> Diagnostic:
    place = Range(error.file, Position(error.line), Position(error.line)) if error.file else None
    return Diagnostic("error", error.summary, error.detail, range=place)
