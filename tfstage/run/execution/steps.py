"""Carries out a step that has a plan: prepare the state, plan, pass the gate, apply."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tfstage.changes import Stage
from tfstage.engine.client import ApplyFailed, as_planned
from tfstage.engine.events import Diagnostic
from tfstage.engine.process import raise_if_interrupted
from tfstage.engine.request import Request
from tfstage.errors import TfstageError
from tfstage.planner.facts.endpoints import points_elsewhere
from tfstage.planner.facts.invocations import listed_invocations, missed_invocations
from tfstage.planner.gate.writes import Apply, Expected, Permit
from tfstage.planner.history import Applied, Freed, OutputsKnown, StageEnded
from tfstage.planner.hosts.inside_wording import disks_left
from tfstage.planner.needs import PlanOf
from tfstage.planner.round import Round
from tfstage.planner.rounds.next_round import plan_for
from tfstage.planner.schedule.steps import PlanStep
from tfstage.planner.schedule.teardown import progress_of_emptying
from tfstage.run.execution.announce import StageDisplay, announce
from tfstage.run.execution.edits import edits_before, write_edit
from tfstage.run.execution.permits import permit_for, verdict_on
from tfstage.run.execution.readiness import wait_for_changed_hosts, wait_for_used_hosts
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


def take_plan_step(run: Run, round_: Round, step: PlanStep) -> None:
    root, display = run.roots[step.root], StageDisplay(run, round_, step)
    _prepare(run, round_, step)
    permit = _permitted_plan(run, round_, step, display)
    if free_before(run, round_, permit):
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
    log = run.writer.apply(permit, meanwhile=partial(display.show, permit.write))
    root.view.warn(log.warnings)
    if missed := missed_invocations(stage.invokes, log):  # The engine exits 0 if a signal cuts one short.
        lines = listed_invocations(missed)
        why = "A retry would leave it out, so there is none."
        log.errors.append(Diagnostic("error", "An action did not finish", f"{lines}\n\n{why}"))
    applied = Applied(step, permit.items, log, stage.invokes, schedule.final and step is schedule.steps[-1])
    stage.status, stage.seconds = "failed" if log.errors else "applied", time.monotonic() - started
    root.history.add(applied)
    root.history.add(OutputsKnown(log.outputs or {}))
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


def _renew_tokens(run: Run, round_: Round, step: PlanStep) -> None:
    """Read the providers' tokens again. A destroy plan without a refresh would use those in the state."""
    if not step.tokens:
        return
    root, request = run.roots[step.root], Request("refresh-only", tuple(step.tokens))
    plan = as_planned(run.observer.fetch(PlanOf(root.name, request)))
    if plan.log.errors or plan.log.vanished or (plan.embedded and plan.embedded.unchanged):
        return
    if points_elsewhere(root.stored(), step.tokens, plan.json.refreshed_values()):
        return
    renewal = Apply(PlanStep(root.name, "credentials", request, [], limit=frozenset()), plan)
    if errors := run.writer.apply(permit_for(run, renewal, round_)).errors:
        raise ApplyFailed(errors, plan)


def free_before(run: Run, round_: Round, stage: Permit[Apply]) -> bool:
    """Free the load balancers that are due before a stage, and tell whether any cluster had its turn.

    That is done before a cluster's contents go, and once more before their controller does.
    """
    has_freed = False
    for loss in round_.losses:
        history = run.roots[loss.root].history
        scan, earlier = history.scans.get(loss.host), [e for e in history.of(Freed) if e.host == loss.host]
        if not (scan and scan.remains.deletes_load_balancers) or any(event.for_good for event in earlier):
            continue
        progress = progress_of_emptying(loss, stage.write.root, stage.items)
        if progress == "end" or (progress == "contents" and not earlier):
            from tfstage.run.execution.freeing import free_load_balancers  # This loads lightkube.

            run.session.flush_preview()
            run.writer.run_hooks(stage)  # A host's before_destroy may delete them itself.
            has_any = free_load_balancers(run, round_, stage, scan.cluster)
            history.add(Freed(loss.host, for_good=progress == "end" or not has_any))
            has_freed = True
    return has_freed


def note_disks(root: Root, applied: Applied) -> None:
    """Say which disks the clusters that an apply has deleted leave in the cloud."""
    deleted = applied.completed("delete")
    for scan in root.history.scans.values():
        is_gone = scan.cluster.loss.deleted_at in deleted
        if is_gone and (text := disks_left(scan.remains)):
            root.view.note(text)
