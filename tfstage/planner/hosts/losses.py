"""Which hosts a plan loses, and what goes with each."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tfstage.catalog.hosts import host_type
from tfstage.engine.plan import Change
from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.graph.model import Kind
from tfstage.planner.configuration.roles import noun_of
from tfstage.planner.facts.endpoints import provider_endpoints, servers_at
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.phase import Phase
from tfstage.planner.facts.placement import How
from tfstage.planner.facts.unsettled import empty_blocks, unsettled_providers
from tfstage.planner.hosts.contents import ContentsInRoot, HostMap, with_own_blind, with_tenants_blind
from tfstage.planner.hosts.fingerprint import fingerprint_of
from tfstage.planner.hosts.parked import keeps_unique_name, parked_hosts
from tfstage.planner.hosts.standing import called


@dataclass(frozen=True)
class Loss:
    """One host that is lost, with all that is in it."""

    root: str
    host: Address
    how: How  # "gone": its provider found it deleted; "absent": the state has its contents but not it
    change: Change | None
    own: ContentsInRoot  # in the root that was planned
    tenants: Sequence[ContentsInRoot] = ()  # in other roots, outermost first
    returns: bool = False  # it, or a successor, will be there for the contents
    unlinked: bool = False  # the configuration no longer connects the contents' provider to it
    parked: bool = False  # it serves until the last stage
    stranded: bool = False  # no provider reaches its contents any more, so they cannot be destroyed first
    declared: bool = False  # the configuration has contents for it that the state lacks

    @property
    def live(self) -> bool:
        return self.how in ("replaced", "deleted")

    @property
    def creates_first(self) -> bool:
        """Whether the engine would create its successor first, as create_before_destroy asks."""
        return self.how == "replaced" and self.change is not None and self.change.creates_first

    @cached_property
    def name_is_taken(self) -> bool:
        """Whether creating the successor first would surely fail, since it needs this host's very name."""
        return self.creates_first and self.change is not None and keeps_unique_name(self.host, self.change)

    @property
    def deleted_at(self) -> str:
        """The address at which the host itself is deleted."""
        return str(self.host.parked if self.parked else self.host)

    @property
    def is_retiring(self) -> bool:
        """Whether the host is parked already. Its providers then connect to its successor."""
        return self.host in self.own.stored.parked

    @property
    def home(self) -> Address:
        """The address by which the configuration knows the host."""
        return self.own.stored.parked.get(self.host, self.host)

    @property
    def title(self) -> str:
        """The host in a message."""
        return called(self.own.stored.objects[self.host], self.noun) if self.is_retiring else str(self.host)

    @property
    def parts(self) -> list[ContentsInRoot]:
        return [self.own, *self.tenants]

    @property
    def population(self) -> int:
        return sum(len(part.contents) for part in self.parts)

    @property
    def is_inhabited(self) -> bool:
        """Whether anything may run in it. A state can lose contents that still run."""
        tenants = (part.stored.topology.resources for part in self.tenants)
        return bool(self.population or self.declared or any(tenants))

    @cached_property
    def noun(self) -> str:
        topology = self.own.stored.topology
        linked = (
            name for name, link in topology.links.items() if any(h.matches(self.home) for h in link.hosts)
        )
        used = (part.stored.provider(instance) for part in self.parts for instance in part.contents)
        return noun_of(
            self.host, (node.type for node in (*used, *map(topology.graph.nodes.__getitem__, linked)))
        )

    def part_in(self, root: str) -> ContentsInRoot | None:
        return next((part for part in self.parts if part.root == root), None)

    def takes(self, root: str) -> set[Address]:
        """All that a root loses: the host, its contents and the blind resources."""
        part = self.part_in(root)
        inside = {instance.address for instance in (*part.contents, *part.blind)} if part else set()
        return inside | ({self.host} if root == self.root else set())


def may_lose_a_host(facts: Facts) -> bool:
    """Whether what other roots have in this one's hosts can matter."""
    retires = facts.run_until is Phase.RETIRE and bool(parked_hosts(facts.stored))
    return (
        retires
        or facts.request.mode == "destroy"
        or any(facts.placement.fate(host) for host in _host_instances(facts))
    )


def find_losses(facts: Facts) -> list[Loss]:
    """The hosts that the probe of a `plan` or an `apply` loses, each with what is in it."""
    hosts, stored = HostMap(facts), facts.stored
    former = facts.placement.by_former_host
    unconnected = facts.graph.downstream(unsettled_providers(facts))
    losses = []
    for host in dict.fromkeys([*_host_instances(facts), *former]):
        # A chart that is a host looks deleted to an unconfigured provider. A later round will tell.
        unknown = host in stored.objects and stored.provider(stored.objects[host]).name in unconnected
        if (how := facts.placement.fate(host)) and not unknown:
            losses.append(_with_return(facts, hosts, _loss(facts, hosts, host, how, former.get(host, ()))))
    _require_known_homes(hosts, losses)
    renamed = {old.host: old for loss in losses for old in _predecessors(facts, loss, losses)}
    return [*(loss for loss in losses if loss.host not in renamed), *renamed.values()]


def losses_of(facts: Facts, doomed: Collection[Address]) -> list[Loss]:
    """The hosts among objects that a destroy plan takes, whatever the probe says of them."""
    hosts = HostMap(facts)
    losses = [
        _loss(facts, hosts, host, "gone" if host in facts.probe.vanished else "deleted")
        for host in dict.fromkeys(_host_instances(facts))
        if host in doomed and (host in facts.probe.vanished or not facts.stored.is_only_forgotten(host))
    ]
    _require_known_homes(hosts, losses)
    return losses


