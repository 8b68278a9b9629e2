"""When a host must be shown to answer, or a provider to reach its own cluster, and what shows that.

Unreachable is not gone. The gate asks these questions before anything leaves the state.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from typing import Literal, NamedTuple

from tfstage.catalog.hosts import can_be_asked, has_identity, host_type, is_hosted, reports_silence
from tfstage.changes import DESTRUCTIVE, Item, address_of
from tfstage.engine.state import Instance
from tfstage.errors import HostUnreachable, NeedsPerson
from tfstage.graph.address import Address
from tfstage.planner.configuration.roles import noun_of
from tfstage.planner.configuration.topology import provider_label
from tfstage.planner.facts.endpoints import host_endpoints, provider_endpoints
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.without_values import reaches_own_host
from tfstage.planner.hosts.candidates import how_to_settle
from tfstage.planner.hosts.contents import ContentsInRoot
from tfstage.planner.hosts.fingerprint import Fingerprint, fingerprint_of
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.managed import known_as, sample_of
from tfstage.remains import Known
from tfstage.settings.model import ReadyCheck
from tfstage.words import listed

REACH_IT = (
    "Check that it is running, and that its allow list, firewall or tunnel lets this machine in. If a "
    "resource sets that, first apply that resource with -target. Then run the command again."
)


class ReachabilityCheck(NamedTuple):
    """Objects that would leave the state although nothing has shown that their host answers."""

    root: str  # of the objects
    owner: str  # the host's root
    host: Address | str  # or the provider, where the server is managed elsewhere
    noun: str
    endpoints: tuple[str, ...] = ()  # the host's own, of which one must respond
    ready: ReadyCheck | None = None
    at_risk: tuple[str, ...] = ()
    guesses: tuple[str, ...] = ()  # URLs that its providers read; without endpoints, all must respond

    @property
    def name(self) -> str:
        return str(self.host) if self.owner == self.root else f"{self.owner}:{self.host}"

    @property
    def askable(self) -> bool:
        return bool(self.ready or self.endpoints or self.guesses)


def reachability_checks(facts: Facts, at_risk: Collection[Address]) -> list[ReachabilityCheck]:
    """A check for each host that has objects at risk, and that no refresh has shown to answer.

    `at_risk` is what is about to vanish from the state or be destroyed.
    """
    answered = facts.probe.answered | (facts.old_host.answered if facts.old_host else set())
    if not at_risk:
        return []
    checks = []
    for check, contents, required in _places(facts):
        exposed = _trusting(facts.stored, (instance for instance in contents if instance.address in at_risk))
        if exposed and not any(instance.address in answered for instance in contents):
            guesses = provider_endpoints(facts.stored, exposed, facts.probe.plan.variables)
            if required or guesses:
                checks.append(check._replace(at_risk=_addresses(exposed), guesses=tuple(guesses)))
    return checks


def tenant_checks(loss: Loss, tenant: ContentsInRoot) -> list[ReachabilityCheck]:
    """The check that a host must pass before another root's objects are drained from it, if it needs one."""
    exposed = _trusting(tenant.stored, tenant.contents)
    guesses = tuple(provider_endpoints(tenant.stored, exposed, {}))
    check = host_check(loss.own.stored, loss.host, tenant.stored, exposed)
    return [check._replace(at_risk=_addresses(exposed), guesses=guesses)] if exposed else []


def rests_on_a_token(stored: Inventory, items: Iterable[Item]) -> bool:
    """Whether a plan holds a token without which a provider reports a deletion that it has not made."""
    going = {address_of(item) for item in items if item.action in DESTRUCTIVE} & stored.objects.keys()
    providers = {stored.provider(i).name for i in _trusting(stored, map(stored.objects.__getitem__, going))}
    graph = stored.topology.graph
    asked = (name for name in providers & graph.nodes.keys() if can_be_asked(graph.nodes[name].type))
    return any(
        a.rpartition(".")[2] in ("token", "kubernetes") for name in asked for a in graph.arguments(name)
    )


