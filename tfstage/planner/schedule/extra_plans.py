"""The plans that tell more about deferred objects: one without a refresh, and one against the live host."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tfstage.catalog.signatures import Cause
from tfstage.changes import Problem
from tfstage.engine.request import Request
from tfstage.graph.address import Address, parse_address
from tfstage.planner.configuration.topology import provider_label
from tfstage.planner.facts.doubtful import is_false_refusal
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.unsettled import locate
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.questions import ReachabilityCheck, host_check
from tfstage.planner.schedule.cures import NO_ACCESS
from tfstage.planner.schedule.deferral import Deferral
from tfstage.planner.schedule.targets import batches, targets_of
from tfstage.words import listed

_CURED_BY_A_STAGE = (*NO_ACCESS, Cause.UNKNOWN_KEYS, Cause.MISSING_CRD)


def wants_config_only_plan(
    facts: Facts, deferral: Deferral, losses: Sequence[Loss], *, reviewed: bool
) -> bool:
    """Whether a plan without a refresh would tell anything that matters about the deferred objects."""
    waiting = [i for i in facts.stored.objects.values() if i.address.block in deferral.nodes]
    if not waiting or facts.topology.links.keys().isdisjoint(deferral.blockers):
        return False
    going = {address.block for address, change in facts.probe.pending if change.destroys}
    inside = {instance.address for loss in losses for instance in (*loss.own.contents, *loss.own.blind)}
    outside = any(i.address not in inside and not going.isdisjoint(i.dependencies) for i in waiting)
    live_host = facts.live_host
    unseen = not live_host or any(
        i.address.block not in live_host.blocks
        or not (live_host.seen.action(i.address) or i.address in live_host.seen.vanished)
        for i in waiting
    )
    return (reviewed and unseen) or outside or any(not loss.returns for loss in losses)


def unplanned_blocks(facts: Facts, deferral: Deferral) -> set[str]:
    """The blocks that the probe cannot be asked about."""
    omitted = {a.block for a in facts.stored.objects.keys() - facts.probe.changes.keys()}
    return omitted | (deferral.nodes & {*facts.topology.resources, *(a.block for a in facts.stored.objects)})


def config_only_request(facts: Facts, losses: Sequence[Loss], blocks: Collection[str]) -> Request:
    """The request for the plan without a refresh.

    What goes with a host is planned as replaced, so that what reads it shows its changes too.
    """
    lost = (i.address for loss in losses if loss.returns for i in (*loss.own.blind, *loss.own.contents))
    again = next(batches(str(a) for a in lost if a.block in facts.graph.nodes and facts.selects(a)), ())
    return facts.request._replace(
        refresh=False,
        replaces=tuple(dict.fromkeys((*facts.request.replaces, *again))),
        targets=facts.request.targets if facts.narrowed else targets_of(facts.stored, blocks),
    )


def live_host_providers(facts: Facts, deferral: Deferral, losses: Sequence[Loss]) -> set[str]:
    """The deferred providers whose host is there today, and will be again."""
    stored, topology = facts.stored, facts.topology
    ended = [loss for loss in losses if loss.unlinked or not (loss.live and loss.returns)]
    homeless = {stored.provider(i).name for loss in ended for i in loss.own.contents}

    def is_new(pattern: Address) -> bool:
        if pattern.block in deferral.nodes:  # the probe cannot tell
            return not stored.matching(pattern)
        return any(change.action == "create" for _, change in facts.probe.matching(pattern))

    return {
        name
        for name in (topology.links.keys() & deferral.nodes) - homeless
        if not any(map(is_new, topology.links[name].hosts))
    }


def missing_reads(facts: Facts, deferral: Deferral, provider: str) -> list[Address]:
    """What a provider's connection needs and only this run creates, such as a kubeconfig file."""
    reads = (read.address for read in facts.topology.connection(provider))
    found = (
        entry for read in reads if read.block not in deferral.nodes for entry in facts.probe.matching(read)
    )
    return [address for address, change in found if change.action == "create"]


