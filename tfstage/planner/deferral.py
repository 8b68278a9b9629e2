"""What must wait for an earlier stage, and which of the probe's errors that explains."""

from collections.abc import Sequence
from typing import NamedTuple

from tfstage.catalog.hosts import host_type, is_relay, needs_crd
from tfstage.catalog.signatures import Cause, classify
from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.plan import Change
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.graph.model import Kind, Node, Read
from tfstage.planner.hosts import noun_of
from tfstage.planner.items import only_builds
from tfstage.planner.losses import Loss
from tfstage.planner.survey import Survey
from tfstage.planner.topology import Topology, provider_label

_NEVER_EXPLAINED = (Cause.CONDITION, Cause.LOCKED, Cause.STATE_NOT_SAVED)
_NO_ACCESS = (Cause.UNCONFIGURED, Cause.CONNECTION, Cause.UNAUTHORIZED)


class Deferral(NamedTuple):
    blockers: dict[str, str]  # the nodes that wait, with the reason
    nodes: set[
        str
    ]  # those, all behind them, and the blocks of their objects that have left the configuration
    fatal: list[Diagnostic]  # errors that no stage cures


def is_routine(topology: Topology, log: Log) -> bool:
    """Whether a probe's events alone show that it can be applied as it is."""
    if log.errors or log.vanished or not only_builds(log):
        return False
    if not log.changes:
        return True
    feeding = topology.graph.upstream(topology.links) | {host.block for host in topology.exported}
    return not any(parse_address(change.resource.addr).block in feeding for change in log.changes)


def defer(survey: Survey, losses: Sequence[Loss]) -> Deferral:
    graph, stored = survey.graph, survey.stored
    blockers = {
        provider: f"{_name(graph.nodes[provider])}, needs {why}"
        for provider in survey.topology.links
        if _in_use(survey, provider) and (why := _unsettled(survey, provider))
    }
    for loss in losses:
        for instance in loss.contents if loss.unlinked else ():
            provider = stored.provider(instance)
            blockers.setdefault(provider.name, f"{_name(provider)}, no longer connects to {loss.host}")
    if survey.lingering:  # a retry finishes its stage first, so that node pools still come before charts
        waited = graph.downstream(survey.lingering)
        if any(
            address.block not in waited and change.action != "delete"
            for address, change in survey.probe.pending
        ):
            blockers = {**survey.lingering, **blockers}
    behind = graph.downstream(blockers)
    moving = graph.downstream({address.block for address, _ in survey.probe.pending} - behind)
    located = [
        (error, classify(error.summary, error.detail).cause, _locate(survey, error))
        for error in survey.probe.errors
    ]
    cured = []
    for error, cause, nodes in located:
        if not (nodes and all(node.name in behind for node in nodes)) and (
            cure := _cure(survey, error, cause, nodes, moving)
        ):
            blockers = cure | blockers
            cured.append(error)
    waiting = graph.downstream(blockers)
    waiting |= {i.address.block for i in stored.objects.values() if stored.provider(i).name in waiting}
    blind = graph.downstream(n for n in waiting if n in graph.nodes and graph.nodes[n].kind is Kind.DATA)
    fatal = [
        error
        for error, cause, nodes in located
        if error not in cured and not _explained(error, cause, nodes, waiting, blind)
    ]
    return Deferral(blockers, waiting, fatal)


def _name(node: Node) -> str:
    label = provider_label(node) if node.kind is Kind.PROVIDER else node.name
    return f"{label}, {node.place}" if node.place.file else label


def _in_use(survey: Survey, provider: str) -> bool:
    for node in survey.topology.served.get(provider, ()):
        unplanned = node.kind is not Kind.RESOURCE or survey.probe.errors
        if survey.probe.in_block(node.name) or (unplanned and survey.selects(parse_address(node.name))):
            return True
    return _has_objects(survey, provider)


def _has_objects(survey: Survey, provider: str) -> bool:
    stored = survey.stored
    return any(
        stored.provider(i).name == provider and survey.selects(i.address) for i in stored.objects.values()
    )


