"""A new cluster gets its nodes before its contents, but together with a network plugin among those."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from tfstage.catalog.hosts import host_type, is_network_plugin, is_node_pool, needs_nodes
from tfstage.engine.plan import decode
from tfstage.graph.address import Address, parse_address
from tfstage.planner.configuration.roles import noun_of
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.unsettled import behind_errors, name_of, waiting_with
from tfstage.planner.hosts.parked import attached_to


class NodesAndPlugins(NamedTuple):
    """Blocks that one pass starts side by side, and that need each other without saying so."""

    plugins: Set[str] = frozenset()
    nodes: Set[str] = frozenset()  # node pools, and the add-ons and scripts that need their nodes


def nodes_and_plugins(facts: Facts, host: Address) -> NodesAndPlugins:
    """The nodes and the network plugins of a host that must start together.

    The result is empty unless the host is about to get both nodes and a plugin that waits for the host's
    providers.
    """
    graph = facts.graph
    coming = {address for address, change in facts.probe.pending if change.action in ("create", "replace")}
    replaced = [address for address, change in facts.probe.matching(host) if change.action == "replace"]
    coming |= attached_to(facts.stored, replaced)  # also those for which the probe shows no replacement
    on_nodes = {a.block for a in coming if needs_nodes(a.type) and not _is_plugin(facts, a)}
    if not on_nodes:
        return NodesAndPlugins()
    behind = graph.downstream([host.block])
    on_nodes &= behind
    pools = {block for block in on_nodes if is_node_pool(graph.nodes[block].type)}
    is_new = any(map(host.matches, (*coming, *facts.new_hosts)))
    plugins = {
        block
        for block in _plugins_inside(facts, host)
        if is_new or not facts.stored.in_block(block)
        if pools.isdisjoint(graph.upstream([block]))  # the nodes do without one that follows them
    }
    if not (on_nodes and plugins):
        return NodesAndPlugins()
    scripts = {a.block for a in coming if a.block in behind and graph.nodes[a.block].provisioned}
    return NodesAndPlugins(plugins, on_nodes | (scripts - graph.upstream(plugins)))


def _plugins_inside(facts: Facts, host: Address) -> set[str]:
    """The blocks that have a network plugin among their instances, and wait for a host's providers."""
    providers = [name for name, link in facts.topology.links.items() if host in link.hosts]
    unplanned, found = behind_errors(facts), set()
    for block in waiting_with(facts, providers).intersection(facts.topology.resources):
        instances = [address for address, change in facts.probe.in_block(block) if change.action != "delete"]
        if not facts.probe.in_block(block):
            instances = [instance.address for instance in facts.stored.in_block(block)]
            if block in unplanned:
                instances.append(parse_address(block))
        if any(_is_plugin(facts, address) for address in instances):
            found.add(block)
    return found


def _is_plugin(facts: Facts, address: Address) -> bool:
    """Whether an object is a network plugin.

    That goes by its address, or by its own name or its chart's, as the files or the probe have those.
    """
    change = facts.probe.changes.get(address)
    sources = [facts.graph.literals(address.block), (decode(change.change.after) if change else None) or {}]
    names = [source.get(key) or "" for source in sources for key in ("name", "chart", "addon_name")]
    return any(is_network_plugin(str(name)) for name in (address, *names))


def waiting_for_plugins(facts: Facts, blockers: Set[str]) -> dict[str, str]:
    """The node pools that have to wait, since none of their network plugins can be planned yet."""
    graph, found = facts.graph, dict[str, str]()
    for host in facts.topology.hosts:
        pair = nodes_and_plugins(facts, host)
        if not pair.plugins:
            continue
        waiting = waiting_with(facts, blockers)
        needed_first = graph.upstream(blockers & graph.upstream(pair.plugins)) - waiting
        if pair.plugins <= waiting and pair.nodes.isdisjoint(needed_first):
            why = f"the nodes start with their network plugin, {min(pair.plugins)}"
            found |= dict.fromkeys(pair.nodes, why)
    return found


def waiting_for_nodes(
    facts: Facts, created: Iterable[Address], new_hosts: Iterable[Address]
) -> dict[str, str]:
    """The providers of new hosts that have to wait, with the reason.

    They wait where node pools or access entries among `created` can come first.
    """
    graph, found = facts.graph, {}
    types = {address.block: address.type for address in created}
    for address in new_hosts:
        known = host_type(address.type)
        attached = {block for block, kind in types.items() if known and kind in known.attached}
        attached &= graph.downstream([address.block])
        for name, link in facts.topology.links.items():
            host = next((pattern for pattern in link.hosts if pattern.matches(address)), None)
            if not (host and attached):
                continue
            pair = nodes_and_plugins(facts, host)
            if attached - waiting_with(facts, [name, *pair.nodes, *pair.plugins]):
                noun = noun_of(host, [graph.nodes[name].type])
                found[name] = f"{name_of(graph.nodes[name])}, needs all of the new {noun}"
    return found
