"""The one preview of a whole run."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from tfstage.changes import DELETED_OUTSIDE, Item, Stage, address_of, is_deposed
from tfstage.engine.client import as_planned
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.planner.facts.invocations import foreseen_invocations
from tfstage.planner.gate.plans import invocations_of
from tfstage.planner.needs import StateOf
from tfstage.planner.review.differences import code_changes, drift_behind
from tfstage.planner.round import Round
from tfstage.planner.rounds.rendering import not_rendered
from tfstage.planner.schedule.owed import owed_now
from tfstage.planner.schedule.preview import waiting_root
from tfstage.planner.schedule.preview_table import Role
from tfstage.planner.schedule.steps import EditStep, PlanStep, Step
from tfstage.report.terminal import diff
from tfstage.report.view import Preview
from tfstage.run.observer.preview_plans import plans_behind
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


class PreviewStages:
    """The stages that a run is expected to have. Their diffs come later, since each costs an engine call."""

    def __init__(self, run: Run, *, reviewed: bool) -> None:
        first = run.first
        self._run, self._first, self._reviewed = run, first, reviewed
        self._stages: dict[str, list[tuple[Step, Stage]]] = {}  # of each root's own steps
        for root in run.roots.values():
            if round_ := first.rounds.get(root.name):
                self._stages[root.name] = list(self._add_steps(root, round_))
        for name, root in run.roots.items():
            record = root.record
            if name in first.rounds:
                record.preview += first.rounds[name].schedule.later
            record.moves = first.rounds[name].moves if name in first.rounds and reviewed else {}
            if root.request.mode == "normal":
                self._add_unplanned(root)
            self._add_invocations(root)
            if name in first.waiting:
                record.status = "waiting"
            elif name in first.rounds:
                record.status = "planned"
            else:
                record.status = "not_started"

    def show(self, *, whole: bool) -> None:
        """Show the preview with its diffs. `whole` says that no root has failed to be planned."""
        run, first, session = self._run, self._first, self._run.session
        for name, round_ in first.rounds.items():
            if session.wants_diffs and first.has_changes(name):
                with suppress(TfstageError):  # an apply may be running already; the list of changes will do
                    self._add_diffs(name, round_)
        lone = first.rounds.get(".")
        shown = lone.first_plan if lone else None
        native = ""
        if lone and shown and lone.schedule.single and session.wants_diffs and first.has_changes("."):
            with suppress(TfstageError):
                native = as_planned(shown).text
        records = session.record.roots
        session.view.preview(
            Preview(
                [record for record in records if record.name not in run.left_out or record.preview],
                any(map(first.has_changes, run.roots)),
                native,
                session.options.request.mode,
                session.version().product,
                shown.log.planning if shown else (),
                whole,
            )
        )
        for name, root in run.roots.items():
            if found := first.rounds.get(name):
                # What a provider says before it has its connection or its CRD no longer holds afterwards.
                waiting = {error.address for error in found.probe.log.errors}
                root.view.warn(
                    w for w in found.probe.log.warnings if not (w.address and w.address in waiting)
                )
                root.view.warn(found.first_plan.log.warnings if found.first_plan else ())
                root.view.warn_of(found.schedule.warnings)
            root.view.warn_of(not_rendered(root.record.incomplete))

    def _add_steps(self, root: Root, round_: Round) -> Iterator[tuple[Step, Stage]]:
        for step in round_.schedule.steps:
            is_first = step is round_.schedule.steps[0]
            items = list(round_.first_items if is_first and round_.first_items is not None else step.items)
            if items or (round_.schedule.single and self._first.has_changes(root.name)):
                why = "" if is_first or isinstance(step, EditStep) else "it follows the stage before it"
                name = step.name if step.root == root.name else f"{step.name}, before {root.name}"
                stage = Stage(name, "waiting" if why else "planned", items, why)
                self._run.roots[step.root].record.preview.append(stage)
                if step.root == root.name:
                    yield step, stage

    def _add_unplanned(self, root: Root) -> None:
        """Add a stage for a root that waits, or that is left out but loses something with another's host."""
        record, waits_for = root.record, self._first.waiting.get(root.name)
        around = [(o, part) for o in self._first.losses_around(root.name) if (part := o.part_in(root.name))]
        if not (waits_for or any(part.contents or part.blind for _, part in around)):
            return
        stored = self._run.observer.fetch(StateOf(root.name))
        selected = root.name not in self._run.left_out
        earlier = [item for stage in record.preview for item in stage.items]
        items = waiting_root(
            stored,
            around,
            earlier,
            selected=selected,
            replaces=[*root.request.replaces, *map(str, owed_now(stored))],
        )
        if items or selected:
            why = waits_for or "this root is not selected, so a later run does this"
            record.preview.append(Stage("whole root", "waiting", items, why))

    def _add_invocations(self, root: Root) -> None:
        """Add each stage's actions, from its own plan where it has one, and otherwise from the files."""
        for stage in root.record.preview:
            stage.invokes = foreseen_invocations(root.topology.graph, stage.items)
        round_ = self._first.rounds.get(root.name)
        for step, stage in self._stages.get(root.name, ()):
            if round_ and round_.first_plan and step is round_.schedule.steps[0]:
                stage.invokes = self._run.decide(invocations_of(root.name, round_.first_plan))

    def _add_diffs(self, name: str, round_: Round) -> None:
        record, diffs = self._run.roots[name].record, Diffs(round_)
        later = round_.schedule.later if self._reviewed else ()
        diffs.prefetch(item for stage in later for item in stage.items)
        for step, stage in self._stages[name]:
            if step is round_.schedule.steps[0] and round_.first_plan:
                stage.diff = diff.body(as_planned(round_.first_plan).text)
            elif isinstance(step, PlanStep) and step.request.mode == "normal":
                stage.diff = diffs.of(stage.items)
        if round_.schedule.single and not self._run.session.wants_reports:
            return
        record.drift = diffs.drift(item for stage in record.preview for item in stage.items)
        for stage in later:
            stage.diff = diff.with_remarks(diffs.of(stage.items), record.drift)


