"""What goes with a host: its contents in each root, and the blind resources whose work is lost with it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tfstage.catalog.hosts import host_type, is_blind, is_machine
from tfstage.engine.plan import Plan
from tfstage.engine.state import Instance
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import closure
from tfstage.planner.facts.endpoints import host_endpoints
from tfstage.planner.facts.facts import Facts, Tenant
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.placement import Placement, Share
from tfstage.planner.hosts.candidates import is_guessed
from tfstage.words import listed

Located = tuple[str, Address]  # a root's name, and an address in it


@dataclass(frozen=True)
class ContentsInRoot:
    """What one root has in a host, and so loses with it."""

    stored: Inventory
    contents: Sequence[Instance] = ()
    unsure: frozenset[Address] = frozenset()  # contents that may as well be elsewhere
    blind: Sequence[Instance] = ()  # whose work is lost although no refresh can tell
    not_rerun: Sequence[Address] = ()  # would be blind, but are hosts themselves
    housed: Sequence[Address] = ()  # a tenant's own hosts, but for those that a cloud runs

    @property
    def root(self) -> str:
        return self.stored.root

    @property
    def certain(self) -> list[Instance]:
        return [instance for instance in self.contents if instance.address not in self.unsure]

    @property
    def hosts(self) -> list[Address]:
        """The hosts in it, including those that a script makes there and no provider shows."""
        inside = (instance.address for instance in (*self.contents, *self.blind))
        return [*filter(self.stored.topology.is_host, inside), *self.not_rerun, *self.housed]

    def label(self, address: Address) -> str:
        return str(address) if self.root == "." else f"{self.root}:{address}"


class HostMap:
    """Who lives where. A host's contents may be hosts in turn, and whole roots may live in those."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._stored = {facts.root: facts.stored, **{t.stored.root: t.stored for t in facts.tenants}}
        self._inside: dict[Located, list[Located]] = defaultdict(list)
        self._certainly_inside: dict[Located, list[Located]] = defaultdict(list)
        self._homes: dict[str, list[Located]] = {}  # of each tenant: one host, unless that cannot be told
        for host, contents in facts.placement.by_host.items():
            self._add((facts.root, host), facts.root, _linked(facts.stored, contents))
        for tenant in facts.tenants:
            self._add_tenant(tenant)

    def within(
        self, host: Address, also: Iterable[Instance] = (), along: Iterable[Address] = (), root: str = ""
    ) -> list[ContentsInRoot]:
        """What each root has in a host: this root's part first, then each tenant's, outermost first.

        `also` are further contents of the host, and `along` are further hosts that go with it. `root` is the
        host's, if that is another one.
        """
        root, hosts = self._facts.root, {(root or self._facts.root, address) for address in (host, *along)}
        start = hosts | {(root, instance.address) for instance in also}
        sure = start if host_type(host.type) or (root, host) not in hosts else hosts
        reached, certain = closure(start, self._inside), closure(sure, self._certainly_inside)
        members = defaultdict(list)
        for name, address in sorted(reached - hosts, key=str):
            members[name].append(self._stored[name].objects[address])
        return [
            ContentsInRoot(
                stored,
                members[name],
                frozenset(i.address for i in members[name] if (name, i.address) not in certain),
                housed=[] if name == root else _housed(stored),
            )
            for name, stored in self._stored.items()
            if name == root or not reached.isdisjoint(self._homes[name])
        ]

    def require_one_fate(self, part: ContentsInRoot, lost: Iterable[Address]) -> None:
        """Stop if a tenant may live in any of several hosts, and only some of them go."""
        homes = [address for root, address in self._homes[part.root] if root == self._facts.root]
        if (part.contents or part.blind) and not set(homes) <= set(lost):
            raise NeedsPerson(
                f'Cannot tell which of these the root "{part.root}" lives in',
                f"{listed(map(str, homes))}\n\nThis run loses only some of them. In stages.yaml, give its "
                f"`lives_in` the instance's key, as in {self._facts.root}:{homes[0]}",
            )

    def _add_tenant(self, tenant: Tenant) -> None:
        owner, name, facts = self._stored[tenant.home_root], tenant.stored.root, self._facts
        placement = Placement(tenant.stored, Observation(Plan()))
        shares = {
            host.address: placement.share_of(host.address, host_endpoints(host))
            for host in owner.matching(tenant.home)
        }
        shares = {host: share for host, share in shares.items() if share.matched} or shares
        if tenant.home_root == facts.root:
            standing = {host: share for host, share in shares.items() if facts.placement.fate(host) != "gone"}
            shares = standing if standing and facts.request.mode == "destroy" else shares
            coming = (a for a, change in facts.probe.matching(tenant.home) if change.action == "create")
            shares = shares or {host: placement.share_of(host, ()) for host in coming}
        self._homes[name] = [(tenant.home_root, host) for host in shares]
        for host, share in shares.items():
            self._add((tenant.home_root, host), name, share)
        for host, contents in placement.by_host.items():
            self._add((name, host), name, _linked(tenant.stored, contents))

    def _add(self, host: Located, root: str, share: Share) -> None:
        for instance in share.contents:
            self._inside[host].append((root, instance.address))
            if instance.address not in share.unsure:
                self._certainly_inside[host].append((root, instance.address))


