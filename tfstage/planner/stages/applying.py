"""The course of a round of `plan` or `apply`."""

from collections.abc import Sequence
from dataclasses import replace

from tfstage.changes import Item, Problem, address_of
from tfstage.engine.request import Request
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.items import item_of, items_of_plan
from tfstage.planner.facts.topology import layer_name
from tfstage.planner.hosts.disposal import Disposal, disposal_of
from tfstage.planner.hosts.guards import Consent, loss_warnings
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.reachability import ReachabilityCheck, reachability_checks, tenant_doubts
from tfstage.planner.stages.deferral import Deferral
from tfstage.planner.stages.preview import later_stages
from tfstage.planner.stages.round import RoundPlan, Step
from tfstage.planner.stages.selection import Selection, lost_triggers, select
from tfstage.planner.stages.targets import batches
from tfstage.planner.stages.teardown import drain_steps, forget_step, must_go_first, with_hooks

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
        selection = Selection(inputs.probe.pending, [], (), [], set(), [])
        request, items = inputs.request, items_of_plan(inputs.probe.plan)
        name = last_stage_name(inputs.topology.depths, items)
    later = deferral.nodes | {address.block for address, _ in selection.held}
    triggered = lost_triggers(inputs, selection.now, later)
    before, after = _clearing(inputs, selection, deferral, disposals), _stranded(disposals, selection)
    cleared = {address_of(item) for step in before if not step.root for item in step.items}
    main = Step(
        name, request, _remaining(items, cleared), moves=selection.moves, deferred=frozenset(deferral.nodes)
    )
    swept = {str(loss.host): loss.population for loss, how in disposals if how == "with_host" and loss.live}
    main = _with_reruns(inputs, replace(main, swept=swept), losses, later, cleared, triggered)
    steps = [*before, *([main] if selection.targets or not deferral.blockers else []), *after]
    earlier = [item for step in steps if not step.root for item in step.items]
    waiting = later_stages(inputs, deferral, losses, selection.held, triggered, earlier)
    awaited = [entry for entry in selection.now if entry[0].block in selection.needed] or selection.now
    return RoundPlan(
        steps,
        final=not deferral.blockers,
        later=waiting,
        losses=losses,
        checks=_doubts(inputs, selection, deferral, disposals, cleared),
        warnings=[*loss_warnings(losses, consent), *selection.warnings, *_leak_warnings(disposals)],
        awaited=frozenset((str(address), change.action) for address, change in awaited if deferral.blockers),
        blockers=deferral.blockers,
    )


def wants_lookahead(
    inputs: PlanningInputs, deferral: Deferral, losses: Sequence[Loss], *, reviewed: bool
) -> bool:
    """Whether a plan without a refresh would tell anything that matters about the deferred objects."""
    waiting = [i for i in inputs.stored.objects.values() if i.address.block in deferral.nodes]
    if not waiting or inputs.topology.links.keys().isdisjoint(deferral.blockers):
        return False
    going = {address.block for address, change in inputs.probe.pending if "delete" in change.change.actions}
    inside = {instance.address for loss in losses for instance in (*loss.contents, *loss.blind)}
    outside = any(i.address not in inside and not going.isdisjoint(i.dependencies) for i in waiting)
    return reviewed or outside or any(not loss.returns for loss in losses)


def lookahead_request(inputs: PlanningInputs, losses: Sequence[Loss]) -> Request:
    """What goes with a host is planned as replaced, so that what reads it shows its changes too."""
    lost = (i.address for loss in losses if loss.returns for i in (*loss.blind, *loss.contents))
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
        emptying += drain_steps(tenant.stored, tenant.contents, may_go, root=tenant.root)
    doomed = [instance for loss in drained for instance in loss.contents]
    doomed += must_go_first(inputs, selection.now, deferral.nodes, losses)
    emptying += drain_steps(inputs.stored, doomed, _going_anyway(inputs, losses))
    return steps + with_hooks(emptying, [loss.host for loss in drained])


def _going_anyway(inputs: PlanningInputs, losses: Sequence[Loss]) -> set[Address]:
    going = {instance.address for loss in losses for instance in (*loss.contents, *loss.blind)}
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
    parts = [*((tenant.contents, tenant.root) for tenant in loss.tenants), (loss.contents, "")]
    return [
        replace(step, lost=[loss]) for contents, root in parts for step in forget_step(contents, why, root)
    ]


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
    blind = {i.address: i for loss in losses for i in loss.blind if i.address not in cleared}
    taints, carried = {"": _taintable(inputs.stored, list(blind.values()))}, {"": [str(a) for a in triggered]}
    for address in _replaceable(inputs.stored, list(blind.values())):
        (carried if inputs.selects(parse_address(address)) else taints)[""].append(address)
    for loss in losses:
        for tenant in loss.tenants if loss.returns else ():
            taints[tenant.root] = [*taints.get(tenant.root, ()), *_taintable(tenant.stored, tenant.blind)]
            carried[tenant.root] = [*carried.get(tenant.root, ()), *_replaceable(tenant.stored, tenant.blind)]
    now = [str(address) for address in blind if address.block not in later and inputs.selects(address)]
    items = {item.address: item for item in step.items}
    items |= {text: Item(text, "rerun", "its work goes with its host") for text in now}
    return replace(
        step,
        request=step.request._replace(replaces=tuple(dict.fromkeys([*step.request.replaces, *now]))),
        items=list(items.values()),
        taints={root: addresses for root, addresses in taints.items() if addresses},
        carried={root: addresses for root, addresses in carried.items() if addresses},
        lost=losses,
    )


def _replaceable(stored: Inventory, blind: Sequence[Instance]) -> list[str]:
    """A taint would skip their destroy-time provisioners."""
    nodes = stored.topology.graph.nodes
    return [str(i.address) for i in blind if nodes[i.address.block].destroy_provisioned]


def _taintable(stored: Inventory, blind: Sequence[Instance]) -> list[str]:
    others = set(_replaceable(stored, blind))
    return [str(i.address) for i in blind if not i.tainted and str(i.address) not in others]


def _doubts(
    inputs: PlanningInputs,
    selection: Selection,
    deferral: Deferral,
    disposals: Disposals,
    cleared: set[Address],
) -> list[ReachabilityCheck]:
    at_risk = {address for address in inputs.probe.vanished if address.block not in deferral.nodes}
    at_risk |= {address for address, change in selection.now if "delete" in change.change.actions}
    at_risk |= cleared - {i.address for loss, how in disposals if how == "forgotten" for i in loss.contents}
    drained = [(loss.host, tenant) for loss, how in disposals if how == "drained" for tenant in loss.tenants]
    others = [check for host, tenant in drained for check in tenant_doubts(inputs.stored, host, tenant)]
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