def external_loss(facts: Facts) -> list[Loss]:
    """The host that this whole root lives in, if it is gone."""
    external, stored = facts.external_host, facts.stored
    if not (external and external.gone):
        return []
    placed = facts.placement.in_external_host
    alive = {stored.provider(i).name for i in placed.contents if i.address in facts.probe.answered}
    contents = [instance for instance in placed.contents if stored.provider(instance).name not in alive]
    certain = [instance for instance in contents if instance.address not in placed.unsure]
    inner = HostMap(facts).within(external.host, certain, root=external.root)[0].contents
    everything = {instance.address: instance for instance in (*contents, *inner)}
    own = ContentsInRoot(stored, list(everything.values()), placed.unsure)
    return [Loss(external.root, external.host, "gone", None, own)]


def _loss(facts: Facts, hosts: HostMap, host: Address, how: How, former: Sequence[Instance] = ()) -> Loss:
    own, *tenants = hosts.within(host, former)
    if how == "gone" and not (_is_proved_gone(facts, own.contents) and _names_no_other(facts, host)):
        own = replace(own, unsure=frozenset(instance.address for instance in own.contents))
    declared = not own.contents and _has_declared_contents(facts, host)
    change = facts.probe.changes.get(host)
    return Loss(facts.root, host, how, change, own, tenants, unlinked=bool(former), declared=declared)


def _has_declared_contents(facts: Facts, host: Address) -> bool:
    """Whether a provider that has no object in the state has resources, and connects to this host."""
    used = {facts.stored.provider(instance).name for instance in facts.stored.objects.values()}
    for provider in facts.topology.links.keys() - used:
        if host in facts.placement.hosts_of(provider):
            blocks = {n.name for n in facts.topology.served.get(provider, ()) if n.kind is Kind.RESOURCE}
            if blocks - empty_blocks(facts, blocks):
                return True
    return False


def _with_return(facts: Facts, hosts: HostMap, loss: Loss) -> Loss:
    """Mark a loss as returning, and add its blind resources, if the host or a successor will be there.

    Only a host that comes back has work to be done again.
    """
    if facts.probe.action(loss.host) not in ("create", "replace") and not _has_successor(facts, loss):
        return loss
    own, tenants = loss.own, loss.tenants
    if own.contents or loss.how != "absent":
        own = with_own_blind(own, facts, loss.host)
    if along := [i.address for i in own.blind if facts.topology.is_host(i.address)]:
        wider, *tenants = hosts.within(loss.host, own.contents, along)
        own = replace(own, contents=wider.contents)
    return replace(loss, own=own, tenants=[with_tenants_blind(part) for part in tenants], returns=True)


def _require_known_homes(hosts: HostMap, losses: Sequence[Loss]) -> None:
    lost = {address for loss in losses for address in loss.takes(loss.root)}
    for part in (part for loss in losses for part in loss.tenants):
        hosts.require_one_fate(part, lost)


def _is_proved_gone(facts: Facts, contents: Sequence[Instance]) -> bool:
    """Whether nothing suggests that the contents of a vanished host are in another one."""
    addresses = {instance.address for instance in contents}
    standing = (
        instance.address
        for host, inside in facts.placement.by_host.items()
        if host not in facts.probe.vanished and host not in addresses
        for instance in inside
    )
    return addresses.isdisjoint({*facts.probe.answered, *standing})


def _names_no_other(facts: Facts, host: Address) -> bool:
    """Whether each URL that a host's providers are configured from is its own, as far as either is known."""
    stored = facts.stored
    if host not in stored.objects or not host_type(host.type):
        return True
    own = fingerprint_of(stored.objects[host]).servers
    if not own:
        return True
    urls = provider_endpoints(stored, facts.placement.by_host.get(host, ()), facts.probe.plan.variables)
    return servers_at(urls) <= own


def _host_instances(facts: Facts) -> Iterable[Address]:
    for pattern in facts.topology.hosts:
        yield from (instance.address for instance in facts.stored.matching(pattern))
        yield from (address for address, _ in facts.probe.matching(pattern))


def _predecessors(facts: Facts, new: Loss, losses: Sequence[Loss]) -> list[Loss]:
    """The losses of the hosts that a new host is a renaming of.

    A new host that already has contents is a renamed one, if the plan deletes another of its type. This finds
    those that the state does not connect: contents in another root, or linked only by stages.yaml.
    """
    if new.how != "absent" or not new.population:
        return []
    deleted = [
        (address, change)
        for address, change in facts.probe.pending
        if change.action == "delete" and not change.deposed and address.type == new.host.type
        if address not in facts.stored.parked
    ]
    known = {loss.host: loss for loss in losses if loss.population}
    if found := [known[address] for address, _ in deleted if address in known and known[address].unlinked]:
        return [replace(loss, tenants=loss.tenants or new.tenants) for loss in found]
    return [
        replace(new, host=address, how="deleted", change=change, unlinked=True)
        for address, change in deleted
        if address not in known
        and (address.block == new.host.block or address.block not in facts.graph.nodes)
    ]


def _has_successor(facts: Facts, loss: Loss) -> bool:
    """Whether what lives in the host is connected to some other one after this plan."""
    patterns = [t.home for t in facts.tenants if t.home_root == loss.root and loss.part_in(t.stored.root)]
    for provider in {facts.stored.provider(instance).name for instance in loss.own.contents}:
        link = facts.topology.links.get(provider)
        if not link:
            continue
        for pattern in link.hosts:
            if not (facts.graph.nodes[provider].repetition and pattern.matches(loss.host)):
                patterns.append(pattern)
    return any(
        address != loss.host and change.action not in ("delete", "forget")
        for pattern in patterns
        for address, change in facts.probe.matching(pattern)
    )