def _unsettled(survey: Survey, provider: str) -> str:
    """What the provider waits for, or "" if this plan leaves its connection as it is."""
    probe, node = survey.probe, survey.graph.nodes[provider]
    for pattern in survey.topology.links[provider].hosts:
        noun = noun_of(pattern, [node.type])
        actions = {change.action for _, change in probe.matching(pattern)}
        if actions & {"create", "replace"}:
            return f"the new {noun}"
        if "delete" in actions or (
            any(map(pattern.matches, probe.vanished)) and _has_objects(survey, provider)
        ):
            return f"the {noun}, which is going"
    for read in survey.topology.connection(provider):
        for address, change in probe.matching(read.address):
            if _disturbs(change, read):
                return f"{address}, which is {'read' if change.action == 'read' else 'changed'} first"
    upstream = survey.graph.upstream([provider])
    if any(survey.graph.nodes[name].estimated for name in upstream):
        return next(
            (
                f"{address}, which is changed first"
                for address, _ in probe.pending
                if address.block in upstream
            ),
            "",
        )
    return ""


def _disturbs(change: Change, read: Read) -> bool:
    if change.action != "update":
        return change.action != "no-op"
    writes_a_file = is_relay(read.address.type) and read.attribute == "filename"
    return read.attribute is None or writes_a_file or change.alters([read.attribute])


def _locate(survey: Survey, error: Diagnostic) -> list[Node]:
    graph = survey.graph
    if error.address and not error.address.startswith("provider["):
        if node := graph.nodes.get(_block(error.address)):
            return [node]
        if orphans := survey.stored.in_block(_block(error.address)):
            return [survey.stored.provider(orphans[0])]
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


def _cure(
    survey: Survey, error: Diagnostic, cause: Cause, nodes: list[Node], moving: set[str]
) -> dict[str, str]:
    """The nodes to defer so that an earlier stage cures an error."""
    if cause in _NEVER_EXPLAINED:
        return {}
    graph, probe = survey.graph, survey.probe

    def waits(node: Node) -> bool:
        return not moving.isdisjoint(node.values | node.waits)

    if cause is Cause.UNKNOWN_KEYS:
        # The engine gives only the line, which every call of a module shares.
        waiting = [node for node in nodes if waits(node)]
        failed = [node for node in waiting if not probe.in_block(node.name)] or waiting
        return {node.name: f"{_name(node)}, needs values that are known only after apply" for node in failed}
    if cause is Cause.MISSING_CRD:
        installs = any(a.type == "helm_release" or needs_crd(a.type) for a, _ in probe.pending)
        return {
            node.name: f"{_name(node)}, needs its CRD"
            for node in nodes or _unrefreshed_manifests(survey)
            if node.name in graph.nodes and (installs or waits(node))
        }
    if cause in _NO_ACCESS:
        providers = {node.provider or node.name for node in nodes} if nodes else set(survey.topology.links)
        gated = [name for name in providers & survey.topology.links.keys() if _gated(survey, name, moving)]
        if gated:
            return {name: f"{_name(graph.nodes[name])}, needs access that is set up first" for name in gated}
    return {
        node.name: f"{_name(node)}, looks up something that is changed first"
        for node in nodes
        if error.address and node.kind in (Kind.DATA, Kind.EPHEMERAL) and waits(node)
    }


def _unrefreshed_manifests(survey: Survey) -> list[Node]:
    planned, nodes = survey.probe.changes, survey.graph.nodes
    blocks = {
        a.block for a in survey.stored.objects if needs_crd(a.type) and a not in planned and survey.selects(a)
    }
    return [nodes[block] for block in sorted(blocks) if block in nodes]


def _gated(survey: Survey, provider: str, moving: set[str]) -> bool:
    """Whether something that may give the provider its access, such as an access entry, is still to come."""
    hosts = [known for host in survey.topology.links[provider].hosts if (known := host_type(host.type))]
    attached = {kind for known in hosts for kind in known.attached}
    return provider in moving or any(address.type in attached for address, _ in survey.probe.pending)


def _explained(
    error: Diagnostic, cause: Cause, nodes: list[Node], waiting: set[str], blind: set[str]
) -> bool:
    """`blind` is what reads a deferred data source, and so may have been given nonsense."""
    if cause in _NEVER_EXPLAINED or not waiting:
        return False
    if not nodes:
        return True  # every other block that the probe omits is in the stage, whose own plan will tell
    from_a_provider = bool(error.address) or cause is not Cause.UNKNOWN
    return any(
        node.name in waiting and (from_a_provider or node.kind is Kind.PROVIDER or node.name in blind)
        for node in nodes
    )