def hosts_to_ask(facts: Facts, provider: str) -> list[ReachabilityCheck]:
    stored = facts.stored
    hosts = (i.address for pattern in facts.topology.links[provider].hosts for i in stored.matching(pattern))
    return [check for host in hosts if (check := host_check(stored, host, stored, ())).askable]


def reading_request(stored: Inventory, providers: Collection[str]) -> Request:
    """The request for the plan that reads these providers' connections.

    A targeted plan has an output only with all that it needs.
    """
    graph = stored.topology.graph
    needed = (name for name in graph.upstream(providers) if graph.nodes[name].provider)
    return Request("refresh-only", targets_of(stored, needed))


def blocks_behind(facts: Facts, deferral: Deferral, providers: Collection[str]) -> set[str]:
    """The deferred resources that need no other deferred provider than these."""
    stored, others = facts.stored, (facts.topology.links.keys() & deferral.nodes).difference(providers)
    closed = facts.graph.downstream(others)
    closed |= {i.address.block for i in stored.objects.values() if stored.provider(i).name in others}
    blocks = {*facts.topology.resources, *(address.block for address in stored.objects)}
    return {name for name in (blocks & deferral.nodes) - closed if facts.selects(parse_address(name))}


def live_host_request(facts: Facts, losses: Sequence[Loss], blocks: Collection[str]) -> Request:
    return config_only_request(facts, losses, blocks)._replace(refresh=facts.request.refresh)


def doubts(
    facts: Facts, seen: Observation, providers: Collection[str], *, proved: Collection[str]
) -> dict[str, str]:
    """The providers that may not have reached their host, with the sign of it.

    `proved` has those that were given their whole connection, to a host that answers.
    """
    found: dict[str, str] = {}
    for error in seen.errors:
        named = {node.provider or node.name for node in locate(facts, error)}
        if error.cause in NO_ACCESS:
            found |= dict.fromkeys(named or providers, "it was not let in, or got no answer")
        elif not error.address and error.cause is Cause.UNKNOWN:
            found |= dict.fromkeys(named, "it could not be configured")
    for name in providers:
        own = {a for a, i in facts.stored.objects.items() if facts.stored.provider(i).name == name}
        if own & seen.impostors:
            found[name] = "it reaches other objects than those in the state"
        elif own & seen.vanished and not (own & seen.answered or name in proved):
            found.setdefault(name, "nothing shows that it reached its host")
    return {name: why for name, why in found.items() if name in providers}


def live_host_warnings(facts: Facts, unasked: Mapping[str, str]) -> Iterator[Problem]:
    """Warn of the providers that the live-host plan does without, and of that plan's errors.

    `unasked` has the providers that the preview does without, with the reason.
    """
    nodes, stored = facts.graph.nodes, facts.stored
    used = {stored.provider(i).name for i in stored.objects.values() if facts.selects(i.address)}
    if lines := [f"{provider_label(nodes[name])}: {why}" for name, why in unasked.items() if name in used]:
        yield Problem(
            "warning",
            "Later stages could not be planned against their host",
            f"{listed(lines)}\n\nSo the preview lacks their drift, and has ? where nothing else is known.",
        )
    # That plan replaces a host together with its contents, which no stage does, and so can have a cycle.
    seen = facts.live_host.seen.errors if facts.live_host else ()
    errors = [e for e in seen if e.cause not in _CURED_BY_A_STAGE and not e.summary.startswith("Cycle:")]
    errors = [error for error in errors if not is_false_refusal(facts, error)]
    if errors:  # Their detail is left out, since it may quote the connection.
        lines = [": ".join(filter(None, [error.address, error.summary])) for error in errors]
        yield Problem(
            "warning",
            "A later stage may fail",
            f"Planned against the host as it is today, it has errors:\n\n{listed(set(lines))}",
        )
