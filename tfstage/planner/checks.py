"""Checks on what really happened, against what the course expected."""

from collections.abc import Collection, Sequence

from tfstage.changes import DESTRUCTIVE, Item, address_of, is_deposed
from tfstage.engine.events import Log
from tfstage.engine.plan import Plan
from tfstage.engine.state import State
from tfstage.errors import NeedsPerson, Refused
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.topology import Topology
from tfstage.planner.stages.round import RoundPlan, Step
from tfstage.planner.stages.teardown import refuse_collateral
from tfstage.words import listed


def check_stage(topology: Topology, step: Step, items: Sequence[Item], vanished: Collection[str]) -> None:
    """A targeted plan can reach further than its targets, and the world can change after the probe."""
    touched = {address_of(item) for item in items}
    if step.limit is not None and step.tears_down:
        return refuse_collateral(touched - step.limit)
    if step.limit is not None and (beyond := (touched | set(map(parse_address, vanished))) - step.limit):
        raise NeedsPerson(
            f"The {step.name} stage would change more than it is meant to",
            f"{listed(map(str, beyond))}\n\nRun with the configuration and variables that were last applied.",
        )
    if early := [str(a) for a in touched | set(map(parse_address, vanished)) if a.block in step.deferred]:
        raise NeedsPerson(
            "A stage's plan holds resources that must wait for a later stage",
            f"{listed(early)}\n\nThe engine sees a dependency that tfstage does not. Apply what those "
            "resources wait for with -target, then run again.",
        )
    expected = {
        address_of(item) for item in step.items if item.action in DESTRUCTIVE and not is_deposed(item)
    }
    lost = {address_of(item) for item in items if item.action in DESTRUCTIVE and not is_deposed(item)}
    if surprises := [str(address) for address in lost - expected if topology.is_host(address)]:
        raise Refused(
            "A stage's plan destroys a host that the first plan kept",
            f"{listed(surprises)}\n\nSomething changed in between. Run the command again to review it.",
        )
    return None


def check_gone(step: Step, state: State) -> None:
    """Contents are forgotten only after the deletion of their host, which is the proof that they are gone."""
    stored = {instance.address for instance in state.instances()}
    if standing := [str(loss.host) for loss in step.lost if loss.live and loss.host in stored]:
        raise NeedsPerson(
            f"{standing[0]} has not been deleted", "Its contents stay in the state. Run the command again."
        )


def check_progress(course: RoundPlan, done: Collection[tuple[str, str]], volatile: Collection[str]) -> None:
    """Stop if the later stages wait only for changes that this run has already made."""

    def repeated(address: str, action: str) -> bool:
        made = (address, "create") in done or (address, "replace") in done
        return (address, action) in done or (
            made and (action in ("create", "replace") or address in volatile)
        )

    if not course.steps:
        raise NeedsPerson(
            "No stage can make progress",
            f"{listed(course.blockers.values())}\n\nNo change would end that. Look for timestamp().",
        )
    if course.awaited and all(repeated(*change) for change in course.awaited):
        raise NeedsPerson(
            "A change never settles",
            f"{listed(address for address, _ in course.awaited)}\n\nEvery plan changes this again, so what "
            "depends on it can never be planned. Look for timestamp() or uuid(), or add the attribute that "
            "keeps changing to ignore_changes.",
        )


def touched_by(plan: Log | Plan) -> set[Address]:
    """The addresses at which applying a plan may add, remove or taint an object."""
    if isinstance(plan, Plan):
        changes = [change for change in plan.resource_changes if change.pending]
        texts = [
            text for c in (*changes, *plan.resource_drift) for text in (c.address, c.previous_address) if text
        ]
    else:
        texts = [
            *plan.vanished,
            *(r.addr for c in plan.changes for r in (c.resource, c.previous_resource) if r),
        ]
    return set(map(parse_address, texts))


def foreign_changes(before: State, after: State, explained: Collection[Address]) -> list[str]:
    """Objects that came, went or were tainted although the applied plan had nothing to do with them."""
    old, new = (
        {(i.address, i.tainted) for i in state.instances() if i.address.managed} for state in (before, after)
    )
    return sorted({str(address) for address, _ in old ^ new if address not in explained})
