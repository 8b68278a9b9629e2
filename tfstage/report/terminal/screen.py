"""A run as text, in Terraform's manner."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tfstage.changes import Counts, Item, Stage
from tfstage.engine.events import Diagnostic, Event, Output
from tfstage.report.ci import github
from tfstage.report.record import RootRecord, RunRecord
from tfstage.report.secrets import Secrets
from tfstage.report.terminal import diff, summary, text
from tfstage.report.terminal.activity import Activity
from tfstage.report.terminal.outputs import render_outputs
from tfstage.report.terminal.style import BOLD, GREEN, RED, YELLOW, paint, paint_diff, plain
from tfstage.report.view import Preview, View, write

_PRINTED = ("refresh_start", "apply_start", "apply_complete", "provision_start", "provision_progress")
_PRINTED_KINDS = ("action_", "ephemeral_action_")


class Terminal(View):
    """Writes a run as text. All of it is masked and made harmless first."""

    def __init__(
        self,
        secrets: Secrets,
        environ: Mapping[str, str],
        *,
        color: bool,
        compact: bool = False,
        concise: bool = False,
    ) -> None:
        super().__init__(secrets)
        self._environ, self._color, self._compact, self._concise = environ, color, compact, concise
        self._github = environ.get("GITHUB_ACTIONS") == "true"
        self._activity = Activity(
            live=os.isatty(1) and environ.get("TERM") != "dumb" and not environ.get("CI")
        )
        self._speaker, self._grouped, self._gap = "", False, False

    def event(self, root: str, event: Event | None) -> None:
        with self.lock:
            self._activity.track(root, event)
            line = self._line(event) if event else self._activity.tick(root)
            if line:
                self._introduce(root)
                self._write(self._safe(line), paragraph=False)

    def idle(self, root: str) -> None:
        with self.lock:
            self._activity.end(root)

    def note(self, root: str, text: str) -> None:
        with self.lock:
            self._introduce(root)
            self._write(self._safe(text))

    def question(self, title: str, detail: str) -> None:
        self._end_group()
        self._write(f"{self._paint(title, BOLD)}\n{self._safe(detail)}".rstrip())
        write(1, f"\n  {self._paint('Enter a value:', BOLD)} ")

    def preview(self, preview: Preview) -> None:
        with self.lock:
            if lines := summary.opening(preview.roots):
                self._speaker = ""
                self._write(self._paint(lines, BOLD))
            if preview.native:
                self._diff(preview.native.strip("\n"))
                root = preview.roots[0]
                return self._diff("".join(summary.chart_changes(root, stage) for stage in root.preview))
            if preview.changes or len(preview.roots) > 1:
                for root in preview.roots:
                    self._root_preview(root)
            self._speaker = ""
            counts = Counts.of(*(stage for root in preview.roots for stage in root.preview))
            nothing = text.no_changes(preview.mode, preview.product) if preview.whole else ""
            return self._diff(text.plan_line(counts) if preview.changes else nothing)

    def stage(self, root: str, number: int, total: int, stage: Stage, *, detailed: bool) -> None:
        heading = text.stage_heading(number, total, stage)
        with self.lock:
            self._end_group()
            self._introduce(root)
            if self._github:
                write(1, f"{github.group(heading if root == '.' else f'{root}: {heading}')}\n")
                self._grouped = True
            if total > 1:
                self._write(self._paint(heading, BOLD))
            if detailed:
                self._diff(_described(stage, [] if stage.diff else stage.items))

    def diagnostics(self, root: str, diagnostics: Iterable[Diagnostic]) -> None:
        listed, alike = list(diagnostics), defaultdict(list)
        for diagnostic in listed:
            if diagnostic.severity != "error":
                alike[diagnostic.summary, None if diagnostic.range else diagnostic].append(diagnostic)
        with self.lock:
            if listed:
                self._end_group()
                self._introduce(root)
            # tfstage's own warnings have no place, and stay whole: they may list what a yes approves.
            short = [
                group
                for group in alike.values()
                if self._compact and (group[0].range or group[0].about_targeting)
            ]
            if short:
                self._write(self._safe(text.compact_warnings(short)))
            for first, *others in (group for group in alike.values() if group not in short):
                self._diagnostic(first, f"\n\n(and {len(others)} more like it)" if others else "")
            for diagnostic in listed:
                if diagnostic.severity == "error":
                    self._diagnostic(diagnostic)

    def finish(self, record: RunRecord, outputs: Mapping[str, Mapping[str, Output]]) -> None:
        self._end_group()
        if record.command in ("apply", "destroy"):
            self._write(self._paint(text.result_line(record), BOLD, GREEN))
        for root, values in outputs.items():
            if values:
                self._write(self._paint("Outputs:" if root == "." else f"Outputs of {root}:", BOLD, GREEN))
                self._write(self._safe(render_outputs(values)))

    def annotate(self, record: RunRecord) -> None:
        self._end_group()
        if self._github:
            for problem in record.problems:
                write(1, f"{github.annotation(problem, self._environ)}\n")

    def _line(self, event: Event) -> str:
        if event.type == "refresh_start" and self._concise:
            return ""
        slow = event.type == "apply_progress" and not self._activity.live
        if slow or event.type in _PRINTED or event.type.startswith(_PRINTED_KINDS):
            return event.message.rstrip()
        return ""

    def _root_preview(self, root: RootRecord) -> None:
        self._speaker = ""
        self._introduce(root.name)
        for number, stage in enumerate(root.preview, 1):
            if len(root.preview) > 1 or stage.waits_for:
                heading = self._paint(text.stage_heading(number, len(root.preview), stage), BOLD)
                self._write(f"{heading}\n{self._safe(text.stage_reasons(stage))}".rstrip())
            described = diff.by_object(stage.diff)
            unlisted = [item for item in stage.items if item.address not in described]
            self._diff(_described(stage, unlisted))
            self._diff(summary.chart_changes(root, stage))
        if not root.preview:
            self._write("  Nothing to change.")

    def _diagnostic(self, diagnostic: Diagnostic, after: str = "") -> None:
        error = diagnostic.severity == "error"
        colour, body = RED if error else YELLOW, self._safe(text.diagnostic_body(diagnostic) + after)
        title = self._paint("Error: " if error else "Warning: ", BOLD, colour) + self._paint(
            diagnostic.summary, BOLD
        )
        block = f"{title}\n\n{body}".rstrip()
        if self._color:
            lines = (f"{paint('│', colour)} {line}" for line in block.split("\n"))
            block = "\n".join([paint("╷", colour), *lines, paint("╵", colour)])
        self._write(block, descriptor=2 if error else 1)

    def _introduce(self, root: str) -> None:
        """Print a root's heading if the last output was not that root's.

        Roots run side by side, and a prefix on each line would break summary tools.
        """
        if root not in ("", ".", self._speaker):
            self._write(self._paint(f"== Root {root} ==", BOLD))
            self._gap = False
        self._speaker = root

    def _end_group(self) -> None:
        if self._grouped:
            write(1, f"{github.END_GROUP}\n")
            self._grouped = False

    def _diff(self, lines: str) -> None:
        if lines:
            self._write(paint_diff(self._safe(lines)) if self._color else self._safe(lines))

    def _paint(self, words: str, *codes: str) -> str:
        return paint(self._safe(words), *codes) if self._color else self._safe(words)

    def _safe(self, words: str) -> str:
        words = plain(self.secrets.mask(words))
        return github.defuse(words) if self._github else words

    def _write(self, block: str, *, paragraph: bool = True, descriptor: int = 1) -> None:
        self._activity.clear()
        write(descriptor, ("\n" if paragraph or self._gap else "") + block + "\n")
        self._gap = paragraph


def _described(stage: Stage, unlisted: Sequence[Item]) -> str:
    """Return a stage's diff, followed by lists of the items and actions that the diff leaves out."""
    invokes = [one for one in stage.invokes if not diff.shows(stage.diff, one)]
    return "\n\n".join(filter(None, [stage.diff, text.item_list(unlisted), text.invocation_list(invokes)]))