def _housed(tenant: Inventory) -> list[Address]:
    hosts = (instance.address for pattern in tenant.topology.hosts for instance in tenant.matching(pattern))
    return [host for host in hosts if not (host_type(host.type) or is_machine(host.type))]


def _linked(stored: Inventory, contents: list[Instance]) -> Share:
    return Share(contents, frozenset(i.address for i in contents if is_guessed(stored, i)), True)


def named_in(stored: Inventory, texts: Iterable[str]) -> list[Instance]:
    """The objects that a host's `rerun` or `keep` lists."""
    return [instance for text in texts for instance in stored.matching(parse_address(text))]


def with_own_blind(part: ContentsInRoot, facts: Facts, host: Address) -> ContentsInRoot:
    """Add the blind resources of the host's own root to its part.

    They are downstream of the host, and not of its siblings alone.
    """
    graph, stored, settings = facts.graph, facts.stored, facts.topology.settings_of(host)
    siblings = [instance.address for instance in stored.in_block(host.block) if instance.address != host]

    def behind(contents: Iterable[Instance]) -> set[str]:
        return graph.downstream({stored.provider(instance).name for instance in contents})

    ours, theirs = (
        behind(part.contents),
        behind(i for sibling in siblings for i in facts.placement.by_host.get(sibling, ())),
    )
    their_keys = {key for sibling in siblings for key in sibling.keys} - set(host.keys)

    def serves_this_host(address: Address) -> bool:
        if their_keys & set(address.keys) or address.block == host.block:
            return False
        if address.block in ours:
            return True
        read = [r.address for r in graph.reads(address.block) if r.address.block == host.block]
        return any(pattern.matches(host) for pattern in read) if read else address.block not in theirs

    spared = {instance.address for instance in named_in(stored, settings.keep)}

    def is_due(instance: Instance) -> bool:
        address = instance.address
        is_lost_anyway = stored.topology.is_host(address) and facts.placement.fate(address)
        return not (
            address in spared or is_lost_anyway or facts.probe.action(address) in ("delete", "forget")
        )

    downstream = blind_objects(stored, graph.downstream([host.block]) | ours)
    inferred = [i for i in downstream if serves_this_host(i.address) and is_due(i)]
    return _with_blind(part, inferred, filter(is_due, named_in(stored, settings.rerun)))


def with_tenants_blind(part: ContentsInRoot) -> ContentsInRoot:
    """Add the blind resources of a tenant to its part.

    In a root that lives in the host, all of them count.
    """
    return _with_blind(part, blind_objects(part.stored, part.stored.topology.resources), ())


def _with_blind(part: ContentsInRoot, inferred: list[Instance], named: Iterable[Instance]) -> ContentsInRoot:
    """A copy of a part with its blind resources set. A host is run again only if stages.yaml names it."""
    is_host = part.stored.topology.is_host
    blind = {i.address: i for i in (*(i for i in inferred if not is_host(i.address)), *named)}
    accounted = {*blind, *(instance.address for instance in part.contents)}
    return replace(
        part,
        blind=[blind[address] for address in sorted(blind, key=str)],
        not_rerun=[instance.address for instance in inferred if instance.address not in accounted],
    )


def blind_objects(stored: Inventory, blocks: Iterable[str]) -> list[Instance]:
    nodes = (stored.topology.graph.nodes.get(name) for name in blocks)
    return [
        instance
        for node in nodes
        if node
        and (is_blind(node.type) or (node.provisioned and node.type in ("null_resource", "terraform_data")))
        for instance in stored.in_block(node.name)
    ]
