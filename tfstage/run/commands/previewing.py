"""Plans every selected root, and shows the preview. `plan` ends there, and `apply` goes on from it."""

from functools import partial
from pathlib import Path

from tfstage.engine.events import Diagnostic
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.process import interrupted
from tfstage.errors import NotApplied, Refused, TfstageError
from tfstage.planner.gate.authorize import require_passed_preview
from tfstage.planner.round import Round
from tfstage.planner.rounds.first_rounds import FirstRounds, first_round
from tfstage.planner.rounds.gather import Aim
from tfstage.run.execution.retry import wait_or_raise
from tfstage.run.loop import observe_round
from tfstage.run.observer.inputs import note_stored_secrets
from tfstage.run.observer.preview_plans import plans_behind
from tfstage.run.preview import Outline
from tfstage.run.roots.root import Root
from tfstage.run.roots.schedule import Failures, run_all
from tfstage.run.run import Run


def preview_all(run: Run, *, reviewed: bool) -> tuple[bool, Failures]:
    """Plan and preview the selected roots, and return whether the run can go on, with the failures.

    If it can, the failures are of roots that it goes on without.
    """
    session, options, first = run.session, run.session.options, run.first
    failures = plan_all(run, reviewed=reviewed)
    all_or_nothing = len(run.roots) == 1 or options.request.mode == "destroy"
    if failures and (all_or_nothing or session.halted or interrupted()):
        return False, failures
    run.left_out |= {
        r.name for r in run.selected if not failures.keys().isdisjoint({r.name, *r.relations.after})
    }
    session.pending_preview = partial(Outline(run, reviewed=reviewed).show, whole=not failures)
    run.has_changes = any(map(first.has_changes, run.roots))
    if reviewed:
        run.observer.previews |= {name: plans_behind(round_) for name, round_ in first.rounds.items()}
    if reviewed or refusals(first) or len(run.roots) > 1:
        session.flush_preview()
    refused = refusals(first) or judge_previews(run)
    return not refused, failures | refused


def plan_all(run: Run, *, reviewed: bool) -> Failures:
    """Make each selected root's first round, or find out why it has to wait."""
    failures = run_all(run.session, run.selected, partial(_plan_or_wait, run, reviewed))
    needs_stages = run.first.waiting or not all(
        round_.schedule.single for round_ in run.first.rounds.values()
    )
    if needs_stages and (caution := run.session.version().caution):
        run.session.tell("", Path(), [Diagnostic("warning", caution)])
    return failures


def refusals(first: FirstRounds) -> Failures:
    return {name: round_.refusal for name, round_ in first.rounds.items() if round_.refusal}


def judge_previews(run: Run) -> Failures:
    failures: Failures = {}
    for name, root in run.roots.items():
        try:
            if name in run.observer.previews or root.record.preview:
                run.decide(require_passed_preview(root))
        except Refused as refusal:
            failures[name] = refusal
    return failures


def _plan_or_wait(run: Run, reviewed: bool, root: Root) -> None:
    name, first, destroying = root.name, run.first, root.request.mode == "destroy"
    note_stored_secrets(run, root)
    if root.request.mode == "normal" and (reason := first.reason_to_wait(root)):
        first.waiting[name] = reason
        return
    try:
        first.rounds[name] = _first_round(run, root, run.aim(run.first_stop(name), reviewed=reviewed))
    except NotApplied as error:
        if destroying and not root.state.current().resources:
            run.left_out.add(name)  # Nothing is left of it.
        elif run.session.options.command == "plan" and not destroying:
            first.waiting[name] = error.summary
        else:
            raise
    except EngineFailed as failure:
        changing = sorted(filter(first.has_changes, root.relations.after))
        if destroying or not changing or not all(error.address for error in failure.errors):
            raise
        first.waiting[name] = f"it cannot be planned before {changing[0]} is applied"


def _first_round(run: Run, root: Root, aim: Aim) -> Round:
    while True:
        try:
            return observe_round(run, root, first_round(run, root, run.first, aim))
        except TfstageError as failure:
            wait_or_raise(run, root, failure)
