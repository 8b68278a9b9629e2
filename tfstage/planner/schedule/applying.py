"""The steps of a round of `plan` or `apply`."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace

from msgspec import structs

from tfstage.changes import Item, Problem, address_of
from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.phase import Phase
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.disposal import Disposal, disposal_of
from tfstage.planner.hosts.losses import Loss, losses_of
from tfstage.planner.hosts.parked import parked_hosts
from tfstage.planner.hosts.warnings import loss_warnings, retiring_warning
from tfstage.planner.schedule.conflicts import (
    order_warnings,
    refuse_destroying_in_use,
    refuse_going_before_a_user,
    refuse_importing_again,
    refuse_renaming_with_a_gap,
)
from tfstage.planner.schedule.deferral import Deferral
from tfstage.planner.schedule.going_back import warnings_on_the_way_back
from tfstage.planner.schedule.main_step import last_steps, leftover_steps, targeted_step
from tfstage.planner.schedule.order import OnePass
from tfstage.planner.schedule.owed import asked_for_later, reruns_for, triggered_by
from tfstage.planner.schedule.parking import Parking
from tfstage.planner.schedule.phases import (
    Phases,
    changes_under_the_old,
    left_for_another_run,
    stages_by_phase,
)
from tfstage.planner.schedule.preview import later_stages
from tfstage.planner.schedule.repetition import repeated_blocks
from tfstage.planner.schedule.resting import (
    edit_for_rests,
    host_until,
    refuse_disturbing_a_rest,
    refuse_resting_in_vain,
    rests_of,
)
from tfstage.planner.schedule.retiring import retiring_losses
from tfstage.planner.schedule.selection import Selection, select, with_deletions
from tfstage.planner.schedule.served_versions import refuse_unserving
from tfstage.planner.schedule.steps import Owed, PlanStep, Schedule, Step
from tfstage.planner.schedule.teardown import drain_steps, emptying_hosts, forget_step, must_go_first

Disposals = Sequence[tuple[Loss, Disposal]]


def schedule_apply(facts: Facts, deferral: Deferral, losses: Sequence[Loss], consent: Consent) -> Schedule:
    """Schedule the next stage and foresee the later ones. The steps are empty if no progress can be made."""
    refuse_renaming_with_a_gap(facts, losses)
    disposals = [_with_parking(loss, disposal_of(facts, loss, consent), consent) for loss in losses]
    losses = [loss for loss, _ in disposals]
    order = OnePass(facts, deferral.nodes, losses)
    parking = Parking(order, losses)
    rests = rests_of(facts.stored, consent.until, parking.hosts)
    phases = Phases(order, parking, rests)
    if phases.rest < Phase.SWITCH:
        refuse_resting_in_vain(order, parking, losses)

    early = select(order, parking, phases, deferral, losses)
    if phases.rest < Phase.RETIRE:
        refuse_disturbing_a_rest(parking, phases.rest, early.now if early else (), losses)
    first = must_go_first(order, early.destroyed if early else (), losses)
    along_with_host = [i.address for i in first if _can_go_with_its_host(facts, parking, i, losses)]
    clearing = _clearing(facts, disposals, first, along_with_host)
    cleared = {address_of(item) for step in clearing if step.root == facts.root for item in step.items}
    if early:
        refuse_destroying_in_use(order, parking, early)
        refuse_unserving(order, early.now, cleared.union(*(loss.takes(facts.root) for loss in losses)))
        refuse_importing_again(facts, {*cleared, *along_with_host})
        early = with_deletions(
            order, early, [address for address in along_with_host if address not in cleared]
        )
    selection, own = (early, [targeted_step(order, phases, early)]) if early else last_steps(order, phases)

    if phases.rest < Phase.RETIRE and not early:
        refuse_destroying_in_use(order, parking, selection)
    main, *closing = own
    returning = [(address, change) for address in along_with_host if (change := order.foreseen(address))]
    triggered = triggered_by(facts, [*selection.now, *returning], selection.later)
    steps = list(clearing)
    if isinstance(main, PlanStep):
        going = [loss for loss, how in disposals if how == "with_host" and loss.live]
        main = replace(main, items=_remaining(main.items, cleared), swept=going, lost=losses)
        # A parked object's successor is created, which fires no trigger, and so neither would a retry.
        forced = triggered_by(facts, selection.now, selection.blocks) if selection.parks else []
        asked = asked_for_later(facts, selection.now, selection.later)
        main = _with_owed(facts, main, selection.later, cleared, [*triggered, *forced, *asked])
        steps[:0] = leftover_steps(facts, main)
    if not early or early.targets:
        steps.append(main)
    steps += [*_stranded(losses, selection), *closing]

    earlier = [item for step in steps if step.root == facts.root for item in step.items]
    again = repeated_blocks(order)
    held = [entry for entry in selection.held if entry[0].block not in again]
    replaced = dict.fromkeys(one.address for one in triggered)
    waiting, sources = later_stages(facts, deferral, losses, held, replaced, earlier)
    stages = stages_by_phase(order, parking, phases, waiting, [address for address, _ in selection.parks])
    is_at_rest = not early and phases.stops_early and phases.until == phases.rest and not facts.narrowed
    later = [stage for phase, stage in stages if phase <= phases.run_until and not is_at_rest]
    left = [stage for phase, stage in stages if phase > phases.run_until or is_at_rest]
    retiring = retiring_losses(facts, parked_hosts(facts.stored)) if phases.run_until is Phase.RETIRE else []

    accounted = {address for loss in losses for address in loss.takes(facts.root)}
    warnings = list[Problem]()
    if any(loss.parked for loss in losses):
        filling = (item for phase, stage in stages if phase < Phase.SWITCH for item in stage.items)
        warnings += changes_under_the_old(order, parking, [*earlier, *filling])
    if early:
        refuse_going_before_a_user(order, early, away := {*accounted, *cleared, *along_with_host})
        warnings += order_warnings(order, parking, early, away)
    # A tear-down may take a host that the probe could not plan. It meets the guards too.
    if cleared - accounted:
        losses = [*losses, *losses_of(facts, cleared - accounted)]
    awaited = [entry for entry in selection.now if entry[0].block in selection.awaited] or selection.now
    return Schedule(
        steps,
        final=not early,
        later=later,
        left=left,
        finishes_phase=phases.until if not early and selection.held else Phase.RETIRE,
        rest=phases.rest,
        rest_edit=edit_for_rests(facts.stored, rests),
        losses=losses,
        retiring=retiring,
        warnings=[
            *loss_warnings(losses, consent),
            *map(retiring_warning, retiring),
            *warnings_on_the_way_back(facts, consent),
            *warnings,
            *_stranded_warnings(losses),
            *left_for_another_run(facts, parking, phases, left),
        ],
        awaited=frozenset((str(address), change.action) for address, change in awaited if early),
        blockers=deferral.blockers,
        waiting=deferral.nodes,
        sources=structs.replace(sources, rebuilt_in_place=order.rebuilt_in_place),
    )


def _with_parking(loss: Loss, how: Disposal, consent: Consent) -> tuple[Loss, Disposal]:
    """Mark a loss as parked if its host is to serve until the new one has taken over.

    That is what people mean by create_before_destroy on a host.
    """
    serves_on = loss.creates_first and not loss.name_is_taken and how == "with_host"
    is_to_rest = host_until(loss.own.stored, consent.until, loss.host) < Phase.RETIRE
    return replace(
        loss, parked=serves_on and (loss.is_inhabited or is_to_rest), stranded=how == "stranded"
    ), how


def _can_go_with_its_host(facts: Facts, parking: Parking, instance: Instance, losses: Sequence[Loss]) -> bool:
    """Whether the host's own stage can delete an object.

    A tear-down before that would destroy all its users too.
    """
    address = instance.address
    on_a_host = any(loss.live and loss.host.block in instance.dependencies for loss in losses)
    needs_its_block = facts.topology.is_host(address) or facts.graph.has_destroy_provisioner(address)
    return on_a_host and not (needs_its_block or parking.obstacle(address))


def _clearing(
    facts: Facts, disposals: Disposals, first: Sequence[Instance], along_with_host: Sequence[Address]
) -> list[Step]:
    """The steps for all that must leave before the stage: other roots' contents, then this one's.

    `first` must go before something that the stage destroys. Of those, the stage itself can delete
    the ones in `along_with_host`.
    """
    losses = [loss for loss, _ in disposals]
    steps = [step for loss, how in disposals if how == "forgotten" for step in _forgetting(loss)]
    drained = [loss for loss, how in disposals if how == "drained"]
    emptying: list[Step] = []
    for tenant in reversed([tenant for loss in drained for tenant in loss.tenants]):
        may_go = [instance.address for instance in tenant.blind]
        emptying += drain_steps(tenant.stored, tenant.contents, may_go)
    doomed = [instance for loss in drained for instance in loss.own.contents]
    doomed += [instance for instance in first if instance.address not in along_with_host]
    emptying += drain_steps(facts.stored, doomed, {*_going_anyway(facts, losses), *along_with_host})
    return steps + emptying_hosts(emptying, drained)


def _going_anyway(facts: Facts, losses: Sequence[Loss]) -> set[Address]:
    going = {instance.address for loss in losses for instance in (*loss.own.contents, *loss.own.blind)}
    for address in facts.stored.objects:
        change = facts.expected(address)
        if (change and change.destroys) or str(address) in facts.request.replaces:
            going.add(address)
    return going


def _stranded(losses: Sequence[Loss], selection: Selection) -> list[Step]:
    """The steps that forget what no provider reaches any more, in the hosts that this stage deletes."""
    deleted = {address for address, _ in selection.now}
    return [step for loss in losses if loss.stranded and loss.host in deleted for step in _forgetting(loss)]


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


def _with_owed(
    facts: Facts, step: PlanStep, later: Set[str], cleared: set[Address], triggered: list[Owed]
) -> PlanStep:
    """Add the replacements that a step makes due. It makes those of them that are in its own blocks."""
    owed, now = defaultdict(list, {facts.root: list(triggered)}), set[str]()
    for loss in step.lost:
        for part in loss.tenants:
            owed[part.root] += reruns_for(loss, part)
        owed[facts.root] += [one for one in reruns_for(loss, loss.own) if one.address not in cleared]
        blind = (instance.address for instance in loss.own.blind if instance.address not in cleared)
        now.update(str(address) for address in blind if facts.selects(address) and address.block not in later)
    items = {item.address: item for item in step.items}
    items |= {text: Item(text, "rerun", "its work goes with its host") for text in sorted(now)}
    return replace(
        step,
        request=step.request._replace(replaces=tuple(dict.fromkeys([*step.request.replaces, *sorted(now)]))),
        items=list(items.values()),
        owed={root: found for root, found in owed.items() if found},
    )


def _stranded_warnings(losses: Sequence[Loss]) -> list[Problem]:
    return [
        Problem(
            "warning",
            f"{loss.host} cannot be emptied first",
            f"No provider connects to it any more, so its contents go with the {loss.noun} and then leave "
            "the state. To have them destroyed one by one, do that with the earlier configuration first.",
            str(loss.host),
        )
        for loss in losses
        if loss.stranded
    ]
