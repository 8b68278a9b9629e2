"""The first look at every root, and the one preview that is made of it."""

from collections.abc import Sequence
from contextlib import suppress

from tfstage.changes import Stage
from tfstage.engine.client import EngineFailed
from tfstage.errors import TfstageError
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.stages.preview import waiting_root
from tfstage.planner.stages.round import Step
from tfstage.report.terminal import diff
from tfstage.report.view import Preview
from tfstage.run.look import look
from tfstage.run.progress import Round
from tfstage.run.retry import with_retries
from tfstage.run.root import Root
from tfstage.run.session import Session
from tfstage.run.steps import plan_step
from tfstage.run.tenants import NotApplied, losses_around


def first_look(root: Root, *, reviewed: bool) -> None:
    """Leaves the root with a round, or with the reason why it cannot be planned yet."""
    destroying = root.request.mode == "destroy"
    root.waits_for = _waits_for(root) if root.request.mode == "normal" else ""
    if root.waits_for:
        return
    try:
        root.round = with_retries(root, lambda: _look_and_plan(root, reviewed=reviewed))
    except NotApplied as error:
        if destroying and not root.state().resources:
            root.selected = False  # nothing is left of it
        elif root.session.options.command == "plan" and not destroying:
            root.waits_for = error.summary
        else:
            raise
    except EngineFailed as failure:
        changing = [name for name in sorted(root.needs) if has_changes(root.peers[name])]
        if destroying or not changing or not all(error.address for error in failure.errors):
            raise
        root.waits_for = f"it cannot be planned before {changing[0]} is applied"


def has_changes(root: Root) -> bool:
    if not root.round:
        return bool(root.waits_for)
    planned = root.previewed or root.round.probe
    return not root.round.single or bool(root.round.course.steps[0].items) or planned.log.applyable


def outline(roots: Sequence[Root]) -> None:
    """Fill in each root's stages. Their diffs come later, since each costs an engine call."""
    for root in roots:
        for step in root.round.course.steps if root.round else ():
            _add_stage(root, step)
    for root in roots:
        if root.round:
            root.record.preview += root.round.course.later
        around = losses_around(root)
        if root.waits_for or any(tenant.contents or tenant.blind for _, tenant in around):
            stored = around[0][1].stored if around else Inventory(root.topology, root.engine.state())
            earlier = [item for stage in root.record.preview for item in stage.items]
            if (
                items := waiting_root(
                    stored, around, earlier, selected=root.selected, replaces=root.progress.replaces
                )
            ) or root.selected:
                why = root.waits_for or "this root is not selected, so a later run does this"
                root.record.preview.append(Stage("whole root", "waiting", items, why))
        root.record.status = "waiting" if root.waits_for else "planned" if root.round else "not_started"


def show_preview(session: Session, roots: Sequence[Root]) -> None:
    native = ""
    for root in roots if session.wants_diffs else ():
        if root.round and has_changes(root):
            with suppress(TfstageError):  # an apply may be running already; the list of changes will do
                native = _add_diffs(root, root.round)
    lone = roots[0].name == "." and roots[0].previewed
    session.view.preview(
        Preview(
            [root.record for root in roots if root.selected or root.record.preview],
            any(map(has_changes, roots)),
            native if lone else "",
            session.options.request.mode,
            session.version().product,
            lone.log.planning if lone else (),
        )
    )
    for root in roots:
        if root.round:
            root.warn((root.previewed or root.round.probe).log.warnings)
            root.warn_of(root.round.course.warnings)


def _look_and_plan(root: Root, *, reviewed: bool) -> Round:
    found = look(root, reviewed=reviewed)
    step = found.course.steps[0]
    plannable = step.request and not (step.moves or step.root)
    if plannable and (reviewed or found.refusal or step.request in found.plans or len(root.peers) > 1):
        try:
            root.previewed, found.first_items = plan_step(root, found, step)
        except TfstageError:
            if not found.refusal:
                raise
    return found


def _add_stage(root: Root, step: Step) -> None:
    assert root.round
    first = step is root.round.course.steps[0]
    items = root.round.first_items if first and root.round.first_items is not None else list(step.items)
    if items or (first and has_changes(root) and root.round.single):
        why = "" if first or step.request is None else "it follows the stage before it"
        name = f"{step.name}, before {root.name}" if step.root else step.name
        root.peers[step.root or root.name].record.preview.append(
            Stage(name, "waiting" if why else "planned", items, why)
        )


def _add_diffs(root: Root, round_: Round) -> str:
    """Returns the engine's whole text, if that is all there is to show."""
    steps = [
        step
        for step in round_.course.steps
        if not step.root and (step.items or step is round_.course.steps[0])
    ]
    stages = [stage for stage in root.record.preview if ", before " not in stage.name]
    for step, stage in zip(steps, stages, strict=False):
        if step is round_.course.steps[0] and root.previewed:
            stage.diff = diff.body(root.previewed.text)
        elif step.request and step.request.mode == "normal" and round_.probe.request.mode == "normal":
            stage.diff = diff.only(round_.probe.text, {item.address for item in stage.items})
    return root.previewed.text if root.previewed and round_.single else ""


def _waits_for(root: Root) -> str:
    """Why no plan can be made yet with real values."""
    for loss, _ in losses_around(root):
        return f"it lives in the {'new' if loss.returns else 'departing'} {loss.noun} {loss.host}"
    for variable, source in root.settings.inputs.items():
        if _may_change(root.peers[source.root], source.output):
            return f"var.{variable} needs {source.root}.{source.output}, which is known only after apply"
    for name in sorted(root.reads_state_of):
        if _may_change(root.peers[name], None):
            return f"it reads the state of {name}, whose outputs are about to change"
    if root.home and root.peers[root.home[0]].waits_for:
        return f"it lives in {root.home[0]}, which is not planned yet"
    return ""


def _may_change(root: Root, output: str | None) -> bool:
    if not root.round:
        return bool(root.waits_for)
    planned, graph = root.round.probe.log.outputs, root.topology.graph
    names = (
        [output]
        if output
        else [name.removeprefix("output.") for name in graph.nodes if name.startswith("output.")]
    )
    course = root.round.course
    unsure = (
        set() if course.final else graph.downstream(block for step in course.steps for block in step.deferred)
    )
    return any(
        f"output.{name}" in unsure
        or (planned[name].action != "noop" if name in planned else not course.final)
        for name in names
    )
