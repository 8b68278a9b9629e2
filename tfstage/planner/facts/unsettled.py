"""What a probe could not plan: where its errors are, which providers it lacked, and what waits for those."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from msgspec import Raw

from tfstage.catalog.hosts import is_file, is_relay
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Change, decode, dig
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.graph.model import Kind, Node, Read
from tfstage.planner.configuration.roles import noun_of
from tfstage.planner.configuration.topology import provider_label
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.repeats import is_already_done


def unsettled_providers(facts: Facts) -> dict[str, str]:
    """The providers that the run uses and whose connection the probe changes, with the reason.

    A doubtful host is among them, since nothing behind it can be believed either.
    """
    return {**facts.doubtful, **facts.shut_out} | {
        provider: f"{name_of(facts.graph.nodes[provider])}, needs {why}"
        for provider in facts.topology.links
        if _in_use(facts, provider) and (why := _unsettled(facts, provider))
    }


def would_fall_back(facts: Facts, provider: str) -> bool:
    """Whether a run uses a provider whose address may be unknown, by a plan of only what that reads."""
    is_used = any(facts.selects(parse_address(node.name)) for node in facts.topology.served[provider])
    return is_used and bool(facts.probe.errors or _unsettled(facts, provider))


def name_of(node: Node) -> str:
    label = provider_label(node) if node.kind is Kind.PROVIDER else node.name
    return f"{label}, {node.place}" if node.place.file else label


def _in_use(facts: Facts, provider: str) -> bool:
    for node in facts.topology.served.get(provider, ()):
        unplanned = node.kind is not Kind.RESOURCE or facts.probe.errors
        if facts.probe.in_block(node.name) or (unplanned and facts.selects(parse_address(node.name))):
            return True
    return _has_objects(facts, provider)


def _has_objects(facts: Facts, provider: str) -> bool:
    stored = facts.stored
    return any(
        stored.provider(i).name == provider and facts.selects(i.address) for i in stored.objects.values()
    )


def _unsettled(facts: Facts, provider: str) -> str:
    """What the provider waits for, or "" if this plan leaves its connection as it is."""
    probe, node = facts.probe, facts.graph.nodes[provider]
    for pattern in facts.topology.links[provider].hosts:
        noun = noun_of(pattern, [node.type])
        actions = {change.action for _, change in probe.matching(pattern)}
        if actions & {"create", "replace"}:
            return f"the new {noun}"
        if "delete" in actions or (
            any(map(pattern.matches, probe.vanished)) and _has_objects(facts, provider)
        ):
            return f"the {noun}, which is going"
    for read in facts.topology.connection(provider):
        for address, change in probe.matching(read.address):
            if disturbs(change, read) and not _is_only_rewritten(facts, change, read):
                return f"{address}, which is {'read' if change.action == 'read' else 'changed'} first"
    upstream = facts.graph.upstream([provider])
    if any(facts.graph.nodes[name].estimated for name in upstream):
        for address, _ in probe.pending:
            if address.block in upstream:
                return f"{address}, which is changed first"
    return ""


def _is_only_rewritten(facts: Facts, change: Change, read: Read) -> bool:
    """Whether a file that a provider reads is written again, as in every plan, and leads where it did."""
    if not (is_file(read.address.type) and change.action == "replace") or change.alters(["filename"]):
        return False
    if is_already_done(facts, change.address, "replace"):
        return True
    before, after = map(_without_users, (change.change.before, change.change.after))
    return read.attribute == "filename" and bool(before) and before == after


def _without_users(file: Raw) -> dict[str, Any]:
    """The kubeconfig in a file's attributes, without its credentials. It is empty for any other file."""
    import yaml

    with suppress(yaml.YAMLError, ValueError):
        found = yaml.safe_load(dig(decode(file), ["content"]) or "")
        if isinstance(found, dict) and "clusters" in found:
            return found | {"users": None}
    return {}


def disturbs(change: Change, read: Read) -> bool:
    if change.action != "update":
        return change.action != "no-op"
    writes_a_file = is_relay(read.address.type) and read.attribute == "filename"
    return read.attribute is None or writes_a_file or change.alters([read.attribute])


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
    holding = (set(blockers) - providers) | (served - empty_blocks(facts, served))
    return graph.downstream(holding) | providers | served


def empty_blocks(facts: Facts, names: Collection[str]) -> set[str]:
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
