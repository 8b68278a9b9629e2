"""Carries out one step of a course: prepare the state, plan, check, approve, apply."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tfstage.changes import Counts, Item, Stage, address_of
from tfstage.engine.client import EngineFailed, Planned
from tfstage.engine.request import Request
from tfstage.errors import Refused, TfstageError
from tfstage.graph.address import Address
from tfstage.planner.checks import check_gone, check_stage
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.items import items_of_events, items_of_plan, only_builds
from tfstage.planner.facts.topology import layer_name
from tfstage.planner.hosts.endpoints import points_elsewhere
from tfstage.planner.hosts.reachability import reachability_checks
from tfstage.planner.stages.round import Step
from tfstage.report.terminal import diff
from tfstage.run import edits
from tfstage.run.apply import apply_plan
from tfstage.run.checks import before_destroy, require_reachable
from tfstage.run.probe import observation
from tfstage.run.progress import Round
from tfstage.run.prompt import confirm
from tfstage.run.readiness import wait_for_changed_hosts, wait_for_used_hosts
from tfstage.run.root import Root
from tfstage.run.tenants import pass_inputs
from tfstage.words import listed


def carry_out(root: Root, round_: Round, step: Step, total: int) -> None:
    """`total` is how many stages are expected from this one on."""
    session, owner = root.session, root.peers[step.root or root.name]
    session.may_start()
    if owner is not root:
        pass_inputs(owner)
    if step.request is None or step.moves or step.tokens or step.emptied:
        session.flush_preview()
    if step.request is None:
        check_gone(step, root.state())
        return _forget(owner, step, total)
    if step.moves:
        _approve(owner, step, Stage(step.name, "planned", list(step.items)), None, total)
        edits.make_moves(owner, step.moves)
    _renew_tokens(owner, step.tokens)
    tainted: dict[str, list[str]] = {}
    before = root.known
    try:
        if step.taints or step.carried:
            before = root.state()
            edits.taint(root, step, tainted)
        planned, items = plan_step(owner, round_, step)
        stage = Stage(_name(owner, step, items), "planned", items)
        announced = _approve(owner, step, stage, planned, total)
        wait_for_used_hosts(owner, items)
        for external_host, host in _emptied(root, step):
            before_destroy(external_host, host)
        session.may_start()
        last = round_.course.final and step is round_.course.steps[-1]
        apply_plan(
            owner,
            step,
            planned,
            stage,
            lambda: announced or _announce(owner, stage, planned, total),
            last=last,
        )
    except TfstageError as error:
        if before is not None:
            edits.untaint_survivors(root, step.lost, tainted, before, error)
        raise
    return wait_for_changed_hosts(owner, items)


def plan_step(root: Root, round_: Round, step: Step) -> tuple[Planned, list[Item]]:
    """A step's own plan, checked against what the course expects of it."""
    assert step.request
    plans = {} if step.root else round_.plans
    if step.request not in plans:
        planned = root.engine.plan(step.request).checked()
        root.check_source(planned)
        plans[step.request] = planned
    planned = plans[step.request]
    if planned is round_.probe:
        return planned, list(step.items)
    items = _items(root, planned, step.items)
    check_stage(root.topology, step, items, planned.log.vanished)
    if round_.inputs and not step.root and planned.log.vanished - round_.probe.log.vanished:
        later = replace(round_.inputs, probe=observation(root, planned), inspection=None)
        require_reachable(root, reachability_checks(later, later.probe.vanished))
    return planned, items


def _emptied(root: Root, step: Step) -> list[tuple[Root, Address]]:
    """The hosts that a step begins to empty. In a destroy, a root goes before the one that it lives in."""
    found = [(root, host) for host in step.emptied]
    if root.home and step.tears_down and (round_ := root.peers[root.home[0]].round):
        doomed = (
            host for other in round_.course.steps for host in other.emptied if root.home[1].matches(host)
        )
        found += [(root.peers[root.home[0]], host) for host in doomed]
    return found


def _name(root: Root, step: Step, items: Sequence[Item]) -> str:
    """A later stage keeps the name that the preview gave it."""
    blocks = {address_of(item).block for item in items}
    used = {stage.name for stage in root.record.stages if stage.status == "applied"}
    for stage in root.record.preview if used and step.request and step.request.mode == "normal" else ():
        if (
            stage.name not in used
            and stage.waits_for
            and not blocks.isdisjoint(address_of(item).block for item in stage.items)
        ):
            return stage.name
    return layer_name(1) if root.home and step.name == layer_name(0) else step.name


