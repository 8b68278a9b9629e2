"""The one route from the facts of a round to its plan, for `plan`, `apply` and `destroy` alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tfstage.catalog.hosts import needs_nodes
from tfstage.changes import DESTRUCTIVE, address_of
from tfstage.engine.request import Request
from tfstage.graph.address import Address
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.disposal import refuse_forgetting_a_guess, wants_drain
from tfstage.planner.hosts.identity import identity_checks
from tfstage.planner.hosts.losses import Loss, external_loss, find_losses, losses_of
from tfstage.planner.hosts.reachability import reachability_checks
from tfstage.planner.stages import applying, destroying
from tfstage.planner.stages.deferral import Deferral, defer
from tfstage.planner.stages.lookahead import lookahead_request, unplanned_blocks, wants_lookahead
from tfstage.planner.stages.restoring import plan_putting_back
from tfstage.planner.stages.round import RoundPlan, Step
from tfstage.planner.stages.targets import batches, collapse


class Assessment(NamedTuple):
    """What a probe means: the hosts that it loses, what must wait, and the errors that no stage cures."""

    losses: Sequence[Loss]
    deferral: Deferral


def assess(inputs: PlanningInputs) -> Assessment:
    if plan_putting_back(inputs):  # the probe is of a state that will not stay
        return Assessment([], Deferral({}, set(), []))
    if inputs.request.mode == "normal":
        losses = find_losses(inputs)
        refuse_forgetting_a_guess(inputs, losses)
        return Assessment(losses, defer(inputs, losses))
    if inputs.request.mode == "refresh-only":
        return Assessment([], Deferral({}, set(), list(inputs.probe.errors)))
    losses = [*external_loss(inputs), *losses_of(inputs, destroying.doomed_objects(inputs))]
    refuse_forgetting_a_guess(inputs, losses)
    return Assessment(losses, Deferral({}, set(), destroying.fatal_errors(inputs, losses)))


def lookahead_for(inputs: PlanningInputs, found: Assessment, *, reviewed: bool) -> Request | None:
    """A plan without a refresh, where that tells anything that matters about the deferred objects."""
    if not wants_lookahead(inputs, found.deferral, found.losses, reviewed=reviewed):
        return None
    return lookahead_request(inputs, found.losses, unplanned_blocks(inputs, found.deferral))


def inspection_for(inputs: PlanningInputs, found: Assessment, consent: Consent) -> Request | None:
    """A refresh-only plan takes a host from the state, so it asks the old one about what is to be drained."""
    drained = [i.address for loss in found.losses if wants_drain(loss, consent) for i in loss.own.contents]
    return refresh_of(inputs.stored, drained) if drained and inputs.request.mode == "normal" else None


def refresh_of(stored: Inventory, addresses: Sequence[Address]) -> Request:
    """A refresh-only plan of these objects. The engine wants both ends of each pending move in it."""
    targets = next(batches(collapse(addresses, stored.objects.keys() - set(addresses))))
    return Request("refresh-only", (*targets, *(str(end) for move in stored.moves.items() for end in move)))


def needs_values(inputs: PlanningInputs, found: Assessment, consent: Consent, *, hosts_are_new: bool) -> bool:
    """Whether facts that were taken from a plan's events have turned out not to be enough."""
    vanished = any(address.block not in found.deferral.nodes for address in inputs.probe.vanished)
    # Only its values may tell that a release is a network plugin.
    gets_nodes = any(needs_nodes(address.type) for address, _ in inputs.probe.pending)
    return bool(
        found.deferral.fatal
        or (gets_nodes and found.deferral.blockers)
        or (vanished and not hosts_are_new)
        or lookahead_for(inputs, found, reviewed=False)
        or any(wants_drain(loss, consent) or consent.is_missing_for(loss) for loss in found.losses)
    )


def plan_round(inputs: PlanningInputs, found: Assessment, consent: Consent) -> RoundPlan:
    if first := plan_putting_back(inputs):
        return first
    plan = _plan(inputs, found, consent)
    items = [item for step in plan.steps if step.request and step.root == inputs.root for item in step.items]
    at_risk, waiting = (
        {address_of(item) for item in items if item.action in DESTRUCTIVE},
        found.deferral.nodes,
    )
    if inputs.request.mode != "destroy" or inputs.one_pass:  # a staged destroy has them among its items
        at_risk |= {a for a in inputs.probe.vanished | inputs.probe.impostors if a.block not in waiting}
    written = [address_of(item) for item in items if item.action in ("create", "update")]
    proofs = identity_checks(inputs, at_risk, written, waiting)
    return replace(plan, proofs=[proof for proof in proofs if proof.at_risk or proof.provider not in waiting])


def _plan(inputs: PlanningInputs, found: Assessment, consent: Consent) -> RoundPlan:
    if inputs.request.mode == "normal":
        return applying.plan_apply(inputs, found.deferral, found.losses, consent)
    if inputs.request.mode == "destroy":
        return destroying.plan_destroy(inputs, found.losses)
    checks = reachability_checks(inputs, inputs.probe.vanished)
    return RoundPlan([Step(inputs.root, "refresh", inputs.request, [])], final=True, checks=checks)
