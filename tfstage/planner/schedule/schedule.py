"""The one route from the facts of a round to its schedule, for `plan`, `apply` and `destroy` alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tfstage.catalog.hosts import needs_nodes
from tfstage.engine.request import Request
from tfstage.graph.address import Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.disposal import refuse_forgetting_a_guess, wants_drain
from tfstage.planner.hosts.losses import Loss, external_loss, find_losses, losses_of
from tfstage.planner.hosts.parked import parked_hosts
from tfstage.planner.schedule.applying import schedule_apply
from tfstage.planner.schedule.deferral import Deferral, defer
from tfstage.planner.schedule.destroying import doomed_objects, fatal_errors, schedule_destroy
from tfstage.planner.schedule.extra_plans import config_only_request, unplanned_blocks, wants_config_only_plan
from tfstage.planner.schedule.going_back import triggers_first
from tfstage.planner.schedule.repair import repair_first
from tfstage.planner.schedule.retiring import retiring_losses, with_destroy_provisioners
from tfstage.planner.schedule.steps import PlanStep, Schedule, Step
from tfstage.planner.schedule.targets import batches, collapse


class Assessment(NamedTuple):
    """What a probe means: the hosts that it loses, what must wait, and the errors that no stage cures."""

    losses: Sequence[Loss]
    deferral: Deferral
    first: Schedule | None = None  # a round that comes before all else, such as a repair


def assess(facts: Facts) -> Assessment:
    if first := repair_first(facts) or triggers_first(facts):  # The probe is of a state that will not stay.
        return Assessment([], Deferral({}, set(), []), first)
    if facts.request.mode == "normal":
        losses = find_losses(facts)
        refuse_forgetting_a_guess(facts, losses)
        return Assessment(losses, defer(facts, losses))
    if facts.request.mode == "refresh-only":
        return Assessment([], Deferral({}, set(), list(facts.probe.errors)))
    losses = [*external_loss(facts), *losses_of(facts, doomed_objects(facts))]
    refuse_forgetting_a_guess(facts, losses)
    return Assessment(losses, Deferral({}, set(), fatal_errors(facts, losses)))


def config_only_plan_for(facts: Facts, found: Assessment, *, reviewed: bool) -> Request | None:
    """The request for the plan without a refresh, if one is worth making.

    It is if it tells anything that matters about the deferred objects.
    """
    if not wants_config_only_plan(facts, found.deferral, found.losses, reviewed=reviewed):
        return None
    return config_only_request(facts, found.losses, unplanned_blocks(facts, found.deferral))


def old_host_refresh_for(facts: Facts, found: Assessment, consent: Consent) -> Request | None:
    """The request for the old host's refresh, if anything is to be drained.

    A refresh-only plan takes a host from the state, so it asks the old one about what is to be drained.
    """
    drained = [i.address for loss in found.losses if wants_drain(loss, consent) for i in loss.own.contents]
    return refresh_of(facts.stored, drained) if drained and facts.request.mode == "normal" else None


def refresh_of(stored: Inventory, addresses: Sequence[Address]) -> Request:
    """A refresh-only plan of these objects. The engine wants both ends of each pending move in it."""
    targets, *overflow = batches(collapse(addresses, stored.objects.keys() - set(addresses)))
    if overflow:  # They do not fit on a command line, and none of them may go unasked.
        return Request("refresh-only")
    return Request("refresh-only", (*targets, *(str(end) for move in stored.moves.items() for end in move)))


def needs_values(facts: Facts, found: Assessment, consent: Consent) -> bool:
    """Whether facts that were taken from a plan's outline have turned out not to be enough."""
    vanished = any(address.block not in found.deferral.nodes for address in facts.probe.vanished)
    # Only its values may tell that a release is a network plugin.
    gets_nodes = any(needs_nodes(address.type) for address, _ in facts.probe.pending)
    return bool(
        found.deferral.fatal
        or (gets_nodes and found.deferral.blockers)
        or (vanished and not facts.new_hosts)
        or config_only_plan_for(facts, found, reviewed=False)
        or any(wants_drain(loss, consent) or consent.is_missing_for(loss) for loss in found.losses)
    )


def make_schedule(facts: Facts, found: Assessment, consent: Consent) -> Schedule:
    """Work out all that is left to do. The same schedule is previewed by `plan` and run by `apply`."""
    if found.first:
        return found.first
    if facts.request.mode == "normal":
        schedule = schedule_apply(facts, found.deferral, found.losses, consent)
    elif facts.request.mode == "destroy":
        schedule = schedule_destroy(facts, found.losses)
        going = doomed_objects(facts).keys() - {loss.host for loss in schedule.losses}
        schedule = replace(
            schedule, retiring=retiring_losses(facts, [o for o in parked_hosts(facts.stored) if o in going])
        )
    else:
        schedule = Schedule([PlanStep(facts.root, "refresh", facts.request, [])], final=True)
    return replace(schedule, steps=[_for_what_is_parked(facts, step) for step in schedule.steps])


def _for_what_is_parked(facts: Facts, step: Step) -> Step:
    if not (isinstance(step, PlanStep) and step.root == facts.root):
        return step
    lifts = step.meets_the_stop and facts.state.has_stop
    return with_destroy_provisioners(facts.stored, replace(step, lifts_the_stop=lifts))
