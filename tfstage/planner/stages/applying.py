"""The steps of a round of `plan` or `apply`."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace

from msgspec import structs

from tfstage.changes import Item, Problem, address_of
from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.disposal import Disposal, disposal_of
from tfstage.planner.hosts.losses import Loss, losses_of
from tfstage.planner.hosts.reachability import ReachabilityCheck, reachability_checks, tenant_checks
from tfstage.planner.hosts.warnings import loss_warnings
from tfstage.planner.stages.conflicts import order_warnings, refuse_destroying_in_use, refuse_importing_again
from tfstage.planner.stages.deferral import Deferral
from tfstage.planner.stages.order import OnePass
from tfstage.planner.stages.parking import Parking
from tfstage.planner.stages.preview import later_stages
from tfstage.planner.stages.repetition import repeated_blocks
from tfstage.planner.stages.retiring import changes_under_the_old, split_at_the_switch
from tfstage.planner.stages.round import RoundPlan, Step
from tfstage.planner.stages.selection import Selection, select, with_lifted
from tfstage.planner.stages.steps import last_steps, leftover_steps, targeted_step
from tfstage.planner.stages.teardown import drain_steps, forget_step, must_go_first
from tfstage.planner.stages.triggers import triggered_by

Disposals = Sequence[tuple[Loss, Disposal]]


def plan_apply(
    inputs: PlanningInputs, deferral: Deferral, losses: Sequence[Loss], consent: Consent
) -> RoundPlan:
    """The steps are empty if no progress can be made."""
    disposals = [_with_parking(loss, disposal_of(inputs, loss, consent)) for loss in losses]
    losses = [loss for loss, _ in disposals]
    order = OnePass(inputs, deferral.nodes, losses)
    parking = Parking(order, losses)
    early = select(order, parking, deferral, losses)
    first = must_go_first(order, early.destroyed if early else (), losses)
    liftable = [i.address for i in first if _can_go_with_its_host(inputs, parking, i, losses)]
    clearing = _clearing(inputs, disposals, first, liftable)
    cleared = {address_of(item) for step in clearing if step.root == inputs.root for item in step.items}
    if early:
        refuse_destroying_in_use(order, parking, early)
        refuse_importing_again(inputs, {*cleared, *liftable})
        early = with_lifted(order, early, [address for address in liftable if address not in cleared])
    selection, own = (early, [targeted_step(order, early)]) if early else last_steps(order, parking)
    main, *closing = own
    returning = [(address, change) for address in liftable if (change := order.foreseen(address))]
    triggered = triggered_by(inputs, [*selection.now, *returning], selection.later)
    going = [loss for loss, how in disposals if how == "with_host" and loss.live]
    main = replace(main, items=_remaining(main.items, cleared), swept=going)
    main = _with_reruns(inputs, main, losses, selection.later, cleared, triggered)
    steps = [*leftover_steps(inputs, main), *clearing, *([main] if not early or early.targets else [])]
    steps += [*_stranded(disposals, selection), *closing]
    earlier = [item for step in steps if step.root == inputs.root for item in step.items]
    again = repeated_blocks(order)
    held = [entry for entry in selection.held if entry[0].block not in again]
    waiting, sources = later_stages(inputs, deferral, losses, held, triggered, earlier)
    waiting, ending = split_at_the_switch(order, parking, waiting, [a for a, _ in selection.parks])
    before_the_switch = [*earlier, *(item for stage in waiting for item in stage.items)]
    awaited = [entry for entry in selection.now if entry[0].block in selection.awaited] or selection.now
    accounted = {address for loss in losses for address in loss.takes(inputs.root)}
    begins_an_upgrade = any(loss.parked for loss in losses)
    # A tear-down may take a host that the probe could not plan. It meets the guards as any other.
    losses += losses_of(inputs, cleared - accounted) if cleared - accounted else ()
    return RoundPlan(
        steps,
        final=not early,
        later=[*waiting, *ending],
        losses=losses,
        checks=_checks(inputs, selection, deferral, disposals, cleared),
        warnings=[
            *loss_warnings(losses, consent),
            *(changes_under_the_old(order, parking, before_the_switch) if begins_an_upgrade else ()),
            *(order_warnings(order, parking, early, {*accounted, *cleared, *liftable}) if early else ()),
            *_leak_warnings(disposals),
        ],
        awaited=frozenset((str(address), change.action) for address, change in awaited if early),
        blockers=deferral.blockers,
        sources=structs.replace(sources, rebuilt_in_place=order.rebuilt_in_place),
        leaves_parked=not early and bool(selection.held),
    )


def _with_parking(loss: Loss, how: Disposal) -> tuple[Loss, Disposal]:
    """With create_before_destroy on a host, people mean that it serves until the new one has taken over."""
    serves_on = loss.creates_first and not loss.name_is_taken and how == "with_host"
    return replace(loss, parked=serves_on and bool(loss.population)), how


def _can_go_with_its_host(
    inputs: PlanningInputs, parking: Parking, instance: Instance, losses: Sequence[Loss]
) -> bool:
    """Whether the host's own stage can delete it. A tear-down before that would destroy all its users too."""
    address = instance.address
    on_a_host = any(loss.live and loss.host.block in instance.dependencies for loss in losses)
    needs_its_block = inputs.topology.is_host(address) or inputs.graph.has_destroy_provisioner(address)
    return on_a_host and not (needs_its_block or parking.obstacle(address))