def _places(facts: Facts) -> Iterator[tuple[ReachabilityCheck, Sequence[Instance], bool]]:
    """Each server with its contents, and whether it must be asked even if its address is not known."""
    stored, root, external = facts.stored, facts.root, facts.external_host
    homes = {host: contents for host, contents in facts.placement.by_host.items() if host in stored.objects}
    for host, contents in homes.items():
        links = (facts.topology.links[stored.provider(instance).name] for instance in contents)
        yield (
            host_check(stored, host, stored, contents),
            contents,
            any(link.basis != "implied" for link in links),
        )
    housed = {instance.address for contents in homes.values() for instance in contents}
    if external:
        placed = facts.placement.in_external_host.contents
        inside = [i for i in placed if i.address not in housed and is_hosted(stored.provider(i).type)]
        noun = noun_of(external.host, (stored.provider(instance).type for instance in inside))
        check = ReachabilityCheck(
            root, external.root, external.host, noun, external.endpoints, external.ready
        )
        yield check, inside, True
        housed |= {instance.address for instance in inside}
    others = defaultdict(list)
    for instance in stored.objects.values():
        if instance.address not in housed and is_hosted((provider := stored.provider(instance)).type):
            others[provider.name].append(instance)
    for name, contents in others.items():
        label, link = provider_label(stored.provider(contents[0])), facts.topology.links.get(name)
        yield ReachabilityCheck(root, root, label, "server of"), contents, bool(link and link.hosts)


def host_check(
    owner: Inventory, host: Address, stored: Inventory, contents: Iterable[Instance]
) -> ReachabilityCheck:
    noun = noun_of(host, {stored.provider(instance).type for instance in contents})
    endpoints = tuple(host_endpoints(owner.objects[host]))
    return ReachabilityCheck(
        stored.root, owner.root, host, noun, endpoints, owner.topology.settings_of(host).ready
    )


def _trusting(stored: Inventory, contents: Iterable[Instance]) -> list[Instance]:
    """The contents whose provider may take a silent host for an empty one."""
    return [instance for instance in contents if not reports_silence(stored.provider(instance).type)]


def _addresses(instances: Iterable[Instance]) -> tuple[str, ...]:
    return tuple(str(instance.address) for instance in instances)


class IdentityCheck(NamedTuple):
    """What to ask through one provider's connection."""

    root: str
    provider: str
    label: str
    at_risk: Sequence[str]
    hosts: Sequence[Fingerprint] = ()  # It must reach one. There are none if that is sure, or unknowable.
    parked: Sequence[Fingerprint] = ()  # and not one of these
    others: Sequence[Fingerprint] = ()  # further clusters in the state, to name the one that it reaches
    vouched: bool = False  # a refresh has found one of its objects
    sample: Sequence[Known] = ()  # of its objects, any one of which shows that this is their cluster
    must_be_let_in: bool = False  # It may have taken a refusal, or a proxy's 404, for "no such object".
    sought: Mapping[str, Known] = {}  # by address: the objects that it must be able to read
    vanished: Set[str] = frozenset()  # those that it has reported as gone
    advice: str = ""  # how to settle a host that is only a candidate


class Sighting(NamedTuple):
    """What was at the other end."""

    fingerprint: Fingerprint | None  # named by where the address comes from; None if the provider was asked
    answer: Literal["let in", "rejected", "silent"]
    why: str = ""
    has_a_stored_object: bool = False
    there: Set[str] = frozenset()  # the addresses of the sought objects that exist


def identity_checks(
    facts: Facts,
    at_risk: Collection[Address],
    written: Collection[Address] = (),
    waiting: Set[str] = frozenset(),
) -> Iterator[IdentityCheck]:
    """A check for each provider that has yet to show that it reaches its own cluster.

    `at_risk` is about to be destroyed, to leave the state, or to be taken for another object. What the probe
    says through a provider that is `waiting` counts for nothing.
    """
    stored, nodes, objects = facts.stored, facts.graph.nodes, defaultdict[str, list[Instance]](list)
    for instance in stored.objects.values():
        objects[stored.provider(instance).name].append(instance)
    filling = {nodes[address.block].provider for address in written if address.block in nodes}
    for provider in sorted(
        name for name in {*objects, *filling} & nodes.keys() if can_be_asked(nodes[name].type)
    ):
        own, (hosts, parked) = objects[provider], _clusters(facts, provider, objects[provider])
        exposed = [instance for instance in own if instance.address in at_risk]
        refreshes = [seen for seen in (facts.old_host, None if provider in waiting else facts.probe) if seen]
        found = [i.address for i in own if any(i.address in seen.answered for seen in refreshes)]
        vouched = any(has_identity(address.type) for address in found)
        vanished = {str(i.address) for i in exposed if any(i.address in seen.vanished for seen in refreshes)}
        is_new = any(h.matches(a) for h in _patterns(facts, provider) for a in facts.new_hosts)
        unfound = [] if found or reports_silence(nodes[provider].type) else exposed
        sought = [i for i in exposed if str(i.address) in vanished or unfound]
        must_be_let_in = bool(sought) and not is_new
        in_doubt = (exposed or provider in filling) and not vouched
        if must_be_let_in or parked or (hosts and in_doubt):
            yield IdentityCheck(
                facts.root,
                provider,
                provider_label(nodes[provider]),
                [str(instance.address) for instance in exposed],
                hosts,
                parked,
                [fingerprint_of(i) for i in stored.objects.values() if host_type(i.address.type)],
                vouched,
                sample_of(own),
                must_be_let_in,
                by_address(sought) if must_be_let_in else {},
                vanished,
                how_to_settle(facts.topology, [provider]),
            )


