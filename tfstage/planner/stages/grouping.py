"""Divides what waits into the stages that will run, by going through the coming rounds on paper."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tfstage.catalog.signatures import Cause
from tfstage.changes import Item, Stage, address_of
from tfstage.graph.address import parse_address
from tfstage.graph.model import Read
from tfstage.planner.facts.connections import disturbs, name_of
from tfstage.planner.facts.coverage import locate, waiting_with
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.topology import layer_name
from tfstage.planner.stages.deferral import Deferral
from tfstage.planner.stages.foresight import Foresight
from tfstage.planner.stages.nodes import waiting_for_nodes

_NEEDS_CRD = "their CRDs must be installed first"
_MOST_REASONS = 3

Pending = Mapping[str, Sequence[Item]]  # by block


def into_stages(
    inputs: PlanningInputs, deferral: Deferral, known: Foresight, items: Sequence[Item], held: Sequence[Item]
) -> list[Stage]:
    """`held` could be planned now, and goes last unless a stage needs it."""
    if not deferral.blockers:
        left_out = [item for item in items if not inputs.selects(address_of(item))]
        rest = [*(item for item in items if inputs.selects(address_of(item))), *held]
        why = "a later run without -target or -exclude does this"
        found = [
            _stage(inputs, rest, set(rest), {}, {}),
            Stage(_name(inputs, left_out), "waiting", left_out, why),
        ]
        return [stage for stage in found if stage.items]
    graph, stages, last = inputs.graph, [], set(held)
    rest, before = [*items, *held], dict(deferral.blockers)
    while rest:
        blockers = _blockers(inputs, known, rest)
        waiting, needed = waiting_with(inputs, blockers), graph.upstream(blockers)
        ready = [item for item in rest if blockers and address_of(item).block not in waiting]
        destructive = {address_of(i).block for i in ready if i.action in ("replace", "delete", "forget")}
        kept_back = graph.downstream(destructive - needed)
        now = [
            item
            for item in ready
            if (block := address_of(item).block) in needed or not (item in last or block in kept_back)
        ]
        over = {name: why for name, why in before.items() if name not in blockers or not now}
        stages.append(_stage(inputs, now or rest, last, over, blockers if now else {}))
        taken = set(now or rest)
        rest, before = [item for item in rest if item not in taken], blockers
        before |= {
            name: why
            for name, why in deferral.blockers.items()
            if name in inputs.topology.links.keys() & blockers
        }
    return stages


def _stage(
    inputs: PlanningInputs,
    items: list[Item],
    held: set[Item],
    blockers: Mapping[str, str],
    still_waiting: Iterable[str],
) -> Stage:
    """`blockers` are those whose wait ends with the stage before. That of `still_waiting` goes on."""
    own = [item for item in items if item not in held]
    if not own:
        return Stage("remaining changes", "waiting", items, "they follow the stage before")
    needed = inputs.graph.upstream(address_of(item).block for item in own)
    reasons = [why for name, why in blockers.items() if name in needed] or list(blockers.values())
    reasons = list(dict.fromkeys(reasons))[:_MOST_REASONS] or ["it needs the stage before it"]
    # An item can be behind those only through an empty block, which says nothing of its layer.
    behind = inputs.graph.downstream(still_waiting)
    layer = _name(inputs, (item for item in own if address_of(item).block not in behind))
    name = "custom resources" if reasons == [_NEEDS_CRD] else layer
    return Stage(name, "waiting", items, "; ".join(reasons))


def _name(inputs: PlanningInputs, items: Iterable[Item]) -> str:
    stored, depths = inputs.stored, inputs.topology.depths
    addresses = list(map(address_of, items))
    providers = (stored.provider(stored.objects[a]).name for a in addresses if a in stored.objects)
    depth = max((depths.get(name, 0) for name in (*(a.block for a in addresses), *providers)), default=0)
    return layer_name(depth) if depth else "dependents"


def _blockers(inputs: PlanningInputs, known: Foresight, items: Sequence[Item]) -> dict[str, str]:
    """What a probe would defer while these changes are still to come."""
    graph, topology, pending = inputs.graph, inputs.topology, defaultdict(list)
    for item in items:
        pending[address_of(item).block].append(item)
    created = (address_of(item) for item in items if item.action == "create")
    new_hosts = [
        a for a, c in inputs.probe.pending if c.action in ("create", "replace") and topology.is_host(a)
    ]
    found = waiting_for_nodes(inputs, created, [*new_hosts, *inputs.new_hosts])
    for name, link in topology.links.items():
        hosts = (Read(host, "id", "") for host in link.hosts)
        if awaited := _awaited(inputs, known, [*hosts, *topology.connection(name)], pending):
            found[name] = f"{name_of(graph.nodes[name])}, needs {awaited}"
    plans = [inputs.probe, inputs.lookahead, inputs.pinned.seen if inputs.pinned else None]
    for name in _failed(inputs, plans, Cause.UNKNOWN_KEYS):
        keys = [read for read in graph.reads(name) if read.argument in ("count", "for_each")]
        if _awaited(inputs, known, keys, pending):
            found[name] = f"{name_of(graph.nodes[name])}, needs values that are known only after apply"
    return found | dict.fromkeys(_without_crd(inputs, known, pending), _NEEDS_CRD)


def _awaited(inputs: PlanningInputs, known: Foresight, reads: Iterable[Read], pending: Pending) -> str:
    """The first of these that cannot be read yet, or ""."""
    for read in reads:
        if not read.address.managed and not pending.keys().isdisjoint(
            inputs.graph.upstream([read.address.block])
        ):
            return str(read.address)
        for item in pending.get(read.address.block, ()):
            change = known.changes.get(address_of(item)) if item.action == "update" else None
            if item.action not in ("move", "import") and (not change or disturbs(change, read)):
                return item.address
    return ""


def _failed(inputs: PlanningInputs, plans: Iterable[Observation | None], cause: Cause) -> set[str]:
    errors = (error for seen in plans if seen for error in seen.errors if error.cause is cause)
    return {node.name for error in errors for node in locate(inputs, error)} & inputs.graph.nodes.keys()


def _without_crd(inputs: PlanningInputs, known: Foresight, pending: Pending) -> set[str]:
    """The manifests whose CRD one of these changes is taken to install."""
    graph, pinned = inputs.graph, inputs.pinned
    installers = [block for block in pending if _may_install_crds(inputs, block)]
    new = [block for block in installers if any(i.action in ("create", "recreate") for i in pending[block])]
    found = {
        block
        for block in graph.downstream(new) & pending.keys()
        if _may_be_custom(inputs, block)
        and any(
            item.action in ("recreate", "unknown")
            or (item.action == "create" and address_of(item) not in known.certain)
            for item in pending[block]
        )
    }
    missing = _failed(inputs, [pinned.seen if pinned else None], Cause.MISSING_CRD)
    return found | {block for name in installers if missing for block in missing - graph.upstream([name])}


def _may_install_crds(inputs: PlanningInputs, block: str) -> bool:
    return parse_address(block).type == "helm_release" or "apiextensions.k8s.io" in _api_groups(inputs, block)


def _may_be_custom(inputs: PlanningInputs, block: str) -> bool:
    """Whether it is a manifest that cannot be planned without a CRD, as far as its apiVersion is known."""
    groups = _api_groups(inputs, block)
    built_in = bool(groups) and all(
        "." not in g or (g.endswith(".k8s.io") and "gateway" not in g) for g in groups
    )
    return parse_address(block).type == "kubernetes_manifest" and not built_in


def _api_groups(inputs: PlanningInputs, block: str) -> set[str]:
    if parse_address(block).type != "kubernetes_manifest":
        return set()
    stored = (attribute(instance, "manifest.value.apiVersion") for instance in inputs.stored.in_block(block))
    versions = [inputs.graph.literals(block).get("manifest.apiVersion"), *stored]
    return {version.rpartition("/")[0] for version in versions if isinstance(version, str)}
