"""The loop in one root: look, take the steps that the planner gives, and look again."""

from tfstage.engine.client import EngineFailed
from tfstage.errors import NeedsPerson
from tfstage.planner.stages.shortcuts import Forecast, forecast
from tfstage.run.adopt import adopt_existing
from tfstage.run.look import look
from tfstage.run.retry import with_retries
from tfstage.run.root import Root
from tfstage.run.steps import carry_out

_MOST_ROUNDS = 100  # a last resort: the planner stops a round that makes no progress


def converge(root: Root, *, fresh: bool) -> None:
    """`fresh`: the round that was made for the preview still holds."""
    unused = [root.round] if fresh and root.round else []
    expected: list[Forecast | None] = []

    def one_round() -> bool:
        if not unused:
            root.session.may_start()
        root.round = round_ = (
            unused.pop() if unused else look(root, expected=expected.pop() if expected else None)
        )
        if round_.refusal:
            raise round_.refusal
        if not root.session.pending_preview:
            root.warn_of(round_.course.warnings)
        course = round_.course
        try:
            for index, step in enumerate(course.steps):
                ahead = sum(bool(later.items) for later in course.steps[index + 1 :]) + len(course.later)
                carry_out(root, round_, step, 1 + ahead)
        except EngineFailed as failure:
            root.progress.still_deferred = course.blockers
            if not (root.session.options.own.adopt and adopt_existing(root, failure)):
                raise
            return False
        root.progress.still_deferred = {}
        expected.append(None if root.request.narrowed else forecast(root.topology, course))
        return course.final

    for _ in range(_MOST_ROUNDS):
        if with_retries(root, one_round):
            return
    raise NeedsPerson(
        f"The run has not ended after {_MOST_ROUNDS} rounds", "Run `tfstage plan` to see what keeps changing."
    )