def _patterns(facts: Facts, provider: str) -> Collection[Address]:
    return link.hosts if (link := facts.topology.links.get(provider)) else ()


def _clusters(
    facts: Facts, provider: str, own: Sequence[Instance]
) -> tuple[list[Fingerprint], list[Fingerprint]]:
    """The fingerprints of the hosts that a provider may have, and of their parked predecessors.

    Both lists are empty unless each host has a known address and CA.
    """
    stored, external = facts.stored, facts.external_host
    if reaches_own_host(facts.topology, provider):
        return [], []
    live = [
        i
        for h in _patterns(facts, provider)
        for i in stored.matching(h)
        if i.address not in facts.probe.vanished
    ]
    hosts, homes = list(map(fingerprint_of, live)), {instance.address for instance in live}
    if external and own and not hosts:
        placed = facts.placement.in_external_host
        if own[0] in placed.contents and own[0].address not in placed.unsure:
            hosts = [fingerprint_of(host, f"{external.root}:{host.address}") for host in external.instances]
    parked = [fingerprint_of(stored.objects[old]) for old, new in stored.parked.items() if new in homes]
    return (hosts, parked) if all(host.complete for host in hosts) else ([], [])


def by_address(instances: Iterable[Instance]) -> dict[str, Known]:
    return {str(instance.address): known for instance in instances if (known := known_as(instance))}


def objection(check: IdentityCheck, seen: Sighting) -> NeedsPerson | None:
    """The error to raise if a sighting fails a check, or None."""
    if seen.fingerprint and (wrong := _another_cluster(check, seen, seen.fingerprint)):
        return wrong
    if not check.must_be_let_in:
        return None
    where = f"the cluster at {min(seen.fingerprint.servers)}" if seen.fingerprint else "its cluster"
    staying = f"These may still exist, so they stay in the state:\n\n{listed(check.at_risk)}"
    if seen.answer == "rejected":
        return HostUnreachable(
            f"The credentials of {check.label} are rejected by {where}",
            f"It says: {seen.why}. {staying}\n\nRenew the credentials or give them access, and run again. "
            "If a resource writes them to a kubeconfig, first apply that with -target.",
        )
    if seen.answer == "silent":
        return HostUnreachable(
            f"No answer for {check.label} from {where}",
            f"The connection fails ({seen.why}). {staying}\n\n{REACH_IT}",
        )
    if there := seen.there & check.vanished:
        return HostUnreachable(
            f"Objects that {check.label} took for deleted are still there",
            f"{listed(there)}\n\nThey stay in the state. Run the command again.",
        )
    if check.vanished and check.hosts and not (seen.fingerprint or check.vouched):
        return HostUnreachable(
            f"Cannot tell whether {check.label} reaches {' or '.join(host.name for host in check.hosts)}",
            f"It finds none of its objects, and tfstage cannot copy its connection. {staying}\n\nCheck which "
            "cluster it names, or give it that host's own address.",
        )
    return None


def _another_cluster(check: IdentityCheck, seen: Sighting, found: Fingerprint) -> NeedsPerson | None:
    """The error to raise if the other end is not the provider's host.

    Missing objects alone prove nothing: after a rebuild they are all gone from the right cluster.
    """
    at_its_address = any(map(found.shares_an_address, check.hosts))
    by_marks = any(map(found.matches, check.hosts))
    old = [
        host
        for host in check.parked
        if (found.shares_an_address(host) and not at_its_address) or (found.matches(host) and not by_marks)
    ]
    if not old and (not check.hosts or by_marks or check.vouched or seen.has_a_stored_object):
        return None
    known = [*old, *filter(found.matches, check.others)]
    names = " or ".join(host.name for host in check.hosts)
    reached = f"{known[0].name}, at " if known else "the cluster at "
    expected = "".join(f"{host.name} is at {', '.join(sorted(host.servers))}.\n" for host in check.hosts)
    return NeedsPerson(
        f"The {check.label} reaches another cluster than {names}",
        f"It connects to {reached}{min(found.servers)}, by {found.name}.\n{expected}\n"
        "Nothing was done through it. Point it at the right cluster, and run the command again."
        + (f"\n\n{check.advice}" if check.advice else ""),
    )
