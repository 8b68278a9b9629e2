"""`tfstage plan`, `tfstage apply` and `tfstage destroy`."""

from functools import partial
from pathlib import Path

from tfstage.engine.events import Diagnostic
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.process import interrupted
from tfstage.errors import NotApplied, Refused, TfstageError
from tfstage.planner.gate.authorize import require_passed_preview
from tfstage.planner.history import Approved
from tfstage.planner.round import Round
from tfstage.planner.rounds.first_rounds import FirstRounds, first_round
from tfstage.planner.rounds.from_probe import Aim
from tfstage.remains import deleted_first
from tfstage.report.terminal.summary import losses_in_one_line
from tfstage.run.commands.waves import apply_all, leave_out_if_waiting
from tfstage.run.consequences import add_consequences
from tfstage.run.ending.next_command import apply_the_plan
from tfstage.run.execution.retry import wait_or_raise
from tfstage.run.loop import observe_round
from tfstage.run.observer.inputs import check_stored_inputs
from tfstage.run.observer.preview_plans import plans_behind
from tfstage.run.planfile.save import save_plan
from tfstage.run.preview import PreviewStages
from tfstage.run.prompt import confirm
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.root import Root
from tfstage.run.roots.side_by_side import Failures, run_all
from tfstage.run.run import Run
from tfstage.run.standing import open_with_upgrades

_QUESTIONS = {
    "normal": ("Do you want to perform these actions?", "{} will perform the actions described above."),
    "destroy": (
        "Do you really want to destroy all resources?",
        "{} will destroy what is shown above. There is no undo.",
    ),
    "refresh-only": (
        "Would you like to update the state to reflect these detected changes?",
        "No real infrastructure is changed. There is no undo.",
    ),
}


def plan(run: Run) -> Failures:
    session, out = run.session, run.session.options.out
    open_roots(run)
    can_go_on, failures = preview_all(run, reviewed=True)
    if can_go_on:
        _say_what_is_lost(run)
    if can_go_on and out and not failures:
        save_plan(run)
        hint = f"\n\nTo apply it, run:\n    {apply_the_plan(run)}"
        session.view.note(
            "", f"Saved the plan to: {out}{'' if session.environ.get('TF_IN_AUTOMATION') else hint}"
        )
    return failures


def apply(run: Run) -> Failures:
    session, options = run.session, run.session.options
    open_roots(run)
    reviewed = not options.auto_approve or session.wants_reports or bool(session.settings.policy)
    can_go_on, failures = preview_all(run, reviewed=reviewed)
    if not can_go_on:
        return failures
    if run.has_changes and not options.auto_approve:
        for name, failure in failures.items():
            run.roots[name].view.note(f"This root could not be planned, and is left out: {failure.summary}")
        _say_what_is_lost(run)
        question, detail = _QUESTIONS[options.request.mode]
        confirm(session, question, detail.format(session.version().product))
    for root in run.roots.values():
        items = [item for stage in root.record.preview for item in stage.items]
        root.history.add(Approved(items, deleted_first(root.record.remains)))
    return failures | apply_all(run)


def _say_what_is_lost(run: Run) -> None:
    """Say it once more, since a terminal shows only the end of a preview."""
    if line := losses_in_one_line([root.record for root in run.roots.values()]):
        run.session.view.note("", line)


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
    session.pending_preview = partial(PreviewStages(run, reviewed=reviewed).show, whole=not failures)
    if stopped := run_all(
        session, list(run.roots.values()), partial(add_consequences, run, reviewed=reviewed), "any"
    ):
        return False, failures | stopped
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
    open_with_upgrades(run)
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
    if leave_out_if_waiting(run, root):
        return
    check_stored_inputs(run, root)
    if root.request.mode == "normal" and (reason := first.reason_to_wait(root)):
        first.waiting[name] = reason
        return
    try:
        first.rounds[name] = _first_round(run, root, run.aim(run.until_now(name), reviewed=reviewed))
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