def _clearing(
    inputs: PlanningInputs, disposals: Disposals, first: Sequence[Instance], liftable: Sequence[Address]
) -> list[Step]:
    """All that must leave before the stage: other roots' contents, then this one's.

    `first` must go before something that the stage destroys. The stage can delete the `liftable` among those.
    """
    losses = [loss for loss, _ in disposals]
    steps = [step for loss, how in disposals if how == "forgotten" for step in _forgetting(loss)]
    drained = [loss for loss, how in disposals if how == "drained"]
    emptying: list[Step] = []
    for tenant in reversed([tenant for loss in drained for tenant in loss.tenants]):
        may_go = [instance.address for instance in tenant.blind]
        emptying += drain_steps(tenant.stored, tenant.contents, may_go)
    doomed = [instance for loss in drained for instance in loss.own.contents]
    doomed += [instance for instance in first if instance.address not in liftable]
    emptying += drain_steps(inputs.stored, doomed, {*_going_anyway(inputs, losses), *liftable})
    return steps + [replace(step, lost=drained) for step in emptying]


def _going_anyway(inputs: PlanningInputs, losses: Sequence[Loss]) -> set[Address]:
    going = {instance.address for loss in losses for instance in (*loss.own.contents, *loss.own.blind)}
    for address in inputs.stored.objects:
        change = inputs.expected(address)
        if (change and change.destroys) or str(address) in inputs.request.replaces:
            going.add(address)
    return going


def _stranded(disposals: Disposals, selection: Selection) -> list[Step]:
    """What no provider reaches any more, in the hosts that this stage deletes."""
    deleted = {address for address, _ in selection.now}
    return [
        step
        for loss, how in disposals
        if how == "stranded" and loss.host in deleted
        for step in _forgetting(loss)
    ]


def _forgetting(loss: Loss) -> list[Step]:
    why = f"goes with the {loss.noun}" if loss.live else f"the {loss.noun} is gone"
    return [step for part in reversed(loss.parts) for step in forget_step(part.root, part.certain, why)]


def _remaining(items: Sequence[Item], cleared: set[Address]) -> list[Item]:
    """What is left to do for objects that a tear-down destroys first."""
    return [
        Item(item.address, "create") if address_of(item) in cleared else item
        for item in items
        if item.action != "delete" or address_of(item) not in cleared
    ]


def _with_reruns(
    inputs: PlanningInputs,
    step: Step,
    losses: Sequence[Loss],
    later: Set[str],
    cleared: set[Address],
    triggered: list[Address],
) -> Step:
    """Mark blind resources before their host is touched, so that the intent survives a dead runner."""
    if not step.request:
        return step
    taints, carried = defaultdict[str, set[Address]](set), defaultdict(set, {inputs.root: set(triggered)})
    now = set()
    for part in (part for loss in losses for part in loss.parts):
        own = part.root == inputs.root
        for instance in (i for i in part.blind if not (own and i.address in cleared)):
            address, selected = instance.address, not own or inputs.selects(instance.address)
            # A taint would be consent to lose a host, and it skips destroy-time provisioners.
            is_host = part.stored.topology.is_host(address)
            node = part.stored.topology.graph.nodes[address.block]
            if selected and (is_host or node.destroy_provisioned):
                carried[part.root].add(address)
            elif not (is_host or instance.tainted):
                taints[part.root].add(address)
            if own and selected and address.block not in later:
                now.add(str(address))
    items = {item.address: item for item in step.items}
    items |= {text: Item(text, "rerun", "its work goes with its host") for text in sorted(now)}
    return replace(
        step,
        request=step.request._replace(replaces=tuple(dict.fromkeys([*step.request.replaces, *sorted(now)]))),
        items=list(items.values()),
        taints={root: sorted(found, key=str) for root, found in taints.items()},
        carried={root: sorted(found, key=str) for root, found in carried.items() if found},
        lost=losses,
    )


def _checks(
    inputs: PlanningInputs,
    selection: Selection,
    deferral: Deferral,
    disposals: Disposals,
    cleared: set[Address],
) -> list[ReachabilityCheck]:
    at_risk = {address for address in inputs.probe.vanished if address.block not in deferral.nodes}
    at_risk |= {address for address, change in selection.now if change.destroys}
    at_risk |= cleared - {
        i.address for loss, how in disposals if how == "forgotten" for i in loss.own.contents
    }
    drained = [(loss, tenant) for loss, how in disposals if how == "drained" for tenant in loss.tenants]
    others = [check for loss, tenant in drained for check in tenant_checks(loss, tenant)]
    return reachability_checks(inputs, at_risk) + others


def _leak_warnings(disposals: Disposals) -> list[Problem]:
    return [
        Problem(
            "warning",
            f"{loss.host} cannot be emptied first",
            f"No provider connects to it any more, so its contents go with the {loss.noun} and then leave "
            "the state. Load balancers and volumes that they made may stay behind. To release those, destroy "
            "the contents with the earlier configuration first.",
            str(loss.host),
        )
        for loss, how in disposals
        if how == "stranded"
    ]