def _items(root: Root, planned: Planned, expected: Sequence[Item]) -> list[Item]:
    """The events are enough, unless they hold a deletion or a replacement that was not foreseen."""
    foreseen: dict[tuple[str, str], Item] = {
        (item.address, "replace" if item.action == "rerun" else item.action): item for item in expected
    }
    items = items_of_events(planned.log.changes) if planned.child else items_of_plan(planned.json)
    surprising = any(
        i.action in ("delete", "replace") and (i.address, i.action) not in foreseen for i in items
    )
    if not only_builds(planned.log) and (surprising or len({item.address for item in items}) < len(items)):
        items = items_of_plan(observation(root, planned).plan)
    return [foreseen.get((item.address, item.action), item) for item in items]


def _approve(root: Root, step: Step, stage: Stage, planned: Planned | None, total: int) -> bool:
    """Returns whether the stage had to be shown for it."""
    session, approval = root.session, root.approval
    again = root.progress.retrying or bool(planned and step.moves)  # not the plan that was first shown for it
    excess = approval.excess(stage.items, retrying=again, tearing_down=step.tears_down)
    if excess:
        with session.view.lock:
            _announce(root, stage, planned, total, again=True)
            lines = listed(f"{item.address}: {item.action}" for item in excess)
            if approval.manner != "prompt":
                stage.status = "not_started"
                what = "the saved plan" if approval.manner == "saved" else "the plan that was approved"
                raise Refused(
                    f"This stage does more than {what} shows",
                    f"{lines}\n\nIt was not applied. Review a new plan.",
                )
            root.note(f"These changes were not in the plan that you approved:\n{lines}")
            for loss in (loss for loss in step.lost if loss.live and loss.population):
                inside = [
                    *(str(i.address) for i in loss.contents),
                    *(f"{t.root}:{i.address}" for t in loss.tenants for i in t.contents),
                ]
                root.note(f"These go with {loss.host}:\n{listed(inside)}")
            confirm(
                session,
                "Do you want to perform these actions?",
                f"{session.version().product} will perform the actions described above.",
            )
    approval.grant(stage.items)
    return bool(excess)


def _announce(root: Root, stage: Stage, planned: Planned | None, total: int, *, again: bool = False) -> bool:
    """Show a stage as it starts. The first one's diff is in the preview."""
    session, record = root.session, root.record
    if planned and session.pending_preview:
        root.previewed = planned
    session.flush_preview()
    if not stage.items:
        return True
    shown = not again and (planned is root.previewed or (planned is None and not record.stages))
    if planned and session.wants_diffs and stage.items:
        with suppress(TfstageError):  # the apply may be running, and must be followed to its end
            stage.diff = diff.body(planned.text, drift=not root.progress.host_changed and not root.waits_for)
    number = 1 + sum(earlier.status == "applied" for earlier in record.stages if earlier is not stage)
    session.view.stage(root.name, number, number + total - 1, stage, detailed=not shown)
    return True


def _forget(root: Root, step: Step, total: int) -> None:
    started, stage = time.monotonic(), Stage(step.name, "failed", list(step.items))
    if not _approve(root, step, stage, None, total):
        _announce(root, stage, None, total)
    root.record.stages.append(stage)
    edits.forget(root, [item.address for item in step.items])
    stage.status, stage.seconds = "applied", time.monotonic() - started
    root.session.count(Counts(forgotten=len(step.items)))


def _renew_tokens(root: Root, sources: Sequence[str]) -> None:
    """A destroy plan without a refresh would use the token that the last apply stored."""
    if not sources:
        return
    planned = root.engine.plan(Request("refresh-only", tuple(sources)))
    if planned.log.errors or planned.log.vanished or (planned.embedded and planned.embedded.unchanged):
        return
    stored = Inventory(root.topology, root.state())
    if not points_elsewhere(stored, sources, planned.json.refreshed_values()):
        root.check_source(planned)
        log = root.engine.follow(root.engine.start_apply(planned.file, root.apply_variables()))
        if log.errors:
            raise EngineFailed(log.errors, applying=True)
        root.written()
