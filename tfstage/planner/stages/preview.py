"""What the stages that cannot be planned yet are expected to do."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from tfstage.changes import Item, Stage, address_of
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.facts.items import item_of
from tfstage.planner.facts.topology import layer_name
from tfstage.planner.hosts.contents import ContentsInRoot
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.stages.deferral import Deferral
from tfstage.planner.stages.selection import Entry


def later_stages(
    inputs: PlanningInputs,
    deferral: Deferral,
    losses: Sequence[Loss],
    held: Sequence[Entry],
    replaced: Collection[Address],
    earlier: Sequence[Item],
) -> list[Stage]:
    """`earlier` is what the steps before these stages do; `replaced` is carried over with -replace."""
    items = _expected(inputs, deferral, losses, replaced, {address_of(item) for item in earlier})
    graph, depths = inputs.graph, inputs.topology.depths
    coming = {address_of(item).block for item in items if item.action in ("create", "recreate")}
    installers = [block for block in coming if parse_address(block).type == "helm_release"]
    manifests = [b for b in graph.downstream(installers) & coming if _may_be_custom(inputs, b)]
    after_crds = graph.downstream(manifests)
    first = min((depths.get(name, 0) for name in deferral.blockers), default=0)
    groups = defaultdict(list)
    for item in items:
        block = address_of(item).block
        groups[max(depths.get(block, 0), first), block in after_crds].append(item)
    stages = []
    for (depth, custom), group in sorted(groups.items()):
        reasons = [why for name, why in deferral.blockers.items() if depths.get(name, 0) == depth]
        reasons = reasons or (
            [] if deferral.blockers else ["a later run without -target or -exclude does this"]
        )
        why = "their CRDs must be installed first" if custom else "; ".join(reasons[:3])
        name = "custom resources" if custom else layer_name(depth) if depth else "dependents"
        stages.append(Stage(name, "waiting", group, why or "it needs the stage before it"))
    shown = {item.address for item in items}
    if last := [item for _, change in held if (item := item_of(change)).address not in shown]:
        stages = stages or [Stage("remaining changes", "waiting", [], "they come last")]
        stages[-1].items += last
    return stages


def waiting_root(
    stored: Inventory,
    around: Sequence[tuple[Loss, ContentsInRoot]],
    earlier: Sequence[Item],
    *,
    selected: bool,
    replaces: Collection[str],
) -> list[Item]:
    """What is expected of a root that cannot be planned yet. `around` has the lost hosts that it lives in."""
    graph, found = stored.topology.graph, dict[Address, Item]()
    for loss, tenant in around:
        found |= {
            i.address: Item(str(i.address), "rerun", f"its work goes with the {loss.noun}")
            for i in tenant.blind
            if loss.returns
        }
        found |= {
            i.address: _lost(loss, i.address, kept=i.address.block in graph.nodes) for i in tenant.contents
        }
    for instance in stored.objects.values() if selected else ():
        if instance.address not in found and (item := _foregone(stored, instance, replaces)):
            found[instance.address] = item
    for item in earlier:
        found.pop(address := address_of(item), None)
        if (
            selected
            and item.action == "delete"
            and address.block in graph.nodes
            and all(loss.returns for loss, _ in around)
        ):
            found[address] = Item(item.address, "create")
    known = {address.block for address in found}
    unknown = [name for name in stored.topology.resources if selected and name not in known]
    return [*found.values(), *_unplanned(stored, unknown)]


def _unplanned(stored: Inventory, blocks: Sequence[str]) -> list[Item]:
    """An item for each block, where nothing but the files and the state's block names is known."""
    graph = stored.topology.graph
    return [
        Item(name, "create" if not stored.in_block(name) and graph.is_single(name) else "unknown")
        for name in blocks
    ]


def _may_be_custom(inputs: PlanningInputs, block: str) -> bool:
    """Whether it is a manifest that cannot be planned without a CRD, as far as its apiVersion is known."""
    stored = (attribute(instance, "manifest.value.apiVersion") for instance in inputs.stored.in_block(block))
    versions = [inputs.graph.literals(block).get("manifest.apiVersion"), *stored]
    groups = {version.rpartition("/")[0] for version in versions if isinstance(version, str)}
    built_in = bool(groups) and all(
        "." not in g or (g.endswith(".k8s.io") and "gateway" not in g) for g in groups
    )
    return parse_address(block).type == "kubernetes_manifest" and not built_in


def _expected(
    inputs: PlanningInputs,
    deferral: Deferral,
    losses: Sequence[Loss],
    replaced: Collection[Address],
    done: set[Address],
) -> list[Item]:
    found: dict[Address, Item] = {}
    for loss in losses:
        for instance in loss.own.blind:
            found[instance.address] = Item(
                str(instance.address), "rerun", f"its work goes with the {loss.noun}"
            )
        for instance in loss.own.contents:
            found[instance.address] = _lost(
                loss, instance.address, kept=not inputs.is_leaving(instance.address)
            )
    for address in replaced:
        found.setdefault(address, Item(str(address), "replace", "replace_triggered_by asks for it"))
    for block in sorted(deferral.nodes):
        for address, item in _in_block(inputs, deferral, block):
            found.setdefault(address, item)
    for address in done & inputs.stored.objects.keys():
        found.pop(address, None)
        if address.block in deferral.nodes and not inputs.is_leaving(address) and inputs.selects(address):
            found[address] = Item(str(address), "create")
    known = {address.block for address in (*found, *done)}
    complete = inputs.lookahead is not None and not inputs.lookahead.errors
    unknown = [
        name
        for name in inputs.topology.resources
        if name in deferral.nodes and name not in known and inputs.selects(parse_address(name))
        if inputs.stored.in_block(name) or not complete
    ]
    return sorted([*found.values(), *_unplanned(inputs.stored, unknown)], key=lambda item: item.address)


def _lost(loss: Loss, address: Address, *, kept: bool) -> Item:
    if not (kept and loss.returns):
        return Item(str(address), "delete", f"goes with the {loss.noun}")
    return Item(
        str(address),
        "recreate" if loss.live else "create",
        f"goes with the {loss.noun}" if loss.live else f"went with the {loss.noun}",
    )


def _in_block(inputs: PlanningInputs, deferral: Deferral, block: str) -> Iterator[tuple[Address, Item]]:
    node = inputs.graph.nodes.get(block)
    unconnected = not node or node.provider in deferral.nodes
    for address, change in inputs.lookahead.in_block(block) if inputs.lookahead else ():
        if change.pending:
            yield address, item_of(change)
    for address, change in inputs.probe.in_block(block):
        new = change.action == "create" and address not in inputs.stored.objects
        if change.pending and (new or not (unconnected or inputs.intent(address))):
            yield address, item_of(change)
    for instance in inputs.stored.in_block(block):
        if (
            instance.address.managed
            and inputs.selects(instance.address)
            and (item := _foregone(inputs.stored, instance, inputs.request.replaces))
        ):
            yield instance.address, item


def _foregone(stored: Inventory, instance: Instance, replaces: Collection[str]) -> Item | None:
    """What will happen to an object whatever its provider says."""
    address, graph = instance.address, stored.topology.graph
    if any(pattern.matches(address) for pattern in graph.forgotten):
        return Item(str(address), "forget")
    if address.block not in graph.nodes:
        return Item(str(address), "delete", "it is not in the configuration")
    if address in stored.left_behind:
        return Item(str(address), "delete", "the address that it was to move to is taken")
    if instance.tainted or str(address) in replaces:
        return Item(str(address), "replace", "it is tainted" if instance.tainted else "-replace asks for it")
    return None
