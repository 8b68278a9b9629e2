"""Which providers cannot be trusted in a probe, because it changes what they connect with."""

from tfstage.catalog.hosts import is_relay
from tfstage.engine.plan import Change
from tfstage.graph.address import parse_address
from tfstage.graph.model import Kind, Node, Read
from tfstage.planner.configuration.roles import noun_of
from tfstage.planner.configuration.topology import provider_label
from tfstage.planner.facts.facts import Facts


def unsettled_providers(facts: Facts) -> dict[str, str]:
    """The providers that the run uses and whose connection the probe changes, with the reason."""
    return {
        provider: f"{name_of(facts.graph.nodes[provider])}, needs {why}"
        for provider in facts.topology.links
        if _in_use(facts, provider) and (why := _unsettled(facts, provider))
    }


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
            if disturbs(change, read):
                return f"{address}, which is {'read' if change.action == 'read' else 'changed'} first"
    upstream = facts.graph.upstream([provider])
    if any(facts.graph.nodes[name].estimated for name in upstream):
        for address, _ in probe.pending:
            if address.block in upstream:
                return f"{address}, which is changed first"
    return ""


def disturbs(change: Change, read: Read) -> bool:
    if change.action != "update":
        return change.action != "no-op"
    writes_a_file = is_relay(read.address.type) and read.attribute == "filename"
    return read.attribute is None or writes_a_file or change.alters([read.attribute])
