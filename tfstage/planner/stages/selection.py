"""The next targeted stage: all that is not deferred, less what -target would get wrong."""

from collections.abc import Sequence
from typing import NamedTuple

from tfstage.changes import Problem
from tfstage.engine.plan import Change
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Kind, Trigger
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.stages.deferral import Deferral
from tfstage.planner.stages.moving import needs_moves_first
from tfstage.planner.stages.targets import batches, collapse

Entry = tuple[Address, Change]


class Selection(NamedTuple):
    """The probe's changes, divided between the next stage and those after it."""

    now: list[Entry]
    held: list[Entry]  # could be planned, but belongs in a later stage
    targets: tuple[str, ...]
    moves_first: bool
    needed: set[str]  # the blocks that deferred ones wait for
    warnings: list[Problem]


def select(inputs: PlanningInputs, deferral: Deferral, losses: Sequence[Loss]) -> Selection:
    graph = inputs.graph
    ready = [entry for entry in inputs.probe.pending if entry[0].block not in deferral.nodes]
    needed = graph.upstream(deferral.blockers) | {loss.host.block for loss in losses}
    reruns = [i.address for loss in losses for i in loss.own.blind if i.address.block not in deferral.nodes]
    reruns = [address for address in reruns if inputs.selects(address)]
    consumed = _consumed_later(inputs, deferral, ready, losses)
    late = graph.downstream((consumed | _volatile(inputs, ready)) - needed) - needed
    # A renamed host goes before its successor comes, as a replaced one does: they may share a name.
    renamed = {loss.host for loss in losses if loss.how == "deleted" and loss.returns and loss.unlinked}
    if renamed:
        now, reruns = _with_earlier_deletions(inputs, [e for e in ready if e[0] in renamed], ready), []
    else:
        prompt = [entry for entry in ready if entry[0].block not in late]
        now = _with_earlier_deletions(
            inputs, _without_late_deletions(inputs, prompt, needed, deferral), ready
        )
        now = now or ready
    chosen = {id(change) for _, change in now}
    held = [entry for entry in ready if id(entry[1]) not in chosen]
    now.sort(key=lambda entry: entry[0].block not in needed)  # in case not all fit on one command line
    wanted = [*(address for address, _ in now), *(a for a in reruns if a.block not in late)]
    if wanted and not renamed:
        wanted += _omitted(inputs, deferral.nodes | late)
    old = {new: old for old, new in inputs.stored.moves.items()}
    wanted += [old[address] for address in wanted if address in old]
    targets = next(batches(_targets(inputs, wanted, held, deferral.nodes | late)), ())
    moves_first = needs_moves_first(inputs.stored, targets)
    return Selection(now, held, targets, moves_first, needed, _warnings(now, consumed, losses))


def lost_triggers(inputs: PlanningInputs, now: Sequence[Entry], later: set[str]) -> list[Address]:
    """Objects in later blocks whose replace_triggered_by fires now, which a later plan will not see."""
    fired = [entry for entry in now if entry[1].action in ("update", "replace")]
    found = []
    for name in sorted(later & inputs.graph.nodes.keys()):
        for trigger in inputs.graph.nodes[name].triggers:
            sources = [entry for entry in fired if entry[0].resource == trigger.address.resource]
            found += [
                instance.address
                for instance in inputs.stored.in_block(name)
                if inputs.selects(instance.address)
                and any(_fires(trigger, instance.address, *e) for e in sources)
            ]
    return list(dict.fromkeys(found))


def _fires(trigger: Trigger, owner: Address, source: Address, change: Change) -> bool:
    key = owner.key if trigger.same_key else trigger.address.key
    return (
        source.module == owner.module
        and key in (None, source.key)
        and (not trigger.path or change.alters(trigger.path))
    )


def _consumed_later(
    inputs: PlanningInputs, deferral: Deferral, ready: Sequence[Entry], losses: Sequence[Loss]
) -> set[str]:
    """Blocks replaced with create_before_destroy, whose old object a deferred resource still uses."""
    going = {instance.address for loss in losses for instance in loss.own.contents}
    return {
        block
        for block in {address.block for address, change in ready if change.creates_first}
        if any(
            i.address.block in deferral.nodes and i.address not in going
            for i in inputs.stored.dependents([block])
        )
    }


