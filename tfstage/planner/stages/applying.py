"""The steps of a round of `plan` or `apply`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tfstage.changes import Item, Problem, address_of
from tfstage.engine.request import Request
from tfstage.graph.address import Address
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.items import item_of, items_of_plan
from tfstage.planner.facts.topology import layer_name
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.disposal import Disposal, disposal_of
from tfstage.planner.hosts.losses import Loss, losses_of
from tfstage.planner.hosts.reachability import ReachabilityCheck, reachability_checks, tenant_checks
from tfstage.planner.hosts.warnings import loss_warnings
from tfstage.planner.stages.deferral import Deferral
from tfstage.planner.stages.preview import later_stages
from tfstage.planner.stages.round import RoundPlan, Step
from tfstage.planner.stages.selection import Selection, lost_triggers, select
from tfstage.planner.stages.targets import batches
from tfstage.planner.stages.teardown import drain_steps, forget_step, must_go_first

Disposals = Sequence[tuple[Loss, Disposal]]


def plan_apply(
    inputs: PlanningInputs, deferral: Deferral, losses: Sequence[Loss], consent: Consent
) -> RoundPlan:
    """The steps are empty if no progress can be made."""
    disposals = [(loss, disposal_of(inputs, loss, consent)) for loss in losses]
    if deferral.blockers:
        selection = select(inputs, deferral, losses)
        request = Request(
            targets=selection.targets, replaces=inputs.request.replaces, refresh=inputs.request.refresh
        )
        name = layer_name(max((inputs.topology.depths.get(a.block, 0) for a, _ in selection.now), default=0))
        items = [item_of(change) for _, change in selection.now]
    else:
        selection = Selection(inputs.probe.pending, [], (), False, set(), [])
        request, items = inputs.request, items_of_plan(inputs.probe.plan)
        name = last_stage_name(inputs.topology.depths, items)
    later = deferral.nodes | {address.block for address, _ in selection.held}
    triggered = lost_triggers(inputs, selection.now, later)
    before, after = _clearing(inputs, selection, deferral, disposals), _stranded(disposals, selection)
    cleared = {address_of(item) for step in before if step.root == inputs.root for item in step.items}
    main = Step(
        inputs.root,
        name,
        request,
        _remaining(items, cleared),
        moves_first=selection.moves_first,
        deferred=frozenset(deferral.nodes),
    )
    swept = {str(loss.host): loss.population for loss, how in disposals if how == "with_host" and loss.live}
    main = _with_reruns(inputs, replace(main, swept=swept), losses, later, cleared, triggered)
    steps = [*before, *([main] if selection.targets or not deferral.blockers else []), *after]
    earlier = [item for step in steps if step.root == inputs.root for item in step.items]
    waiting, sources = later_stages(inputs, deferral, losses, selection.held, triggered, earlier)
    awaited = [entry for entry in selection.now if entry[0].block in selection.needed] or selection.now
    # A tear-down may take a host that the probe could not plan. It meets the guards as any other.
    unplanned = cleared - {address for loss in losses for address in loss.takes(inputs.root)}
    losses = [*losses, *(losses_of(inputs, unplanned) if unplanned else ())]
    return RoundPlan(
        steps,
        final=not deferral.blockers,
        later=waiting,
        losses=losses,
        checks=_checks(inputs, selection, deferral, disposals, cleared),
        warnings=[*loss_warnings(losses, consent), *selection.warnings, *_leak_warnings(disposals)],
        awaited=frozenset((str(address), change.action) for address, change in awaited if deferral.blockers),
        blockers=deferral.blockers,
        sources=sources,
    )


def wants_lookahead(
    inputs: PlanningInputs, deferral: Deferral, losses: Sequence[Loss], *, reviewed: bool
) -> bool:
    """Whether a plan without a refresh would tell anything that matters about the deferred objects."""
    waiting = [i for i in inputs.stored.objects.values() if i.address.block in deferral.nodes]
    if not waiting or inputs.topology.links.keys().isdisjoint(deferral.blockers):
        return False
    going = {address.block for address, change in inputs.probe.pending if "delete" in change.change.actions}
    inside = {instance.address for loss in losses for instance in (*loss.own.contents, *loss.own.blind)}
    outside = any(i.address not in inside and not going.isdisjoint(i.dependencies) for i in waiting)
    pinned = inputs.pinned
    unseen = not pinned or any(
        i.address.block not in pinned.blocks
        or not (pinned.seen.action(i.address) or i.address in pinned.seen.vanished)
        for i in waiting
    )
    return (reviewed and unseen) or outside or any(not loss.returns for loss in losses)


def lookahead_request(inputs: PlanningInputs, losses: Sequence[Loss]) -> Request:
    """What goes with a host is planned as replaced, so that what reads it shows its changes too."""
    lost = (i.address for loss in losses if loss.returns for i in (*loss.own.blind, *loss.own.contents))
    again = next(batches(str(a) for a in lost if a.block in inputs.graph.nodes and inputs.selects(a)), ())
    return inputs.request._replace(
        refresh=False, replaces=tuple(dict.fromkeys((*inputs.request.replaces, *again)))
    )


def last_stage_name(depths: dict[str, int], items: Sequence[Item]) -> str:
    return layer_name(max((depths.get(address_of(item).block, 0) for item in items), default=0))


def _clearing(
    inputs: PlanningInputs, selection: Selection, deferral: Deferral, disposals: Disposals
) -> list[Step]:
    """All that must leave before the stage: other roots' contents, then this one's."""
    losses = [loss for loss, _ in disposals]
    steps = [step for loss, how in disposals if how == "forgotten" for step in _forgetting(loss)]
    drained = [loss for loss, how in disposals if how == "drained"]
    emptying: list[Step] = []
    for tenant in reversed([tenant for loss in drained for tenant in loss.tenants]):
        may_go = [instance.address for instance in tenant.blind]
        emptying += drain_steps(tenant.stored, tenant.contents, may_go)
    doomed = [instance for loss in drained for instance in loss.own.contents]
    doomed += must_go_first(inputs, selection.now, deferral.nodes, losses)
    emptying += drain_steps(inputs.stored, doomed, _going_anyway(inputs, losses))
    return steps + [replace(step, lost=drained) for step in emptying]


def _going_anyway(inputs: PlanningInputs, losses: Sequence[Loss]) -> set[Address]:
    going = {instance.address for loss in losses for instance in (*loss.own.contents, *loss.own.blind)}
    for address in inputs.stored.objects:
        change = inputs.intent(address) or inputs.probe.changes.get(address)
        if (change and "delete" in change.change.actions) or str(address) in inputs.request.replaces:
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
    later: set[str],
    cleared: set[Address],
    triggered: list[Address],
) -> Step:
    """Mark blind resources before their host is touched, so that the intent survives a dead runner."""
    assert step.request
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
    at_risk |= {address for address, change in selection.now if "delete" in change.change.actions}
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
