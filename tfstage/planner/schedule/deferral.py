"""What must wait for an earlier stage, and which of the probe's errors that explains."""

from collections.abc import Sequence
from typing import NamedTuple

from tfstage.catalog.hosts import host_type, needs_crd
from tfstage.catalog.signatures import Cause
from tfstage.engine.events import Diagnostic
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Kind, Node
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.unsettled import locate, name_of, unsettled_providers, waiting_with
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.nodes import waiting_for_nodes, waiting_for_plugins
from tfstage.planner.schedule.rebuilding import waiting_for_rebuild

_NEVER_EXPLAINED = (Cause.CONDITION, Cause.INVALID_MOVE, Cause.LOCKED, Cause.STATE_NOT_SAVED)
NO_ACCESS = (Cause.UNCONFIGURED, Cause.CONNECTION, Cause.UNAUTHORIZED)


class Deferral(NamedTuple):
    """What cannot be planned before an earlier stage has been applied."""

    blockers: dict[str, str]  # the nodes that wait, with the reason
    nodes: set[str]  # those, all behind them, and the blocks of their objects that have left the files
    fatal: list[Diagnostic]  # errors that no stage cures


def defer(facts: Facts, losses: Sequence[Loss]) -> Deferral:
    graph, stored = facts.graph, facts.stored
    created = (address for address, change in facts.probe.pending if change.action == "create")
    blockers = waiting_for_nodes(facts, created, facts.new_hosts) | unsettled_providers(facts)
    blockers |= waiting_for_rebuild(facts, losses)
    for loss in losses:
        # The probe shows neither a host that a provider has left, nor one that `rerun` replaces.
        rerun = any(facts.topology.is_host(instance.address) for instance in loss.own.blind)
        if loss.unlinked:
            why = f"no longer connects to {loss.host}"
        elif rerun:
            why = f"needs the new {loss.noun}"
        else:
            continue
        for provider in map(stored.provider, loss.own.contents):
            blockers.setdefault(provider.name, f"{name_of(provider)}, {why}")
    if facts.still_deferred:  # a retry finishes its stage first, so that node pools still come before charts
        waited = waiting_with(facts, facts.still_deferred)
        if any(
            address.block not in waited and change.action != "delete"
            for address, change in facts.probe.pending
        ):
            blockers = {**facts.still_deferred, **blockers}
    behind = waiting_with(facts, blockers)
    moving = graph.downstream({address.block for address, _ in facts.probe.pending} - behind)
    located = [(error, error.cause, locate(facts, error)) for error in facts.probe.errors]
    cured = []
    for error, cause, nodes in located:
        if nodes and all(node.name in behind for node in nodes):
            continue
        if cure := _cure(facts, error, cause, nodes, moving):
            blockers = cure | blockers
            cured.append(error)
    blockers = waiting_for_plugins(facts, blockers.keys()) | blockers
    waiting = waiting_with(facts, blockers)
    waiting |= {
        address.block
        for address, instance in stored.objects.items()
        if stored.provider(instance).name in waiting or not waiting.isdisjoint(address.modules)
    }
    misinformed = graph.downstream(
        n for n in waiting if n in graph.nodes and graph.nodes[n].kind is Kind.DATA
    )
    fatal = [
        error
        for error, cause, nodes in located
        if error not in cured and not _explained(error, cause, nodes, waiting, misinformed)
    ]
    return Deferral(blockers, waiting, fatal)


def _cure(
    facts: Facts, error: Diagnostic, cause: Cause, nodes: list[Node], moving: set[str]
) -> dict[str, str]:
    """The nodes to defer so that an earlier stage cures an error."""
    if cause in _NEVER_EXPLAINED:
        return {}
    graph, probe = facts.graph, facts.probe

    def waits(node: Node) -> bool:
        return not moving.isdisjoint(node.values | node.waits)

    if cause is Cause.UNKNOWN_KEYS:
        # The engine gives only the line, which every call of a module shares.
        waiting = [node for node in nodes if waits(node)]
        failed = [node for node in waiting if not probe.in_block(node.name)] or waiting
        return {
            node.name: f"{name_of(node)}, needs values that are known only after apply" for node in failed
        }
    if cause is Cause.MISSING_CRD:
        installs = any(a.type == "helm_release" or needs_crd(a.type) for a, _ in probe.pending)
        if not nodes:
            nodes = [graph.nodes[a.block] for a in unrefreshed_manifests(facts) if a.block in graph.nodes]
        return {
            node.name: f"{name_of(node)}, needs its CRD"
            for node in nodes
            if node.name in graph.nodes and (installs or waits(node))
        }
    if cause in NO_ACCESS:
        providers = {node.provider or node.name for node in nodes} if nodes else set(facts.topology.links)
        gated = [name for name in providers & facts.topology.links.keys() if _gated(facts, name, moving)]
        if gated:
            return {
                name: f"{name_of(graph.nodes[name])}, needs access that is set up first" for name in gated
            }
    # A look-up may find a host by its name alone.
    coming = {a.type for a, change in probe.pending if change.action == "create" and host_type(a.type)}
    return {
        node.name: f"{name_of(node)}, looks up something that is changed first"
        for node in nodes
        if error.address and node.kind in (Kind.DATA, Kind.EPHEMERAL) and (waits(node) or node.type in coming)
    }


def unrefreshed_manifests(facts: Facts) -> list[Address]:
    """The suspects for a missing CRD, which the provider reports without an address."""
    seen = {*facts.probe.changes, *map(parse_address, facts.probe.refreshed)}
    return [a for a in facts.stored.objects if needs_crd(a.type) and a not in seen and facts.selects(a)]


def _gated(facts: Facts, provider: str, moving: set[str]) -> bool:
    """Whether something that may give the provider its access, such as an access entry, is still to come."""
    hosts = [known for host in facts.topology.links[provider].hosts if (known := host_type(host.type))]
    attached = {kind for known in hosts for kind in known.attached}
    return provider in moving or any(address.type in attached for address, _ in facts.probe.pending)


def _explained(
    error: Diagnostic, cause: Cause, nodes: list[Node], waiting: set[str], misinformed: set[str]
) -> bool:
    """Whether the deferral explains an error of the probe.

    `misinformed` is what reads a deferred data source, and so may have been given nonsense.
    """
    if cause in _NEVER_EXPLAINED or not waiting:
        return False
    if not nodes:
        return True  # every other block that the probe omits is in the stage, whose own plan will tell
    from_a_provider = bool(error.address) or cause is not Cause.UNKNOWN
    return any(
        node.name in waiting and (from_a_provider or node.kind is Kind.PROVIDER or node.name in misinformed)
        for node in nodes
    )
