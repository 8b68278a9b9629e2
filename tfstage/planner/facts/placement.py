"""The one table of where each object lives: in a host of its own root, or in the host of another."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from tfstage.catalog.hosts import host_type, is_blind, is_file, is_hosted, is_machine, is_relay
from tfstage.engine.plan import decode
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, Key, parse_address
from tfstage.planner.facts.endpoints import provider_endpoints, servers_at
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation
from tfstage.settings.model import ReadyCheck

How = Literal["replaced", "deleted", "gone", "absent"]
ContentsByHost = Mapping[Address, list[Instance]]
_PROVIDER_KEY = re.compile(r'"\]\.[\w-]+(\[.*\])$')


class ExternalHost(NamedTuple):
    """The host, in another root, that a whole root lives in."""

    root: str
    host: Address
    endpoints: tuple[str, ...] = ()
    ready: ReadyCheck | None = None
    gone: bool = False
    instances: Sequence[Instance] = ()  # as the other root's state has it


class Share(NamedTuple):
    """What one root has in one host."""

    contents: list[Instance]
    unsure: frozenset[Address]  # those of them that may as well be elsewhere, and so are never forgotten
    matched: bool  # a provider is configured with the host's own address


class Placement:
    """Where the objects of one root live, as far as its state and a probe tell."""

    def __init__(self, stored: Inventory, probe: Observation, external: ExternalHost | None = None) -> None:
        self._stored, self._probe, self._external = stored, probe, external
        self._topology = stored.topology

    @cached_property
    def by_host(self) -> ContentsByHost:
        """The contents of each host instance. Where the state has no host, the one to be created has them."""
        groups = defaultdict(list)
        for instance in self._stored.objects.values():
            key = parse_address(f"a.b{provider_key(instance)}").key
            groups[self._stored.provider(instance).name, key].append(instance)
        homes: dict[Address, list[Instance]] = defaultdict(list)
        for (provider, key), contents in groups.items():
            for host in self.hosts_of(provider, key, contents):
                homes[host] += contents
        return dict(homes)

    @cached_property
    def in_external_host(self) -> Share:
        """What the root has in the host that its `lives_in` names."""
        if not self._external:
            return Share([], frozenset(), False)
        return self.share_of(self._external.host, self._external.endpoints)

    def fate(self, host: Address) -> How | None:
        """How the probe loses a host, or None if the host stays."""
        if host in self._probe.vanished:
            return "gone"
        fates: dict[str, How] = {"create": "absent", "replace": "replaced", "delete": "deleted"}
        return fates.get(self._probe.action(host))

    def share_of(self, host: Address, endpoints: Sequence[str]) -> Share:
        """What the root has in a host of another root, although no reference shows that link.

        `lives_in` speaks for a root's one provider of a kind. Among several, only their addresses tell.
        """
        stored, groups = self._stored, defaultdict(list)
        for instance in stored.objects.values():
            provider = stored.provider(instance)
            link = stored.topology.links.get(provider.name)
            has_its_own_host = link and link.hosts and all(host_type(own.type) for own in link.hosts)
            if may_be_inside(host, instance.address, provider.type) and not has_its_own_host:
                groups[provider.name, provider.type].append(instance)
        ours, of_a_kind = servers_at(endpoints), Counter(kind for _, kind in groups)
        variables = self._probe.plan.variables
        reached = {
            key: servers_at(provider_endpoints(stored, group, variables)) for key, group in groups.items()
        }
        matched = {key for key in groups if reached[key] & ours}
        contents, unsure = [], set[Address]()
        for key, group in groups.items():
            elsewhere = bool(ours and reached[key]) and key not in matched
            if elsewhere and matched:
                continue
            contents += group
            if key not in matched and (elsewhere or of_a_kind[key[1]] > 1 or not serves(key[1], host)):
                unsure.update(instance.address for instance in group)
        return Share(contents, frozenset(unsure), bool(matched))

    @cached_property
    def by_former_host(self) -> ContentsByHost:
        """The contents of hosts that go while their provider turns elsewhere. Only the state links those."""
        stored, probe = self._stored, self._probe
        going = [address for address, change in probe.pending if change.destroys and not change.deposed]
        types = {host.type for host in self._topology.hosts}
        homes, compatible = {}, dict[str, list[Instance]]()
        for host in (*going, *probe.vanished):
            if not (host_type(host.type) or host.type in types) or host in stored.parked:
                continue
            inside = {instance.address for instance in self.by_host.get(host, ())}
            if host.block not in compatible:
                compatible[host.block] = [
                    u for u in stored.dependents([host.block]) if self._may_be_in(u, host)
                ]
            users = (user for user in compatible[host.block] if user.address not in inside)
            if former := [user for user in users if self._has_left(user, host)]:
                homes[host] = former
        return homes

    def _may_be_in(self, instance: Instance, host: Address) -> bool:
        """Whether an object's provider keeps its objects in hosts of this type."""
        provider, known = self._stored.provider(instance), host_type(host.type)
        patterns = link.hosts if (link := self._topology.links.get(provider.name)) else ()
        return provider.type in known.providers if known else host.type in {p.type for p in patterns}

    def _has_left(self, instance: Instance, host: Address) -> bool:
        """Whether an object that depends on a host is in it, although its provider no longer says so."""
        stored, probe, address = self._stored, self._probe, instance.address
        patterns = link.hosts if (link := self._topology.links.get(stored.provider(instance).name)) else ()
        if address in probe.answered:
            return False
        if not patterns and probe.action(host) == "replace":
            return False
        # Dependencies are per block, so only a refresh shows that a provider has turned to a sibling.
        turned = (address in probe.vanished or address in probe.impostors) and address not in self._doomed
        housed = [p for p in patterns if p.block in instance.dependencies and stored.matching(p)]
        return all(pattern.block == host.block and turned for pattern in housed)

    @cached_property
    def _doomed(self) -> set[Address]:
        return {i.address for host, inside in self.by_host.items() if self.fate(host) for i in inside}

    def hosts_of(self, provider: str, key: Key = None, contents: Sequence[Instance] = ()) -> list[Address]:
        """The hosts that a provider, or one instance of it, may connect to."""
        link, probe = self._topology.links.get(provider), self._probe
        if not link:
            return []
        stored = [instance.address for pattern in link.hosts for instance in self._stored.matching(pattern)]
        new = [
            a for pattern in link.hosts for a, change in probe.matching(pattern) if change.action == "create"
        ]
        if len(stored) + len(new) > 1:  # as in `cluster[each.key]` or `cluster[var.active]`
            keys = {str(key)} if key is not None else self._values_in(provider)
            if named := [host for host in (*stored, *new) if not keys.isdisjoint(map(str, host.keys))]:
                return [host for host in named if host in stored] or named
        if not link.certain:
            return stored or new
        survivors = [host for host in stored if not self.fate(host)]
        read = {read.address.block for read in self._topology.graph.reads(provider)}
        has_answered = any(instance.address in probe.answered for instance in contents)
        if has_answered and all(host.block in read for host in link.hosts):
            # A provider that read a host which goes would have had no answer.
            return survivors or stored or new
        # Where stages.yaml names the machines of a `count`, replacing one of them loses no cluster.
        spare = {host.block for host in survivors if is_machine(host.type) and isinstance(host.key, int)}
        return [host for host in stored if host in survivors or host.block not in spare] or new

    def _values_in(self, provider: str) -> set[str]:
        """The values of the root's variables that a provider uses, where they could be instance keys."""
        variables = self._probe.plan.variables
        names = self._topology.variables_in(provider) & variables.keys()
        values = (decode(variables[name].value) for name in names)
        return {str(value) for value in values if isinstance(value, str | int)}


def provider_key(instance: Instance) -> str:
    """The key of an object's provider in brackets, where OpenTofu has for_each on that. Otherwise ""."""
    return found[1] if (found := _PROVIDER_KEY.search(instance.provider)) else ""


def serves(provider_type: str, host: Address) -> bool:
    """Whether providers of this type keep their objects in such a host."""
    known = host_type(host.type)
    return provider_type in known.providers if known else is_hosted(provider_type)


def may_be_inside(host: Address, address: Address, provider_type: str) -> bool:
    """Whether an object may live in a host. Of a host of unknown type, all that has substance counts."""
    substantial = is_file(address.type) or not (is_relay(address.type) or is_blind(address.type))
    return serves(provider_type, host) or (substantial and not host_type(host.type))
