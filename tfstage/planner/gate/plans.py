"""The gate's rules about a real plan. It is judged by what it holds, never by what was expected of it."""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from tfstage.changes import Invocation, Item, address_of
from tfstage.engine.plan_file import PlanFile
from tfstage.errors import NeedsPerson, Refused
from tfstage.graph.address import Address
from tfstage.planner.facts.invocations import (
    dropped_invocations,
    invocations_in,
    listed_invocations,
)
from tfstage.planner.facts.observation import items_of_plan
from tfstage.planner.facts.phase import Phase
from tfstage.planner.gate.approval import Approval
from tfstage.planner.gate.guards import Objections, Stakes, destroyed_by, doomed_by
from tfstage.planner.gate.writes import Apply, DueHook
from tfstage.planner.history import History
from tfstage.planner.hosts.parked import parked_hosts
from tfstage.planner.needs import Rule, ValuesOf, outline_of
from tfstage.planner.schedule.owed import owed_now
from tfstage.planner.schedule.resting import host_until
from tfstage.planner.schedule.teardown import collateral
from tfstage.words import listed

_CONDITION_PULLS_IN = (
    "Where the `condition` of an action_trigger names a resource, -target plans the two together, and leaves "
    "out the action. Put the condition in a local value, and refer to that."
)


class PlanContents(NamedTuple):
    """What applying a plan would do."""

    items: list[Item]
    vanished: set[Address]  # what its refresh drops from the state
    invokes: list[Invocation]
    held: Set[str]  # the addresses of all objects in it, changed or not
    drifted: Set[Address]  # what its refresh finds changed or gone


def contents_of(write: Apply) -> Rule[PlanContents]:
    """Read a plan from its own file. The step's items only lend their reasons."""
    foreseen = {(item.address, item.engine_action): item for item in write.step.items}
    seen = yield from outline_of(write.root, write.plan)
    if any(i.action == "replace" and (i.address, i.action) not in foreseen for i in items_of_plan(seen.plan)):
        seen = yield from ValuesOf(write.root, write.plan)  # Only values tell what forces a replacement.
    items = [foreseen.get((item.address, item.action), item) for item in items_of_plan(seen.plan)]
    held = {change.address for change in seen.plan.resource_changes}
    return PlanContents(items, seen.vanished, invocations_in(seen.plan), held, seen.drifted)


def invocations_of(root: str, plan: PlanFile) -> Rule[list[Invocation]]:
    return invocations_in((yield from outline_of(root, plan)).plan)


def objections_to_plan(write: Apply, contents: PlanContents, stakes: Stakes) -> Objections:
    """Object to what a plan does beyond its step. A target can pull in more, and the world can change."""
    step, touched = write.step, {address_of(item) for item in contents.items}
    affected, destroyed = touched | contents.vanished, destroyed_by(contents.items)
    stored, request = stakes.stored, stakes.consent.request
    if stakes.consent.rollback:
        yield Refused("A rollback applies no plan", "No infrastructure was changed.")
    if write.plan.log.errors or write.plan.log.met_the_stop:
        yield Refused(f"The plan of the {step.name} stage has failed", "It was not applied.")
    if step.limit is not None and step.tears_down and touched - step.limit:
        yield collateral(touched - step.limit)
    if step.limit is not None and not step.tears_down and affected - step.limit:
        yield NeedsPerson(
            f"The {step.name} stage would change more than it is meant to",
            f"{listed(map(str, affected - step.limit))}\n\n"
            "Run with the configuration and variables that were last applied.",
        )
    if early := [address for address in affected if address.block in step.deferred]:
        nodes = stored.topology.graph.nodes
        conditioned = any(a.block in nodes and nodes[a.block].pulled_in_by for a in early)
        unknown = (
            "The engine sees a dependency that tfstage does not. Apply what those resources wait for with "
            "-target, then run again."
        )
        yield NeedsPerson(
            "A stage's plan holds resources that must wait for a later stage",
            f"{listed(map(str, early))}\n\n{_CONDITION_PULLS_IN if conditioned else unknown}",
        )
    foreseen = {address for loss in stakes.losses for address in loss.takes(write.root)}
    surprises = [str(address) for address in destroyed - foreseen if stored.topology.is_host(address)]
    if surprises and request.mode != "destroy":
        yield Refused(
            "A stage's plan destroys a host that the first plan kept",
            f"{listed(surprises)}\n\nSomething changed in between. Run the command again to review it.",
        )
    if request.mode == step.request.mode == "normal" and not stakes.consent.invokes:
        renewed = {address_of(item) for item in contents.items if item.action not in ("update", "move")}
        if spared := [a for a in owed_now(stored) if str(a) in contents.held and a not in renewed]:
            yield Refused(
                "This plan leaves out replacements that an earlier run has made due",
                f"{listed(map(str, spared))}\n\nApplying it would lose them. Make the plan with tfstage.",
            )
    for old in destroyed.intersection(parked_hosts(stored)) if request.mode == "normal" else ():
        if request.narrowed:
            yield Refused(f"Only a whole run deletes {old}", "Run without -target or -exclude.")
        if host_until(stored, stakes.consent.until, old) < Phase.RETIRE:
            yield Refused(f"The upgrade rests, so {old} stays", "To delete it, add --until=retire.")


def objections_to_actions(
    contents: PlanContents, probed: Sequence[Invocation], history: History
) -> Objections:
    """Object if a plan lacks an action that one pass would run, or has one that has run already."""
    if dropped := dropped_invocations(probed, contents.invokes, contents.items):
        lines = listed_invocations(dropped)
        yield NeedsPerson(
            "A stage's plan has changes without their actions", f"{lines}\n\n{_CONDITION_PULLS_IN}"
        )
    if repeated := set(contents.invokes).intersection(history.premature_actions):
        yield NeedsPerson("A retry would invoke an action again", about_repeating(repeated))


def about_repeating(actions: Iterable[Invocation]) -> str:
    lines = listed_invocations(actions)
    return f"{lines}\n\nThese have run, but their triggers then failed. The next apply runs them again."


def due_hooks(plan: Apply, items: Sequence[Item], stakes: Stakes, approval: Approval) -> list[DueHook]:
    """The before_destroy of each host that a plan destroys or begins to empty, innermost first."""
    destroyed = destroyed_by(items)
    begun = [
        o for o in stakes.losses if not o.parked and (plan.step.tears_down or destroyed & o.takes(plan.root))
    ]
    outer = {(loss.root, loss.host) for loss in begun}
    doomed = doomed_by(items, stakes._replace(losses=begun)) if destroyed else []
    return [
        DueHook(stored.root, entry, given.before_destroy, stored.objects[address])
        for stored, address in sorted(doomed, key=lambda found: (found[0].root, found[1]) in outer)
        for entry, given in stored.entries_for(address).items()
        if given.before_destroy and not approval.was_half_made(address)
    ]
