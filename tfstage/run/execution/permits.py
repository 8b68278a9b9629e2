"""Takes a write to the gate, and the gate's question to the person at the prompt. It decides nothing."""

from collections.abc import Callable, Sequence

from tfstage.changes import Item
from tfstage.planner.gate.authorize import authorize
from tfstage.planner.gate.writes import NotApproved, Permit, PlanAgain, Question, Write
from tfstage.planner.history import Approved, Permitted
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.round import Round
from tfstage.report.terminal.summary import losses_in_one_line
from tfstage.run.prompt import confirm
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.words import listed

Show = Callable[[], None]


def verdict_on(run: Run, write: Write, round_: Round | None, show: Show) -> Permit[Write] | PlanAgain:
    """Get a write past the gate. `show` puts it before a person's eyes, if it goes beyond the approval."""
    root = run.roots[write.root]
    try:
        while isinstance(verdict := run.decide(authorize(write, run, round_)), Question):
            with run.session.view.lock:
                run.session.flush_preview()
                show()
                _ask(run, root, verdict, round_.losses if round_ else [])
    except NotApproved:
        show()
        raise
    if isinstance(verdict, Permit):
        root.history.add(Permitted(verdict.items))
    return verdict


def permit_for(
    run: Run, write: Write, round_: Round | None = None, show: Show = lambda: None
) -> Permit[Write]:
    """Get the permit for a write that cannot go out of date.

    That is any write but a plan that destroys something.
    """
    verdict = verdict_on(run, write, round_, show)
    assert isinstance(verdict, Permit)
    return verdict


def _ask(run: Run, root: Root, question: Question, losses: Sequence[Loss]) -> None:
    """Ask the person, and raise unless the answer is yes."""
    if lines := listed(f"{item.address}: {item.action}" for item in question.items):
        root.view.note(f"These changes were not in the plan that you approved:\n{lines}")
    if question.objects:
        root.view.note(f"These would be deleted too:\n{listed(map(str, question.objects))}")
    if question.values:
        root.view.note(f"These values differ from the plan that you approved:\n{question.values}")
    live = [loss for loss in losses if loss.live]
    for loss in live:
        if going := [part.label(i.address) for part in loss.parts for i in (*part.contents, *part.blind)]:
            root.view.note(f"These go with {loss.host}:\n{listed(going)}")
    if line := losses_in_one_line([root.record]):
        root.view.note(line)
    detail = f"{run.session.version().product} will perform the actions described above."
    confirm(run.session, "Do you want to perform these actions?", detail)
    root.history.add(Approved(question.items, question.objects, question.changes))
    for part in (part for loss in live for part in loss.parts):
        shown = [Item(str(instance.address), "recreate") for instance in (*part.contents, *part.blind)]
        run.roots[part.root].history.add(Approved(shown))
