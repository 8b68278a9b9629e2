"""What must wait for an earlier stage, and which of the probe's errors that explains."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from tfstage.catalog.signatures import Cause
from tfstage.engine.events import Diagnostic
from tfstage.graph.model import Kind, Node
from tfstage.planner.facts.doubtful import is_false_refusal
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.unsettled import locate, name_of, unsettled_providers, waiting_with
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.cures import Cures
from tfstage.planner.schedule.nodes import waiting_for_nodes, waiting_for_plugins
from tfstage.planner.schedule.rebuilding import waiting_for_rebuild

_NEVER_EXPLAINED = (Cause.CONDITION, Cause.INVALID_MOVE, Cause.LOCKED, Cause.STATE_NOT_SAVED)


class Deferral(NamedTuple):
    """What cannot be planned before an earlier stage has been applied."""

    blockers: dict[str, str]  # the nodes that wait, with the reason
    nodes: set[str]  # those, all behind them, and the blocks of their objects that have left the files
    fatal: list[Diagnostic]  # errors that no stage cures
    curing: Set[str] = frozenset()  # the blocks whose changes are to end a wait, with or without a reference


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
    cures = Cures(facts, behind)
    located = [(error, error.cause, locate(facts, error)) for error in facts.probe.errors]
    cured = [error for error in facts.probe.errors if is_false_refusal(facts, error)]
    needed = {block for name in facts.shut_out for block in cures.access(name)}
    for error, cause, nodes in located:
        if cause in _NEVER_EXPLAINED or (nodes and all(node.name in behind for node in nodes)):
            continue
        for cure in cures.of(error, nodes):
            blockers.setdefault(cure.node.name, f"{name_of(cure.node)}, {cure.why}")
            needed |= cure.blocks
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
    return Deferral(blockers, waiting, fatal, needed)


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
