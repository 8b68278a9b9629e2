"""Blind resources: those whose work is lost with a host, although no refresh can tell."""

from collections.abc import Iterable
from dataclasses import replace

from tfstage.catalog.hosts import is_blind
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.contents import ContentsInRoot


def named_in(stored: Inventory, texts: Iterable[str]) -> list[Instance]:
    """The objects that a host's `rerun` or `keep` lists."""
    return [instance for text in texts for instance in stored.matching(parse_address(text))]


def with_own_blind(part: ContentsInRoot, facts: Facts, host: Address) -> ContentsInRoot:
    """Add the blind resources of the host's own root to its part.

    They are downstream of the host, and not of its siblings alone.
    """
    graph, stored, settings = facts.graph, facts.stored, facts.topology.settings_of(host)
    siblings = [instance.address for instance in stored.in_block(host.block) if instance.address != host]

    def behind(contents: Iterable[Instance]) -> set[str]:
        return graph.downstream({stored.provider(instance).name for instance in contents})

    ours, theirs = (
        behind(part.contents),
        behind(i for sibling in siblings for i in facts.placement.by_host.get(sibling, ())),
    )
    their_keys = {key for sibling in siblings for key in sibling.keys} - set(host.keys)

    def serves_this_host(address: Address) -> bool:
        if their_keys & set(address.keys) or address.block == host.block:
            return False
        if address.block in ours:
            return True
        read = [r.address for r in graph.reads(address.block) if r.address.block == host.block]
        return any(pattern.matches(host) for pattern in read) if read else address.block not in theirs

    spared = {instance.address for instance in named_in(stored, settings.keep)}

    def is_due(instance: Instance) -> bool:
        address = instance.address
        is_lost_anyway = stored.topology.is_host(address) and facts.placement.fate(address)
        return not (
            address in spared or is_lost_anyway or facts.probe.action(address) in ("delete", "forget")
        )

    downstream = blind_objects(stored, graph.downstream([host.block]) | ours)
    inferred = [i for i in downstream if serves_this_host(i.address) and is_due(i)]
    return _with_blind(part, inferred, filter(is_due, named_in(stored, settings.rerun)))


def with_tenants_blind(part: ContentsInRoot) -> ContentsInRoot:
    """Add the blind resources of a tenant to its part.

    In a root that lives in the host, all of them count.
    """
    return _with_blind(part, blind_objects(part.stored, part.stored.topology.resources), ())


def _with_blind(part: ContentsInRoot, inferred: list[Instance], named: Iterable[Instance]) -> ContentsInRoot:
    """A copy of a part with its blind resources set. A host is run again only if stages.yaml names it."""
    is_host = part.stored.topology.is_host
    blind = {i.address: i for i in (*(i for i in inferred if not is_host(i.address)), *named)}
    accounted = {*blind, *(instance.address for instance in part.contents)}
    return replace(
        part,
        blind=[blind[address] for address in sorted(blind, key=str)],
        not_rerun=[instance.address for instance in inferred if instance.address not in accounted],
    )


def blind_objects(stored: Inventory, blocks: Iterable[str]) -> list[Instance]:
    nodes = (stored.topology.graph.nodes.get(name) for name in blocks)
    return [
        instance
        for node in nodes
        if node
        and (is_blind(node.type) or (node.provisioned and node.type in ("null_resource", "terraform_data")))
        for instance in stored.in_block(node.name)
    ]
