"""Carries out a step that has a plan: prepare the state, plan, pass the gate, apply."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from tfstage.changes import Stage
from tfstage.engine.client import ApplyFailed, as_planned
from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.process import interrupted, raise_if_interrupted
from tfstage.engine.request import Request
from tfstage.engine.state import prior_state_in
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import TfstageError
from tfstage.graph.address import Address
from tfstage.planner.facts.endpoints import points_elsewhere
from tfstage.planner.facts.invocations import listed_invocations, missed_invocations
from tfstage.planner.gate.deletions import deletions_to_check, false_deletions
from tfstage.planner.gate.writes import Apply, Edit, Expected, Permit
from tfstage.planner.history import Applied, OutputsKnown, StageEnded
from tfstage.planner.hosts.inside_wording import disks_left
from tfstage.planner.needs import PlanOf, outline_of
from tfstage.planner.round import Round
from tfstage.planner.rounds.next_round import plan_for
from tfstage.planner.schedule.steps import PlanStep
from tfstage.planner.schedule.teardown import progress_of_emptying
from tfstage.run.consequences import show_late_charts
from tfstage.run.execution.announce import StageDisplay, announce
from tfstage.run.execution.edits import edits_before, write_edit
from tfstage.run.execution.permits import permit_for, verdict_on
from tfstage.run.execution.readiness import wait_for_changed_hosts, wait_for_used_hosts
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.words import listed


def take_plan_step(run: Run, round_: Round, step: PlanStep, undo: ExitStack) -> None:
    """Take one step. `undo` gets what is to be taken back once its round has ended."""
    root, display = run.roots[step.root], StageDisplay(run, round_, step)
    _prepare(run, round_, step)
    permit = _permitted_plan(run, round_, step, display)
    if free_before(run, round_, permit, undo):
        permit = _permitted_plan(run, round_, step, display)  # That may have taken long.
    plan = as_planned(permit.write.plan)
    if plan.does_nothing and plan.embedded:
        root.history.add(OutputsKnown(plan.embedded.outputs))
        display.show(permit.write)
        return
    wait_for_used_hosts(run, root, permit.items)
    _apply(run, round_, permit, display)
    wait_for_changed_hosts(root, permit.items)


def _prepare(run: Run, round_: Round, step: PlanStep) -> None:
    """Make a step's edits and renew its tokens. Nothing is written before the step has been approved."""
    edits = edits_before(run, round_, step)
    if not (edits or step.tokens):
        return
    cannot_be_planned = step.plans_after_an_edit or any(edit.change.stop == "lift" for edit in edits)
    stage: Permit[Expected] | Permit[Apply]
    if cannot_be_planned or step.tokens or run.roots[step.root].manner == "auto":
        show = partial(announce, run, round_, step, Stage(step.name, "planned", list(step.items)), again=True)
        stage = permit_for(run, Expected(step.root, step.items, step), round_, show)
    else:
        stage = _permitted_plan(run, round_, step, StageDisplay(run, round_, step))
    if cannot_be_planned or step.tokens:
        run.session.flush_preview()
    for edit in edits:
        write_edit(run, permit_for(run, replace(edit, stage=stage), round_))
    _renew_tokens(run, round_, step)


def _permitted_plan(run: Run, round_: Round, step: PlanStep, display: StageDisplay) -> Permit[Apply]:
    """Plan a step, and get that plan past the gate. A new plan must fit the same approval."""
    while True:
        write = run.decide(plan_for(step))
        show_late_charts(run, round_, write)
        verdict = verdict_on(run, write, round_, partial(display.show, write, again=True))
        if isinstance(verdict, Permit):
            return verdict
        run.observer.forget(run.roots[step.root])
        _renew_tokens(run, round_, step)


