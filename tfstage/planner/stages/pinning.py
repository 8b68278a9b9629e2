"""The pinned plan: which deferred providers can keep today's connection, and what to believe of it."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tfstage.catalog.signatures import Cause
from tfstage.changes import Problem
from tfstage.engine.request import Request
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.coverage import locate
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.topology import provider_label
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.reachability import ReachabilityCheck, host_check
from tfstage.planner.stages.deferral import NO_ACCESS, Deferral
from tfstage.planner.stages.lookahead import lookahead_request
from tfstage.planner.stages.targets import targets_of
from tfstage.words import listed

_CURED_BY_A_STAGE = (*NO_ACCESS, Cause.UNKNOWN_KEYS, Cause.MISSING_CRD)


def pinnable(inputs: PlanningInputs, deferral: Deferral, losses: Sequence[Loss]) -> set[str]:
    """The deferred providers whose host is there today, and will be again."""
    stored, topology = inputs.stored, inputs.topology
    ended = [loss for loss in losses if loss.unlinked or not (loss.live and loss.returns)]
    homeless = {stored.provider(i).name for loss in ended for i in loss.own.contents}

    def is_new(pattern: Address) -> bool:
        if pattern.block in deferral.nodes:  # the probe cannot tell
            return not stored.matching(pattern)
        return any(change.action == "create" for _, change in inputs.probe.matching(pattern))

    return {
        name
        for name in (topology.links.keys() & deferral.nodes) - homeless
        if not any(map(is_new, topology.links[name].hosts))
    }


def missing_reads(inputs: PlanningInputs, deferral: Deferral, provider: str) -> list[Address]:
    """What a provider's connection needs and only this run creates, such as a kubeconfig file."""
    reads = (read.address for read in inputs.topology.connection(provider))
    found = (
        entry for read in reads if read.block not in deferral.nodes for entry in inputs.probe.matching(read)
    )
    return [address for address, change in found if change.action == "create"]


def hosts_to_ask(inputs: PlanningInputs, provider: str) -> list[ReachabilityCheck]:
    stored = inputs.stored
    hosts = (i.address for pattern in inputs.topology.links[provider].hosts for i in stored.matching(pattern))
    return [check for host in hosts if (check := host_check(stored, host, stored, ())).askable]


def reading_request(stored: Inventory, providers: Collection[str]) -> Request:
    """The plan that reads their connections. A targeted plan has an output only with all that it needs."""
    graph = stored.topology.graph
    needed = (name for name in graph.upstream(providers) if graph.nodes[name].provider)
    return Request("refresh-only", targets_of(stored, needed))


def blocks_behind(inputs: PlanningInputs, deferral: Deferral, providers: Collection[str]) -> set[str]:
    """The deferred resources that need no other deferred provider than these."""
    stored, others = inputs.stored, (inputs.topology.links.keys() & deferral.nodes).difference(providers)
    closed = inputs.graph.downstream(others)
    closed |= {i.address.block for i in stored.objects.values() if stored.provider(i).name in others}
    blocks = {*inputs.topology.resources, *(address.block for address in stored.objects)}
    return {name for name in (blocks & deferral.nodes) - closed if inputs.selects(parse_address(name))}


def pinned_request(inputs: PlanningInputs, losses: Sequence[Loss], blocks: Collection[str]) -> Request:
    return lookahead_request(inputs, losses, blocks)._replace(refresh=inputs.request.refresh)


def doubts(
    inputs: PlanningInputs, seen: Observation, providers: Collection[str], *, proved: Collection[str]
) -> dict[str, str]:
    """The providers that may not have reached their host, with the sign of it.

    `proved` has those that were given their whole connection, to a host that answers.
    """
    found: dict[str, str] = {}
    for error in seen.errors:
        named = {node.provider or node.name for node in locate(inputs, error)}
        if error.cause in NO_ACCESS:
            found |= dict.fromkeys(named or providers, "it was not let in, or got no answer")
        elif not error.address:
            found |= dict.fromkeys(
                named if error.cause is Cause.UNKNOWN else (), "it could not be configured"
            )
    for name in providers:
        own = {a for a, i in inputs.stored.objects.items() if inputs.stored.provider(i).name == name}
        if own & seen.impostors:
            found[name] = "it reaches other objects than those in the state"
        elif own & seen.vanished and not (own & seen.answered or name in proved):
            found.setdefault(name, "nothing shows that it reached its host")
    return {name: why for name, why in found.items() if name in providers}


def pinning_warnings(inputs: PlanningInputs, unasked: Mapping[str, str]) -> Iterator[Problem]:
    """`unasked` has the providers that the preview does without, with the reason."""
    nodes, stored = inputs.graph.nodes, inputs.stored
    used = {stored.provider(i).name for i in stored.objects.values() if inputs.selects(i.address)}
    if lines := [f"{provider_label(nodes[name])}: {why}" for name, why in unasked.items() if name in used]:
        yield Problem(
            "warning",
            "Later stages could not be planned against their host",
            f"{listed(lines)}\n\nSo the preview lacks their drift, and has ? where nothing else is known.",
        )
    # That plan replaces a host together with its contents, which no stage does, and so can have a cycle.
    seen = inputs.pinned.seen.errors if inputs.pinned else ()
    errors = [e for e in seen if e.cause not in _CURED_BY_A_STAGE and not e.summary.startswith("Cycle:")]
    if errors:  # without their detail, which may quote the connection
        lines = [": ".join(filter(None, [error.address, error.summary])) for error in errors]
        yield Problem(
            "warning",
            "A later stage may fail",
            f"Planned against the host as it is today, it has errors:\n\n{listed(set(lines))}",
        )
