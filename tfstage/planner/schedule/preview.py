"""What the stages after the next are expected to do."""

from collections.abc import Collection, Iterator, Sequence

from tfstage.changes import Item, Stage, address_of
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import item_of
from tfstage.planner.hosts.contents import ContentsInRoot
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.deferral import Deferral
from tfstage.planner.schedule.grouping import into_stages
from tfstage.planner.schedule.order import Entry
from tfstage.planner.schedule.preview_table import PreviewTable, Sources


def later_stages(
    facts: Facts,
    deferral: Deferral,
    losses: Sequence[Loss],
    held: Sequence[Entry],
    replaced: Collection[Address],
    earlier: Sequence[Item],
) -> tuple[list[Stage], Sources]:
    """Foresee the stages after the next, and tell which plan each object's values come from.

    `earlier` is what the steps before these stages do; `replaced` is carried over with -replace.
    """
    lost = {address for loss in losses for address in loss.takes(facts.root)}
    known = PreviewTable(facts, deferral, lost.union(replaced))
    items = _expected(facts, known, losses, replaced, {address_of(item) for item in earlier})
    items += _unreached(facts, known, [*items, *earlier])
    items.sort(key=lambda item: item.address)
    shown = {item.address for item in (*items, *earlier)}
    last = [item for _, change in held if (item := item_of(change)).address not in shown]
    stages, exact = into_stages(facts, deferral, known, items, last), known.certain - lost
    for stage in stages:
        own = set(stage.items).difference(last)
        stage.exact = all(item.action != "unknown" and address_of(item) in exact for item in own)
    return stages, known.sources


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
    if selected:
        for instance in stored.objects.values():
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
    items = list(found.values())
    for name in stored.topology.resources:
        if not selected or name in known:
            continue
        if not stored.in_block(name) and graph.is_single(name):
            items.append(_arrival(graph, parse_address(name)))
        else:
            items.append(Item(name, "unknown"))
    return items


def _expected(
    facts: Facts,
    known: PreviewTable,
    losses: Sequence[Loss],
    replaced: Collection[Address],
    done: set[Address],
) -> list[Item]:
    stored, deferred, found = facts.stored, known.sources.deferred, dict[Address, Item]()
    for loss in losses:
        for instance in loss.own.blind:
            found[instance.address] = Item(
                str(instance.address), "rerun", f"its work goes with the {loss.noun}"
            )
        for instance in loss.own.contents:
            found[instance.address] = _lost(
                loss, instance.address, kept=not facts.is_leaving(instance.address)
            )
    for address in replaced:
        found.setdefault(address, Item(str(address), "replace", "replace_triggered_by asks for it"))
    for address, change in known.changes.items():
        if change.pending:
            found.setdefault(address, item_of(change))
    for address, instance in stored.objects.items():
        unplanned = address.block in deferred and address not in known.certain and facts.selects(address)
        if unplanned and (item := _foregone(stored, instance, facts.request.replaces)):
            found.setdefault(address, item)
    for address in done & stored.objects.keys():
        found.pop(address, None)
        if address.block in deferred and not facts.is_leaving(address) and facts.selects(address):
            found[address] = Item(str(address), "create")
    items = list(found.values())
    if live_host := facts.live_host:
        for address, change in live_host.seen.pending:
            if change.deposed and address.block in live_host.blocks:
                items.append(item_of(change))
    return items


def _unreached(facts: Facts, known: PreviewTable, items: Sequence[Item]) -> Iterator[Item]:
    """The creates that the files or an error show, and a `?` for each block that may do more."""
    stored, listed = facts.stored, {address_of(item) for item in items} | known.certain
    for block in facts.topology.resources:
        if block not in known.sources.deferred or not facts.selects(parse_address(block)):
            continue
        instances = [] if block in known.enumerated else known.instances(block)
        named = [a for a in known.failed if a.block == block] if instances is None else instances
        new = [a for a in named if a not in listed and a not in stored.objects and facts.selects(a)]
        yield from (_arrival(facts.graph, address) for address in new)
        silent = (i for i in stored.in_block(block) if i.address not in listed and facts.selects(i.address))
        if instances is None or any(silent):
            yield Item(block, "unknown")


def _arrival(graph: Graph, address: Address) -> Item:
    """The item for an object that the state lacks and no plan has reached."""
    if any(found.target.matches(address) for found in graph.imports):
        return Item(str(address), "import", "it may then be changed or replaced", imported=True)
    return Item(str(address), "create")


def _lost(loss: Loss, address: Address, *, kept: bool) -> Item:
    if not (kept and loss.returns):
        return Item(str(address), "delete", f"goes with the {loss.noun}")
    return Item(
        str(address),
        "recreate" if loss.live else "create",
        f"goes with the {loss.noun}" if loss.live else f"went with the {loss.noun}",
    )


def _foregone(stored: Inventory, instance: Instance, replaces: Collection[str]) -> Item | None:
    """What will happen to an object whatever its provider says."""
    address, graph = instance.address, stored.topology.graph
    if graph.is_forgotten(address):
        return Item(str(address), "forget")
    if address.block not in graph.nodes:
        return Item(str(address), "delete", "it is not in the configuration")
    if address in stored.left_behind:
        return Item(str(address), "delete", "the address that it was to move to is taken")
    if instance.tainted or str(address) in replaces:
        return Item(str(address), "replace", "it is tainted" if instance.tainted else "-replace asks for it")
    return None