def _apply(run: Run, round_: Round, permit: Permit[Apply], display: StageDisplay) -> None:
    """Apply a plan, and note what that did, also if it failed."""
    step, plan = permit.write.step, as_planned(permit.write.plan)
    root, schedule = run.roots[step.root], round_.schedule
    stage, started = display.stage_of(permit.write), time.monotonic()
    stored, before, began = round_.stored_in(step.root), b"", time.time()
    if checked := deletions_to_check(stored, permit.items, round_.losses):
        before = prior_state_in(plan.file) if plan.embedded else root.state.read_again()
    log = run.writer.apply(permit, meanwhile=partial(display.show, permit.write))
    root.view.warn(log.warnings)
    run.observer.release_plans(root)
    if missed := missed_invocations(stage.invokes, log):  # The engine exits 0 if a signal cuts one short.
        lines = listed_invocations(missed)
        why = "A retry would leave it out, so there is none."
        log.errors.append(Diagnostic("error", "An action did not finish", f"{lines}\n\n{why}"))
    applied = Applied(step, permit.items, log, stage.invokes, schedule.final and step is schedule.steps[-1])
    root.history.add(applied)
    root.history.add(OutputsKnown(log.outputs or {}))
    try:
        if checked and not (root.history.is_unsaved or interrupted()):
            _put_back(run, root, run.decide(false_deletions(stored, checked, began)), before, log)
    finally:
        stage.status, stage.seconds = "failed" if log.errors else "applied", time.monotonic() - started
        if stage.has_work:
            root.history.add(StageEnded(stage))
    note_disks(root, applied)
    if log.errors:
        if run.session.record.state_saved:
            raise_if_interrupted()
        with suppress(TfstageError):
            run.observer.values(root, plan)  # It learns the sensitive variables, which an error may quote.
        raise ApplyFailed(log.errors, plan)
    if not applied.is_last:
        root.state.prefetch()


def _put_back(run: Run, root: Root, dropped: Sequence[Address], before: bytes, log: Log) -> None:
    """Put back what an apply has dropped from the state without deleting it, and correct its log."""
    if not dropped:
        return
    change = StateEdit(returns=dropped, imported_from=before)
    write_edit(run, permit_for(run, Edit(root.name, "put back", change)))
    addresses = set(map(str, dropped))
    log.completed[:] = [done for done in log.completed if done.resource.addr not in addresses]
    detail = f"{listed(addresses)}\n\nThese may still exist, so they are back in the state."
    log.errors.append(Diagnostic("error", "The cluster does not confirm a deletion", detail))


def _renew_tokens(run: Run, round_: Round, step: PlanStep) -> None:
    """Read the providers' tokens again. A destroy plan without a refresh would use those in the state.

    Every step does this, however recent the last time was. A cached token may have had only seconds left,
    and with an expired one Helm reports an uninstall that it has not made.
    """
    if not step.tokens:
        return
    root, request = run.roots[step.root], Request("refresh-only", tuple(step.tokens))
    plan = as_planned(run.observer.fetch(PlanOf(root.name, request)))
    if plan.log.errors or (plan.embedded and plan.embedded.unchanged):
        return
    if run.decide(outline_of(root.name, plan)).vanished:
        return
    if points_elsewhere(root.stored(), step.tokens, plan.refreshed_values()):
        return
    renewal = Apply(PlanStep(root.name, "credentials", request, [], limit=frozenset()), plan)
    if errors := run.writer.apply(permit_for(run, renewal, round_)).errors:
        raise ApplyFailed(errors, plan)


def free_before(run: Run, round_: Round, stage: Permit[Apply], undo: ExitStack) -> bool:
    """Free the load balancers of each cluster that a stage takes from. Tell whether there was such a one."""
    has_freed = False
    for loss in round_.going:
        scan = run.roots[loss.root].history.scans.get(loss.deleted_at)
        if not (scan and scan.remains.deletes_load_balancers):
            continue
        if progress_of_emptying(loss, stage.write.root, stage.items) != "none":
            from tfstage.run.execution.freeing import Freer  # This loads lightkube.

            run.session.flush_preview()
            run.writer.run_hooks(stage)  # A host's before_destroy may delete them itself.
            cluster = replace(scan.cluster, loss=loss) if loss.is_retiring else scan.cluster
            Freer(run, round_, stage, cluster, undo).free()
            has_freed = True
    return has_freed


def note_disks(root: Root, applied: Applied) -> None:
    """Say which disks the clusters that an apply has deleted leave in the cloud."""
    deleted = applied.completed("delete")
    for scan in root.history.scans.values():
        is_gone = scan.cluster.loss.deleted_at in deleted
        if is_gone and (text := disks_left(scan.remains)):
            root.view.note(text)
