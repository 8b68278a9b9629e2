"""The loop: observe, schedule, authorize, write. Every command that writes goes through it, root by root."""

from contextlib import ExitStack

from tfstage.engine.plan_file import EngineFailed
from tfstage.errors import NeedsPerson, TfstageError
from tfstage.planner.gate.writes import Edit
from tfstage.planner.history import Began, Retried, RoundEnded, Scanned, Waited
from tfstage.planner.needs import Rule
from tfstage.planner.round import Round
from tfstage.planner.rounds.from_probe import Aim
from tfstage.planner.rounds.next_round import next_round
from tfstage.planner.schedule.repair import may_leave_a_journal
from tfstage.planner.schedule.steps import PlanStep
from tfstage.run.execution.adoption import adopt_after
from tfstage.run.execution.edits import convert_state, repair_after, repair_state, take_edit_step, write_edit
from tfstage.run.execution.permits import permit_for
from tfstage.run.execution.retry import wait_or_raise
from tfstage.run.execution.steps import take_plan_step
from tfstage.run.roots.root import Root
from tfstage.run.run import Run

_MOST_ROUNDS = 100  # This is a last resort. The planner stops a round that makes no progress.


def converge(run: Run, root: Root, aim: Aim, first: Round | None = None) -> None:
    """Take rounds in one root until one is final.

    `first` is the round that was previewed, if it still holds.
    """
    root.history.add(Began())
    previous: Round | None = None
    while not (previous and previous.schedule.final):
        _require_progress(root)
        try:
            run.session.may_start()
            round_ = first or observe_round(run, root, next_round(run, root, aim, previous))
            _take_steps(run, root, round_)
            first, previous = None, round_
        except TfstageError as failure:
            first = previous = None
            _recover(run, root, failure)
    if may_leave_a_journal(previous.facts, previous.schedule):
        repair_state(run, root)


def observe_round(run: Run, root: Root, rule: Rule[Round]) -> Round:
    """Observe and schedule. The rule asks the observer for all that it needs."""
    round_ = run.decide(rule)
    for scan in round_.scans:
        root.history.add(Scanned(scan))
        root.record.remains.append(scan.remains)
    return round_


def _take_steps(run: Run, root: Root, round_: Round) -> None:
    """Authorize and write the steps of a round.

    Each step gets a permit from the gate for each write that it hands to the writer.
    """
    if round_.refusal:
        raise round_.refusal
    if not run.session.pending_preview:
        root.view.warn_of(round_.schedule.warnings)
    if not round_.schedule.single:
        for stored in round_.states:
            convert_state(run, run.roots[stored.root], stored)
    try:
        if round_.schedule.rest_edit:
            run.session.flush_preview()
            write_edit(run, permit_for(run, Edit(root.name, "rest", round_.schedule.rest_edit), round_))
        with ExitStack() as undo:
            for step in round_.schedule.steps:
                run.session.may_start()
                if isinstance(step, PlanStep):
                    take_plan_step(run, round_, step, undo)
                else:
                    take_edit_step(run, round_, step)
    except EngineFailed:
        root.history.add(RoundEnded(round_.schedule, failed=True))
        raise
    root.history.add(RoundEnded(round_.schedule))


def _recover(run: Run, root: Root, failure: TfstageError) -> None:
    """Adopt and repair after a failure. Then wait for another attempt, or raise if there is to be none."""
    try:
        is_mended = adopt_after(run, root, failure)
    finally:
        repair_after(run, root, failure)
    if not is_mended:
        wait_or_raise(run, root, failure)


def _require_progress(root: Root) -> None:
    tries = len(root.history.of(Retried)) + len(root.history.of(Waited))
    if len(root.history.of(RoundEnded)) - tries >= _MOST_ROUNDS:
        raise NeedsPerson(
            f"The run has not ended after {_MOST_ROUNDS} rounds",
            f"To see what keeps changing, run:\n\n  {root.commands.for_the_root('plan')}",
        )
