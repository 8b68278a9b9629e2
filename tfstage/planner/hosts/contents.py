"""What lives in a host: one answer for the root that has it, and for the roots that live in it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tfstage.catalog.hosts import host_type
from tfstage.engine.plan import Plan
from tfstage.engine.state import Instance
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address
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

    @property
    def root(self) -> str:
        return self.stored.root

    @property
    def certain(self) -> list[Instance]:
        return [instance for instance in self.contents if instance.address not in self.unsure]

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


def _linked(stored: Inventory, contents: list[Instance]) -> Share:
    return Share(contents, frozenset(i.address for i in contents if is_guessed(stored, i)), True)
