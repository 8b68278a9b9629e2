"""Shows a stage as it starts."""

from collections.abc import Sequence
from contextlib import suppress

from tfstage.changes import Item, Stage, address_of
from tfstage.engine.client import Planned, as_planned
from tfstage.errors import TfstageError
from tfstage.planner.configuration.topology import layer_name
from tfstage.planner.gate.plans import contents_of
from tfstage.planner.gate.writes import Apply
from tfstage.planner.round import Round
from tfstage.planner.schedule.steps import PlanStep, Step
from tfstage.report.terminal import diff
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


class StageDisplay:
    """Shows the plan of one step once, and again only if a new plan holds more."""

    def __init__(self, run: Run, round_: Round, step: PlanStep) -> None:
        self._run, self._round, self._step = run, round_, step
        self._stage: Stage | None = None
        self._shown: set[Item] | None = None

    def stage_of(self, write: Apply) -> Stage:
        """The stage as the reports will have it, with what its newest plan holds."""
        contents = self._run.decide(contents_of(write))
        name = _stage_name(self._run.roots[write.root], self._step, contents.items)
        self._stage = self._stage or Stage(name, "planned", [])
        self._stage.items, self._stage.invokes = contents.items, contents.invokes
        return self._stage

    def show(self, write: Apply, *, again: bool = False) -> None:
        stage, plan = self.stage_of(write), as_planned(write.plan)
        if self._shown is None or not self._shown.issuperset(stage.items):
            announce(self._run, self._round, self._step, stage, plan, again=again)
        self._shown = set(stage.items)
        self._run.roots[write.root].view.warn(plan.log.warnings)


def announce(
    run: Run, round_: Round, step: Step, stage: Stage, plan: Planned | None = None, *, again: bool = False
) -> None:
    """Show a stage. The first one's diff is in the preview, but `again` shows it for a new approval."""
    session, root, schedule = run.session, run.roots[step.root], round_.schedule
    first = run.first.rounds.get(round_.root)
    if plan and session.pending_preview and first is round_ and step is schedule.steps[0]:
        first = run.first.rounds[round_.root] = round_.with_first_plan(plan)
    session.flush_preview()
    if not stage.has_work:
        return
    earlier = root.history.stages
    if again:
        is_previewed = False
    elif plan:
        is_previewed = bool(first and plan is first.first_plan)
    else:
        is_previewed = not earlier
    if plan and (session.wants_reports or (session.wants_diffs and not is_previewed)):
        with suppress(TfstageError):  # The apply may be running, and must be followed to its end.
            stage.diff = diff.body(plan.text, drift=not run.has_changed_before(root.name))
    number = 1 + sum(other.status == "applied" for other in earlier)
    after = next(schedule.steps[at + 1 :] for at, other in enumerate(schedule.steps) if other is step)
    total = number + sum(bool(other.items) for other in after) + len(schedule.later)
    session.view.stage(root.name, number, total, stage, detailed=not is_previewed)


def _stage_name(root: Root, step: PlanStep, items: Sequence[Item]) -> str:
    """The name that the preview gave to a later stage, or else the step's own."""
    used = {stage.name for stage in root.history.stages if stage.status == "applied"}
    if used and step.request.mode == "normal":
        blocks = {address_of(item).block for item in items}
        for stage in root.record.preview:
            is_shared = not blocks.isdisjoint(address_of(item).block for item in stage.items)
            if is_shared and stage.waits_for and stage.name not in used:
                return stage.name
    return layer_name(1) if root.relations.home and step.name == layer_name(0) else step.name
