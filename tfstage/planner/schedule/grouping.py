"""Divides what waits into the stages that will run, by going through the coming rounds on paper."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tfstage.catalog.signatures import Cause
from tfstage.changes import Item, Stage, address_of
from tfstage.graph.model import Read
from tfstage.planner.configuration.topology import layer_name
from tfstage.planner.facts.custom_resources import may_be_custom, may_install_crds
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.unsettled import disturbs, locate, name_of, waiting_with
from tfstage.planner.schedule.deferral import Deferral
from tfstage.planner.schedule.nodes import waiting_for_nodes
from tfstage.planner.schedule.preview_table import PreviewTable

_NEEDS_CRD = "their CRDs must be installed first"
_MOST_REASONS = 3

Pending = Mapping[str, Sequence[Item]]  # by block


def into_stages(
    facts: Facts, deferral: Deferral, known: PreviewTable, items: Sequence[Item], held: Sequence[Item]
) -> list[Stage]:
    """Divide the items that wait into stages.

    `held` could be planned now, and goes last unless a stage needs it.
    """
    if not deferral.blockers:
        left_out = [item for item in items if not facts.selects(address_of(item))]
        rest = [*(item for item in items if facts.selects(address_of(item))), *held]
        why = "a later run without -target or -exclude does this"
        found = [
            _stage(facts, rest, set(rest), {}, {}),
            Stage(_name(facts, left_out), "waiting", left_out, why),
        ]
        return [stage for stage in found if stage.items]
    graph, stages, last = facts.graph, [], set(held)
    rest, before = [*items, *held], dict(deferral.blockers)
    while rest:
        blockers = _blockers(facts, known, rest)
        waiting, needed = waiting_with(facts, blockers), graph.upstream(blockers)
        ready = [item for item in rest if blockers and address_of(item).block not in waiting]
        destructive = {address_of(i).block for i in ready if i.action in ("replace", "delete", "forget")}
        kept_back = graph.downstream(destructive - needed)
        now = [
            item
            for item in ready
            if (block := address_of(item).block) in needed or not (item in last or block in kept_back)
        ]
        over = {name: why for name, why in before.items() if name not in blockers or not now}
        stages.append(_stage(facts, now or rest, last, over, blockers if now else {}))
        taken = set(now or rest)
        rest, before = [item for item in rest if item not in taken], blockers
        before |= {
            name: why
            for name, why in deferral.blockers.items()
            if name in facts.topology.links.keys() & blockers
        }
    return stages


def _stage(
    facts: Facts,
    items: list[Item],
    held: set[Item],
    blockers: Mapping[str, str],
    still_waiting: Iterable[str],
) -> Stage:
    """Make a waiting stage of these items, with its name and its reasons.

    `blockers` are those whose wait ends with the stage before. That of `still_waiting` goes on.
    """
    own = [item for item in items if item not in held]
    if not own:
        return Stage("remaining changes", "waiting", items, "they follow the stage before")
    needed = facts.graph.upstream(address_of(item).block for item in own)
    reasons = [why for name, why in blockers.items() if name in needed] or list(blockers.values())
    reasons = list(dict.fromkeys(reasons))[:_MOST_REASONS] or ["it needs the stage before it"]
    # An item can be behind those only through an empty block, which says nothing of its layer.
    behind = facts.graph.downstream(still_waiting)
    layer = _name(facts, (item for item in own if address_of(item).block not in behind))
    name = "custom resources" if reasons == [_NEEDS_CRD] else layer
    return Stage(name, "waiting", items, "; ".join(reasons))


def _name(facts: Facts, items: Iterable[Item]) -> str:
    stored, depths = facts.stored, facts.topology.depths
    addresses = list(map(address_of, items))
    providers = (stored.provider(stored.objects[a]).name for a in addresses if a in stored.objects)
    depth = max((depths.get(name, 0) for name in (*(a.block for a in addresses), *providers)), default=0)
    return layer_name(depth) if depth else "dependents"


def _blockers(facts: Facts, known: PreviewTable, items: Sequence[Item]) -> dict[str, str]:
    """What a probe would defer while these changes are still to come."""
    graph, topology, pending = facts.graph, facts.topology, defaultdict(list)
    for item in items:
        pending[address_of(item).block].append(item)
    created = (address_of(item) for item in items if item.action == "create")
    new_hosts = [
        a for a, c in facts.probe.pending if c.action in ("create", "replace") and topology.is_host(a)
    ]
    found = waiting_for_nodes(facts, created, [*new_hosts, *facts.new_hosts])
    for name, link in topology.links.items():
        hosts = (Read(host, "id", "") for host in link.hosts)
        if awaited := _awaited(facts, known, [*hosts, *topology.connection(name)], pending):
            found[name] = f"{name_of(graph.nodes[name])}, needs {awaited}"
    plans = [facts.probe, facts.config_only, facts.live_host.seen if facts.live_host else None]
    for name in _failed(facts, plans, Cause.UNKNOWN_KEYS):
        keys = [read for read in graph.reads(name) if read.argument in ("count", "for_each")]
        if _awaited(facts, known, keys, pending):
            found[name] = f"{name_of(graph.nodes[name])}, needs values that are known only after apply"
    return found | dict.fromkeys(_without_crd(facts, known, pending), _NEEDS_CRD)


def _awaited(facts: Facts, known: PreviewTable, reads: Iterable[Read], pending: Pending) -> str:
    """The address behind the first of these reads that cannot be made yet, or "" if all can."""
    for read in reads:
        if not read.address.managed and not pending.keys().isdisjoint(
            facts.graph.upstream([read.address.block])
        ):
            return str(read.address)
        for item in pending.get(read.address.block, ()):
            change = known.changes.get(address_of(item)) if item.action == "update" else None
            if item.action not in ("move", "import") and (not change or disturbs(change, read)):
                return item.address
    return ""


def _failed(facts: Facts, plans: Iterable[Observation | None], cause: Cause) -> set[str]:
    errors = (error for seen in plans if seen for error in seen.errors if error.cause is cause)
    return {node.name for error in errors for node in locate(facts, error)} & facts.graph.nodes.keys()


def _without_crd(facts: Facts, known: PreviewTable, pending: Pending) -> set[str]:
    """The manifests whose CRD one of these changes is taken to install."""
    graph, live_host = facts.graph, facts.live_host
    installers = [block for block in pending if may_install_crds(facts, block)]
    new = [block for block in installers if any(i.action in ("create", "recreate") for i in pending[block])]
    found = {
        block
        for block in graph.downstream(new) & pending.keys()
        if may_be_custom(facts, block)
        and any(
            item.action in ("recreate", "unknown")
            or (item.action == "create" and address_of(item) not in known.certain)
            for item in pending[block]
        )
    }
    missing = _failed(facts, [live_host.seen if live_host else None], Cause.MISSING_CRD)
    return found | {block for name in installers if missing for block in missing - graph.upstream([name])}
