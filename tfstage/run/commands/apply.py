"""`tfstage plan`, `tfstage apply` and `tfstage destroy`."""

from tfstage.planner.history import Approved
from tfstage.remains import deleted_first
from tfstage.run.commands.previewing import preview_all
from tfstage.run.commands.waves import apply_all
from tfstage.run.ending.next_command import apply_the_plan
from tfstage.run.planfile.save import save_plan
from tfstage.run.prompt import confirm
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.schedule import Failures
from tfstage.run.run import Run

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
        question, detail = _QUESTIONS[options.request.mode]
        confirm(session, question, detail.format(session.version().product))
    for root in run.roots.values():
        items = [item for stage in root.record.preview for item in stage.items]
        root.history.add(Approved(items, deleted_first(root.record.remains)))
    return failures | apply_all(run)
