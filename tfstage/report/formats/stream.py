"""A run as one `-json` event stream, in the engine's own format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from tfstage.changes import REPLACING, Counts, Invocation, Item, Stage, address_of
from tfstage.engine.events import Diagnostic, Event, Output
from tfstage.graph.address import Address, parse_address
from tfstage.report.record import RunRecord
from tfstage.report.secrets import Secrets
from tfstage.report.terminal import text
from tfstage.report.terminal.summary import chart_changes
from tfstage.report.view import Preview, View

# These describe one plan or apply, so the run sends its own in their place.
_PER_COMMAND = (
    "planned_change",
    "planned_action_invocation",
    "resource_drift",
    "change_summary",
    "outputs",
    "diagnostic",
)
_FIXED = ("type", "action", "severity", "operation", "@level", "@module", "@timestamp")
_DECODER = msgspec.json.Decoder(float_hook=msgspec.Raw)


class Stream(View):
    """Writes a run as the events that one engine command would give for it."""

    def __init__(self, secrets: Secrets, sink: Callable[[str], None]) -> None:
        super().__init__(secrets)
        self._sink, self._versioned = sink, False
        self._planned: set[tuple[str, str]] = set()
        self._invoked: set[tuple[str, str, str, str]] = set()
        self._planned_outputs: Event | None = None

    def event(self, root: str, event: Event | None) -> None:
        with self.lock:
            if (
                event
                and event.line
                and event.type not in _PER_COMMAND
                and not (self._versioned and event.type == "version")
            ):
                self._versioned |= event.type == "version"
                self._pass_on(root, event)

    def note(self, root: str, text: str) -> None:
        self._emit(root, "log", text)

    def preview(self, preview: Preview) -> None:
        for event in preview.events:
            if event.type == "outputs":
                self._planned_outputs = event
            elif event.change:
                self._pass_on(".", event)
                if event.type == "planned_change":
                    self._planned.add((".", event.change.resource.addr))
        for root in preview.roots:
            for number, stage in enumerate(root.preview, 1):
                if stage.waits_for:
                    heading = text.stage_heading(number, len(root.preview), stage)
                    self.note(root.name, f"{heading}\n{text.stage_reasons(stage)}")
                if objects := chart_changes(root, stage):
                    self.note(root.name, objects)
            self._changes(root.name, [item for stage in root.preview for item in stage.items])
            self._invocations(root.name, [one for stage in root.preview for one in stage.invokes])

    def stage(self, root: str, number: int, total: int, stage: Stage, *, detailed: bool) -> None:
        if total > 1:
            self.note(root, text.stage_heading(number, total, stage))
        self._changes(root, stage.items)
        self._invocations(root, stage.invokes)

    def diagnostics(self, root: str, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            error = diagnostic.severity == "error"
            message = f"{'Error' if error else 'Warning'}: {diagnostic.summary}"
            whole = {"detail": "", **msgspec.to_builtins(diagnostic)}
            self._emit(root, "diagnostic", message, "error" if error else "warn", diagnostic=whole)

    def finish(self, record: RunRecord, outputs: Mapping[str, Mapping[str, Output]]) -> None:
        planning = record.command == "plan"
        counts = record.planned if planning else record.applied
        message = text.plan_line(counts) if planning else text.result_line(record)
        self._emit("", "change_summary", message, changes={**_totals(counts), "operation": record.command})
        if planning and self._planned_outputs:
            self._pass_on(".", self._planned_outputs)
        for root, values in outputs.items():
            shown = {
                name: {"sensitive": output.sensitive, "type": output.type}
                | ({} if output.sensitive else {"value": output.value})
                for name, output in values.items()
            }
            self._emit(root, "outputs", f"Outputs: {len(shown)}", outputs=shown)

    def _changes(self, root: str, items: Iterable[Item]) -> None:
        actions: dict[str, list[Item]] = {}
        for item in items:
            if (root, item.address) not in self._planned:
                actions.setdefault(item.address, []).append(item)
        for address, (item, *again) in actions.items():
            if item.action != "unknown":
                self._planned.add((root, address))
            action: str = item.action
            if again or item.action in REPLACING:
                action = "replace"
            elif item.action == "forget":
                action = "remove"
            change = {"resource": _resource(address_of(item)), "action": action}
            message = "Cannot be planned yet" if action == "unknown" else f"Plan to {action}"
            self._emit(root, "planned_change", f"{address}: {message}", change=change)

    def _invocations(self, root: str, invocations: Sequence[Invocation]) -> None:
        """Emit an event for each action invocation that has not been announced yet.

        Invocations are compared by block, since a preview may know an action by its block alone.
        """
        named = [
            ((root, parse_address(one.address).block, one.trigger, one.event), one) for one in invocations
        ]
        for name, one in named:
            if name in self._invoked:
                continue
            shown: dict[str, Any] = {"action_addr": {"addr": one.address}}
            if one.trigger:
                resource, event = _resource(parse_address(one.trigger)), one.event.title().replace("_", "")
                shown["lifecycle_trigger"] = {"triggering_resource": resource, "triggering_event": event}
            message = f"planned action invocation: {one.address}"
            self._emit(root, "planned_action_invocation", message, invocation=shown)
        self._invoked.update(name for name, _ in named)

    def _pass_on(self, root: str, event: Event) -> None:
        line = event.line.decode(errors="replace").strip()
        self._send(line if root == "." else f'{line[:-1]},"root":{msgspec.json.encode(root).decode()}}}')

    def _emit(self, root: str, kind: str, message: str, level: str = "info", **more: Any) -> None:
        now = datetime.now().astimezone().isoformat()
        event = {
            "@level": level,
            "@message": message,
            "@module": "tfstage.ui",
            "@timestamp": now,
            "type": kind,
        }
        self._send(msgspec.json.encode(event | more | ({} if root in ("", ".") else {"root": root})).decode())

    def _send(self, line: str) -> None:
        if self.secrets:  # the JSON's own spelling of a secret may differ, and its keys must stay
            line = msgspec.json.encode(self.secrets.mask_json(_DECODER.decode(line), _FIXED)).decode()
        with self.lock:
            self._sink(line.replace("##[", "##\\u005b") + "\n")


class Both(View):
    """For OpenTofu's -json-into."""

    def __init__(self, first: View, second: View) -> None:
        super().__init__(first.secrets)
        self.lock, self._views = first.lock, (first, second)

    def event(self, root: str, event: Event | None) -> None:
        for view in self._views:
            view.event(root, event)

    def note(self, root: str, text: str) -> None:
        for view in self._views:
            view.note(root, text)

    def preview(self, preview: Preview) -> None:
        for view in self._views:
            view.preview(preview)

    def stage(self, root: str, number: int, total: int, stage: Stage, *, detailed: bool) -> None:
        for view in self._views:
            view.stage(root, number, total, stage, detailed=detailed)

    def diagnostics(self, root: str, diagnostics: Iterable[Diagnostic]) -> None:
        listed = list(diagnostics)
        for view in self._views:
            view.diagnostics(root, listed)

    def finish(self, record: RunRecord, outputs: Mapping[str, Mapping[str, Output]]) -> None:
        for view in self._views:
            view.finish(record, outputs)

    def idle(self, root: str) -> None:
        self._views[0].idle(root)

    def annotate(self, record: RunRecord) -> None:
        self._views[0].annotate(record)


def _totals(counts: Counts) -> dict[str, int]:
    totals = {"add": counts.add, "change": counts.change, "import": counts.imported, "remove": counts.destroy}
    return totals | ({"action_invocation": counts.invoked} if counts.invoked else {})


def _resource(address: Address) -> dict[str, Any]:
    return {
        "addr": str(address),
        "module": str(Address(address.module)),
        "resource": str(address._replace(module=())),
        "implied_provider": address.type.partition("_")[0],
        "resource_type": address.type,
        "resource_name": address.resource.rpartition(".")[2],
        "resource_key": address.key,
    }
