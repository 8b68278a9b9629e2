"""How far a probe got: where its errors are, which blocks it found empty, and what waits behind a node."""

from collections.abc import Collection

from tfstage.engine.events import Diagnostic
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.graph.model import Kind, Node
from tfstage.planner.facts.facts import Facts


def locate(facts: Facts, error: Diagnostic) -> list[Node]:
    """The nodes that an error may be about."""
    graph = facts.graph
    if error.address and not error.address.startswith("provider["):
        if node := graph.nodes.get(_block(error.address)):
            return [node]
        if orphans := facts.stored.in_block(_block(error.address)):
            return [facts.stored.provider(orphans[0])]
    if not error.range:
        return []
    file, line = error.range.filename, error.range.start.line
    imported = [
        i.block for i in graph.imports if i.place.file == file and i.place.line <= line <= i.place.end_line
    ]
    return [graph.nodes[name] for name in imported if name in graph.nodes] or graph.at(file, line)


def _block(address: str) -> str:
    try:
        return parse_address(address).block
    except TfstageError:
        return address


def behind_errors(facts: Facts) -> set[str]:
    """The nodes that the probe's errors are about, and all that the engine has therefore left out."""
    return facts.graph.downstream(node.name for e in facts.probe.errors for node in locate(facts, e))


def waiting_with(facts: Facts, blockers: Collection[str]) -> set[str]:
    """The blockers and all nodes that have to wait for them.

    A provider holds up nothing through a block without instances. A stage may pull that block in, and still
    does nothing through the provider.
    """
    graph, providers = facts.graph, facts.topology.links.keys() & blockers
    served = {name for provider in providers for name in graph.next_after(provider)}
    holding = (set(blockers) - providers) | (served - _empty_blocks(facts, served))
    return graph.downstream(holding) | providers | served


def _empty_blocks(facts: Facts, names: Collection[str]) -> set[str]:
    """The blocks among `names` that have no instances, in the state or in the probe."""
    graph, probe = facts.graph, facts.probe
    silent = {
        name
        for name in graph.nodes.keys() & names
        if graph.nodes[name].provider and not graph.is_single(name)
        if not (probe.in_block(name) or facts.stored.in_block(name))
    }
    if not silent:
        return set()
    silent -= behind_errors(facts)
    has_vague_errors = not all(locate(facts, error) for error in probe.errors)
    if has_vague_errors or facts.narrowed or not facts.probed_all:
        # The engine has surely been through a block if it has planned something that waits for it.
        silent &= graph.upstream(address.block for address in probe.changes)
    found = {name for name in silent if graph.nodes[name].kind is Kind.RESOURCE}
    lookups = {name for name in silent if graph.nodes[name].kind is Kind.DATA}
    if lookups and facts.has_values:  # only the plan's JSON tells which data sources it has read
        found |= lookups - {parse_address(text).block for text in probe.plan.refreshed_values()}
    return found
