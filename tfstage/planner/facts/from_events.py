"""A plan as its events tell it. They lack values, but cost no `show -json`."""

from collections import defaultdict

from tfstage.catalog.hosts import can_be_asked, has_deletion_policy, has_identity, host_type, is_file
from tfstage.engine.events import Log, Subject
from tfstage.engine.plan import Change, Delta, Plan
from tfstage.graph.address import parse_address
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.facts.observation import only_builds

_ACTIONS = {"create": ("create",), "read": ("read",), "update": ("update",), "replace": ("delete", "create")}
_REASONS = {"tainted": "replace_because_tainted", "requested": "replace_by_request"}


def is_routine(topology: Topology, log: Log) -> bool:
    """Whether a plan destroys nothing and leaves every connection alone, so that the state has no bearing."""
    if log.errors or log.vanished or not only_builds(log) or raises_doubt(topology, log):
        return False
    if not log.changes:
        return True
    feeding = topology.graph.upstream(topology.links) | {host.block for host in topology.hosts}
    return not any(parse_address(change.resource.addr).block in feeding for change in log.changes)


def events_suffice(topology: Topology, log: Log, *, reasons: bool) -> bool:
    """Whether no decision can depend on a value. `reasons` asks for what forces a replacement."""
    changed = {change.resource.addr for change in log.changes}
    replaced = [change for change in log.changes if change.action == "replace"]
    if not all(map(_is_plain, log.changes)) or (log.drifted - log.vanished and raises_doubt(topology, log)):
        return False
    if any(topology.is_host(parse_address(address)) for address in log.vanished - changed):
        return False
    if replaced and any(
        node.create_before_destroy or node.triggers or node.forgets or node.prevent_destroy is None
        for node in topology.graph.nodes.values()
    ):
        return False
    has_put_off_a_read = any(change.action == "read" for change in log.changes)
    for change in replaced:
        address = parse_address(change.resource.addr)
        if topology.is_host(address) and has_put_off_a_read and change.reason not in _REASONS:
            return False
        if is_file(address.type) and address.block in topology.graph.upstream(topology.links):
            return False
        known = host_type(address.type)
        one_of_several = topology.is_host(address) and (len(topology.hosts) > 1 or bool(address.keys))
        protected = (known and known.protection) or has_deletion_policy(address.type)
        if protected or one_of_several or (reasons and change.reason not in _REASONS):
            return False
    return True


def plan_from_events(log: Log, *, unchanged: bool) -> Plan:
    """Build a plan without values from a log.

    With `unchanged`, it also lists the objects that were refreshed and need nothing.
    """
    mentioned = {change.resource.addr for change in log.changes} | {error.address for error in log.errors}
    rest = sorted(log.refreshed - mentioned - log.vanished) if unchanged else []
    return Plan(
        resource_changes=[*map(_change, log.changes), *(Change(a, Delta(("no-op",))) for a in rest)],
        resource_drift=[Change(address, Delta(("delete",))) for address in sorted(log.vanished)],
    )


def _is_plain(change: Subject) -> bool:
    stays = change.importing is None and change.previous_resource is None
    return stays and change.action in ("create", "read", "replace")


def _change(change: Subject) -> Change:
    return Change(
        change.resource.addr,
        Delta(_ACTIONS.get(change.action, ("no-op",)), importing=change.importing),
        "managed" if parse_address(change.resource.addr).managed else "data",
        change.previous_resource.addr if change.previous_resource else "",
        action_reason=_REASONS.get(change.reason, ""),
    )


def reaches_own_host(topology: Topology, provider: str) -> bool:
    """Whether a provider takes its host's own address, and so cannot reach another cluster."""
    link, arguments = topology.links.get(provider), topology.graph.arguments(provider)
    if not link or link.basis != "read" or not any(name.rpartition(".")[2] == "host" for name in arguments):
        return False
    reads = [read for read in topology.connection(provider) if read.argument.rpartition(".")[2] == "host"]
    return bool(reads) and not any(is_file(read.address.type) for read in reads)


def raises_doubt(topology: Topology, log: Log) -> bool:
    """Whether the events alone leave it in doubt which cluster a provider reaches.

    They do if it starts to fill a cluster, or finds none of its objects unchanged.
    """
    created = {change.resource.addr for change in log.changes if change.action == "create"}
    if not (created or log.drifted):
        return False
    nodes, by_provider = topology.graph.nodes, defaultdict[str, set[str]](set)
    for text in created | log.refreshed:
        if (node := nodes.get(parse_address(text).block)) and can_be_asked(nodes[node.provider].type):
            by_provider[node.provider].add(text)

    def is_in_doubt(provider: str, objects: set[str]) -> bool:
        found = objects & log.refreshed
        marked = {text for text in found if has_identity(parse_address(text).type)}
        return marked <= log.drifted if marked else bool(objects & created) and provider in topology.links

    return any(is_in_doubt(*pair) and not reaches_own_host(topology, pair[0]) for pair in by_provider.items())
