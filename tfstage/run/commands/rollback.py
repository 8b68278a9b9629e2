"""`tfstage rollback`."""

from tfstage.changes import Stage
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.planner.facts.phase import Phase
from tfstage.planner.gate.authorize import authorize
from tfstage.planner.gate.writes import Edit, Question
from tfstage.planner.history import Approved
from tfstage.planner.round import Round
from tfstage.planner.rounds.next_round import rollback_round
from tfstage.planner.schedule.rollback import warning_about
from tfstage.planner.schedule.steps import EditStep
from tfstage.run.loop import converge
from tfstage.run.prompt import confirm
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.root import Root
from tfstage.run.roots.side_by_side import Failures
from tfstage.run.run import Run
from tfstage.words import listed


def rollback(run: Run, *, address: str) -> Failures:
    open_roots(run)
    only = parse_address(address) if address else None
    rounds = {root: run.decide(rollback_round(run, root, only)) for root in run.selected}
    rounds = {root: round_ for root, round_ in rounds.items() if round_.schedule.steps}
    if not rounds:
        raise _nothing_to_swap(run, address)
    for root, round_ in rounds.items():
        _preview_and_approve(run, root, round_)
        converge(run, root, run.aim(Phase.RETIRE), round_)
        root.record.status, run.has_changes = "applied", True
    command = run.session.record.next_command = run.commands.after_a_rollback
    run.session.view.note(
        "",
        "No infrastructure was changed. Bring back the earlier configuration and variables.\n"
        f"Keep any new name of a block, with its `moved` block. Then run:\n  {command}",
    )
    return {}


def _preview_and_approve(run: Run, root: Root, round_: Round) -> None:
    """Show a rollback that the gate has no objection to, and ask the person if there is one to ask."""
    steps = [step for step in round_.schedule.steps if isinstance(step, EditStep)]
    edits = [Edit(step.root, step.purpose, step.change) for step in steps]
    verdicts = [run.decide(authorize(edit, run, round_)) for edit in edits]
    swap = steps[-1].change
    root.record.preview = [Stage("rollback", "planned", list(steps[-1].items))]
    root.view.note(f"These go back to their own address:\n{listed(map(str, swap.restores))}")
    if swap.untaints:
        root.view.note(f"These lose their taint:\n{listed(map(str, swap.untaints))}")
    for step in steps:
        if again := [*step.change.taints, *step.change.replacements]:
            run.roots[step.root].view.note(f"The next apply replaces these again:\n{listed(map(str, again))}")
        if outdated := listed(map(str, step.change.outdates)):
            run.roots[step.root].view.note(
                f"The next apply updates these, in case only the new host got a change:\n{outdated}"
            )
    root.view.warn_of(warning_about(root.stored(), swap, root.commands))
    if root.manner == "prompt":
        confirm(run.session, "Do you want to roll back?", "The next apply destroys the successors.")
    for edit, verdict in zip(edits, verdicts, strict=True):
        if isinstance(verdict, Question):
            run.roots[edit.root].history.add(Approved(verdict.items))


def _nothing_to_swap(run: Run, address: str) -> TfstageError:
    parked = [str(old) for root in run.selected for old in root.stored().parked]
    summary = (
        f"{address} is not parked" if address else "Nothing is parked, so there is nothing to go back to"
    )
    if parked:
        return TfstageError(summary, f"These are:\n\n{listed(parked)}")
    return TfstageError(summary, "To undo a change that has finished, apply the earlier configuration.")