class Diffs:
    """The engine's own diffs, each object's from the plan that knows it best.

    Each text costs an engine call.
    """

    def __init__(self, round_: Round) -> None:
        self._round, self._preview_plans = round_, plans_behind(round_)
        self._plans = self._preview_plans.plans
        self._role = cache(self._find_role)

    def prefetch(self, items: Iterable[Item]) -> None:
        """Have the engine render the plans with these items' diffs side by side."""
        for role in filter(None, map(self._role, items)):
            self._plans[role].prefetch(json=False)

    def of(self, items: Iterable[Item]) -> str:
        shown = (self._preview_plans.diff(item, role) for item in items if (role := self._role(item)))
        return "\n\n".join(filter(None, shown))

    def drift(self, items: Iterable[Item]) -> dict[str, str]:
        """What was done outside to each of these objects, where that is why it changes."""
        found, facts = {}, self._round.facts
        if facts.request.mode == "refresh-only":  # There the drift is the whole plan.
            changed = (
                c for c in self._plans["probe"].json.resource_drift if c.action in ("update", "delete")
            )
            return {
                c.address: DELETED_OUTSIDE if c.action == "delete" else "changed outside Terraform"
                for c in changed
            }
        wanted = {item.address for item in items if item.action in ("create", "update", "replace")}
        for role, planned in self._plans.items():
            drifted = wanted & {change.address for change in planned.outline_or_json.resource_drift}
            suspects = {a for a in drifted if self._round.schedule.sources.trusts(role, a)}
            if not suspects:
                continue
            changes = {change.address: change for change in planned.json.resource_changes}
            for drift in planned.json.resource_drift:
                if drift.address in suspects & changes.keys():
                    found[drift.address] = drift_behind(changes[drift.address], drift, facts.graph)
        lost = {address for loss in self._round.losses for address in loss.takes(facts.root) - {loss.host}}
        return {
            address: what for address, what in found.items() if what and parse_address(address) not in lost
        }

    def _find_role(self, item: Item) -> Role | None:
        """The role of the plan that has an item's diff.

        It is None where the item's name says as much, as for what comes back as it was.
        """
        sources, facts, address = self._round.schedule.sources, self._round.facts, address_of(item)
        role = sources.roles.get(str(address)) if address.block in sources.deferred else "probe"
        if not role or item.action == "unknown" or facts.request.mode != "normal":
            return None
        if is_deposed(item):
            return role
        live_host = facts.live_host.seen if facts.live_host else None
        seen = {"probe": facts.probe, "lookahead": facts.config_only, "pinned": live_host}[role]
        change = seen.changes.get(address) if seen else None
        if not change or (change.action == "delete") != (item.action == "delete"):
            return None
        return role if item.action not in ("recreate", "rerun") or code_changes(change, facts.graph) else None
