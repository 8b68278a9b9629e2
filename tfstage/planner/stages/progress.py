"""Stops a run that would go round in circles."""

from tfstage.errors import NeedsPerson
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.stages.repetition import is_already_done
from tfstage.planner.stages.round import RoundPlan
from tfstage.words import listed


def standstill(inputs: PlanningInputs, plan: RoundPlan) -> NeedsPerson | None:
    """The error, if the later stages wait only for changes that this run has already made."""
    if not plan.steps:
        return NeedsPerson(
            "No stage can make progress",
            f"{listed(plan.blockers.values())}\n\nNo change would end that. Look for timestamp().",
        )
    if plan.awaited and all(is_already_done(inputs, *change) for change in plan.awaited):
        return NeedsPerson(
            "A change never settles",
            f"{listed(address for address, _ in plan.awaited)}\n\nEvery plan changes this again, so what "
            "depends on it can never be planned. Look for timestamp() or uuid(), or add the attribute that "
            "keeps changing to ignore_changes.",
        )
    return None
