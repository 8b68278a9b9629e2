"""What the stages that cannot be planned yet are expected to do."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from tfstage.changes import Item, Stage, address_of
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph
from tfstage.planner.deferral import Deferral
from tfstage.planner.items import item_of
from tfstage.planner.losses import Loss, Tenancy
from tfstage.planner.stage import Entry
from tfstage.planner.survey import Inventory, Survey, attribute
from tfstage.planner.topology import layer_name


def later_stages(
    survey: Survey,
    deferral: Deferral,
    losses: Sequence[Loss],
    held: Sequence[Entry],
    replaced: Collection[Address],
    earlier: Sequence[Item],
) -> list[Stage]:
    """`earlier` is what the steps before these stages do; `replaced` is carried over with -replace."""
    items = _expected(survey, deferral, losses, replaced, {address_of(item) for item in earlier})
    graph, depths = survey.graph, survey.topology.depths
    coming = {address_of(item).block for item in items if item.action in ("create", "recreate")}
    installers = [block for block in coming if parse_address(block).type == "helm_release"]
    manifests = [b for b in graph.downstream(installers) & coming if _may_be_custom(survey, b)]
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
    around: Sequence[tuple[Loss, Tenancy]],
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
        if instance.address not in found and (item := _foregone(graph, instance, replaces)):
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
        Item(name, "create" if not stored.in_block(name) and is_single(graph, name) else "unknown")
        for name in blocks
    ]


def is_leaving(survey: Survey, address: Address) -> bool:
    """Whether the configuration no longer has an object."""
    intent = survey.intent(address)
    return address.block not in survey.graph.nodes or bool(intent and intent.action in ("delete", "forget"))


def _may_be_custom(survey: Survey, block: str) -> bool:
    """Whether it is a manifest that cannot be planned without a CRD, as far as its apiVersion is known."""
    stored = (attribute(instance, "manifest.value.apiVersion") for instance in survey.stored.in_block(block))
    versions = [survey.graph.literals(block).get("manifest.apiVersion"), *stored]
    groups = {version.rpartition("/")[0] for version in versions if isinstance(version, str)}
    built_in = bool(groups) and all(
        "." not in g or (g.endswith(".k8s.io") and "gateway" not in g) for g in groups
    )
    return parse_address(block).type == "kubernetes_manifest" and not built_in


def _expected(
    survey: Survey,
    deferral: Deferral,
    losses: Sequence[Loss],
    replaced: Collection[Address],
    done: set[Address],
) -> list[Item]:
    found: dict[Address, Item] = {}
    for loss in losses:
        for instance in loss.blind:
            found[instance.address] = Item(
                str(instance.address), "rerun", f"its work goes with the {loss.noun}"
            )
        for instance in loss.contents:
            found[instance.address] = _lost(
                loss, instance.address, kept=not is_leaving(survey, instance.address)
            )
    for address in replaced:
        found.setdefault(address, Item(str(address), "replace", "replace_triggered_by asks for it"))
    for block in sorted(deferral.nodes):
        for address, item in _in_block(survey, deferral, block):
            found.setdefault(address, item)
    for address in done & survey.stored.objects.keys():
        found.pop(address, None)
        if address.block in deferral.nodes and not is_leaving(survey, address) and survey.selects(address):
            found[address] = Item(str(address), "create")
    known = {address.block for address in (*found, *done)}
    complete = survey.lookahead is not None and not survey.lookahead.errors
    unknown = [
        name
        for name in survey.topology.resources
        if name in deferral.nodes and name not in known and survey.selects(parse_address(name))
        if survey.stored.in_block(name) or not complete
    ]
    return sorted([*found.values(), *_unplanned(survey.stored, unknown)], key=lambda item: item.address)


def _lost(loss: Loss, address: Address, *, kept: bool) -> Item:
    if not (kept and loss.returns):
        return Item(str(address), "delete", f"goes with the {loss.noun}")
    return Item(
        str(address),
        "recreate" if loss.live else "create",
        f"goes with the {loss.noun}" if loss.live else f"went with the {loss.noun}",
    )


def _in_block(survey: Survey, deferral: Deferral, block: str) -> Iterator[tuple[Address, Item]]:
    node = survey.graph.nodes.get(block)
    asked_blindly = not node or node.provider in deferral.nodes
    for address, change in survey.lookahead.in_block(block) if survey.lookahead else ():
        if change.pending:
            yield address, item_of(change)
    for address, change in survey.probe.in_block(block):
        new = change.action == "create" and address not in survey.stored.objects
        if change.pending and (new or not (asked_blindly or survey.intent(address))):
            yield address, item_of(change)
    for instance in survey.stored.in_block(block):
        if (
            instance.address.managed
            and survey.selects(instance.address)
            and (item := _foregone(survey.graph, instance, survey.request.replaces))
        ):
            yield instance.address, item


def _foregone(graph: Graph, instance: Instance, replaces: Collection[str]) -> Item | None:
    """What will happen to an object whatever its provider says."""
    address = instance.address
    if any(pattern.matches(address) for pattern in graph.forgotten):
        return Item(str(address), "forget")
    if address.block not in graph.nodes:
        return Item(str(address), "delete", "it is not in the configuration")
    if instance.tainted or str(address) in replaces:
        return Item(str(address), "replace", "it is tainted" if instance.tainted else "-replace asks for it")
    return None


def is_single(graph: Graph, block: str) -> bool:
    """Whether the configuration has exactly one instance of a block, whatever the variables are."""
    path = parse_address(block).module
    owners = [block, *(Address(path[: depth + 1]).block for depth in range(len(path)))]
    return block in graph.nodes and not any(
        graph.nodes[name].repetition for name in owners if name in graph.nodes
    )
