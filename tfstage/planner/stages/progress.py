"""Stops a run that would go round in circles."""

from collections.abc import Collection

from tfstage.errors import NeedsPerson
from tfstage.graph.address import parse_address
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.stages.round import RoundPlan
from tfstage.planner.stages.selection import is_volatile
from tfstage.words import listed


def standstill(
    inputs: PlanningInputs, plan: RoundPlan, done: Collection[tuple[str, str]]
) -> NeedsPerson | None:
    """The error, if the later stages wait only for changes that this run has already made."""

    def repeated(address: str, action: str) -> bool:
        made = (address, "create") in done or (address, "replace") in done
        return (address, action) in done or (
            made and (action in ("create", "replace") or is_volatile(inputs, parse_address(address).block))
        )

    if not plan.steps:
        return NeedsPerson(
            "No stage can make progress",
            f"{listed(plan.blockers.values())}\n\nNo change would end that. Look for timestamp().",
        )
    if plan.awaited and all(repeated(*change) for change in plan.awaited):
        return NeedsPerson(
            "A change never settles",
            f"{listed(address for address, _ in plan.awaited)}\n\nEvery plan changes this again, so what "
            "depends on it can never be planned. Look for timestamp() or uuid(), or add the attribute that "
            "keeps changing to ignore_changes.",
        )
    return None