def _volatile(inputs: PlanningInputs, ready: Sequence[Entry]) -> set[str]:
    """Blocks that timestamp() or the like would change in every stage."""
    graph = inputs.graph
    restless = [name for name, node in graph.nodes.items() if node.volatile]
    if not restless:
        return set()
    changing = {address.block: change for address, change in ready if address.block in graph.nodes}
    found = set()
    for block in graph.downstream(restless) & changing.keys():
        node = graph.nodes[block]
        scripted = node.type in ("null_resource", "terraform_data")
        # Tags with a timestamp must not hold back a node pool, so other types wait only if unneeded.
        idle = changing[block].action != "create" and len(graph.downstream([block]) & changing.keys()) == 1
        if (scripted or idle) and is_volatile(inputs, block):
            found.add(block)
    return found


def is_volatile(inputs: PlanningInputs, block: str) -> bool:
    """Whether its own expressions, or the locals and variables in them, differ in every plan."""
    nodes, seen, queue = inputs.graph.nodes, {block}, [block]
    while queue:
        if (node := nodes.get(queue.pop())) and node.volatile:
            return True
        fresh = {n for n in (node.values if node else ()) if nodes[n].kind is not Kind.RESOURCE} - seen
        seen |= fresh
        queue += fresh
    return False


def _without_late_deletions(
    inputs: PlanningInputs, entries: Sequence[Entry], needed: set[str], deferral: Deferral
) -> list[Entry]:
    """Deletions wait for the last stage, except one that may free a name for something created now."""
    created = {address.type for address, change in entries if change.action == "create"}
    in_use = {
        b for i in inputs.stored.objects.values() if i.address.block in deferral.nodes for b in i.dependencies
    }
    return [
        (address, change)
        for address, change in entries
        if change.action not in ("delete", "forget")
        or address.block in needed
        or (change.action == "delete" and address.type in created and address.block not in in_use)
    ]


def _with_earlier_deletions(inputs: PlanningInputs, now: list[Entry], ready: Sequence[Entry]) -> list[Entry]:
    """Add what the engine would destroy before the objects that these changes destroy."""
    going = {address.block for address, change in now if "delete" in change.change.actions}
    first = {instance.address for instance in inputs.stored.dependents(going)}
    chosen = {id(change) for _, change in now}
    return now + [
        (address, change)
        for address, change in ready
        if id(change) not in chosen and address in first and change.change.actions[0] == "delete"
    ]


def _omitted(inputs: PlanningInputs, later: set[str]) -> list[Address]:
    """Blocks that a failed probe says nothing about, although nothing that they need is deferred."""
    if not inputs.probe.errors or inputs.narrowed:
        return []
    planned = inputs.probe.changes
    unplanned = [a for a in inputs.stored.objects if a not in planned and a not in inputs.probe.vanished]
    blocks = [parse_address(name) for name in inputs.topology.resources if not inputs.probe.in_block(name)]
    return [address for address in (*unplanned, *blocks) if address.block not in later]


def _targets(
    inputs: PlanningInputs, wanted: Sequence[Address], held: Sequence[Entry], later: set[str]
) -> list[str]:
    if inputs.narrowed:  # anything wider could reach past the user's own choice
        return [str(address) for address in dict.fromkeys(wanted)]
    closed = [address for address, _ in held]
    closed += [address for address in inputs.stored.objects if address.block in later]
    for name in later & inputs.graph.nodes.keys():
        node = inputs.graph.nodes[name]
        if node.provider or node.kind is Kind.MODULE_END:
            closed.append(parse_address(name.removesuffix(" (end)")))
    return collapse(wanted, closed)


def _warnings(now: Sequence[Entry], consumed: set[str], losses: Sequence[Loss]) -> list[Problem]:
    hosts = {loss.host for loss in losses}
    return [
        Problem(
            "warning",
            f"{address} is replaced before all that uses it is updated",
            "It has create_before_destroy, but a later stage needs it, so the old object goes in this stage.",
        )
        for address, change in now
        if change.creates_first and address.block in consumed and address not in hosts
    ]
