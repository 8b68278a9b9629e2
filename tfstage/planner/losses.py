"""Which hosts a plan loses, and what goes with each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tfstage.catalog.hosts import host_type, is_blind
from tfstage.engine.plan import Change
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Node
from tfstage.planner.hosts import noun_of
from tfstage.planner.survey import Inventory, Survey

How = Literal["replaced", "deleted", "gone", "absent"]
Homes = Mapping[Address, list[Instance]]

_PROVIDER_KEY = re.compile(r'"\]\.[\w-]+(\[.*\])$')


@dataclass(frozen=True)
class Tenancy:
    """What another root has in a host."""

    root: str
    stored: Inventory
    contents: Sequence[Instance]
    blind: Sequence[Instance]


@dataclass(frozen=True)
class Loss:
    host: Address
    noun: str
    how: How  # "gone": its provider found it deleted; "absent": the state has its contents but not it
    change: Change | None
    contents: Sequence[Instance]
    blind: Sequence[Instance] = ()
    returns: bool = True  # it, or a successor, will be there for the contents
    unlinked: bool = False  # the configuration no longer connects the contents' provider to it
    tenants: Sequence[Tenancy] = ()

    @property
    def live(self) -> bool:
        return self.how in ("replaced", "deleted")

    @property
    def population(self) -> int:
        return len(self.contents) + sum(len(tenant.contents) for tenant in self.tenants)


def find_losses(survey: Survey) -> list[Loss]:
    homes, former = find_homes(survey), _former_homes(survey)
    losses = []
    for host in dict.fromkeys([*_host_instances(survey), *former]):
        if not (how := _fate(survey, host)):
            continue
        contents = with_inner_contents([*homes.get(host, ()), *former.get(host, ())], homes)
        providers = {survey.stored.provider(instance).name: instance for instance in contents}
        loss = Loss(
            host,
            noun_of(host, (survey.stored.provider(instance).type for instance in providers.values())),
            how,
            survey.probe.changes.get(host),
            contents,
            returns=survey.probe.action(host) in ("create", "replace")
            or _has_successor(survey, host, providers),
            unlinked=host in former,
        )
        losses.append(replace(loss, blind=_blind(survey, loss, homes)))
    return losses


def find_homes(survey: Survey) -> Homes:
    """The contents of each host instance. Where the state has no host, the one to be created has them."""
    homes: dict[Address, list[Instance]] = defaultdict(list)
    for (provider, key), contents in _by_provider(survey.stored).items():
        link = survey.topology.links.get(provider)
        patterns = link.hosts if link else ()
        stored = [instance.address for pattern in patterns for instance in survey.stored.matching(pattern)]
        new = [a for pattern in patterns for a, c in survey.probe.matching(pattern) if c.action == "create"]
        if keyed := [host for host in (*stored, *new) if key is not None and key in host.keys]:
            stored, new = [h for h in stored if h in keyed], [h for h in new if h in keyed]
        # Replacing one of several machines loses no cluster.
        survivors = [host for host in stored if not host_type(host.type) and not _fate(survey, host)]
        for host in survivors or stored or new:
            homes[host] += contents
    return homes


def with_inner_contents(contents: Iterable[Instance], homes: Homes) -> list[Instance]:
    """These, and all that lives in those of them that are hosts too."""
    found = {instance.address: instance for instance in contents}
    queue = [address for address in found if address in homes]
    while queue:
        for inner in homes.get(queue.pop(), ()):
            if inner.address not in found:
                found[inner.address] = inner
                queue.append(inner.address)
    return list(found.values())


def is_blind_node(node: Node) -> bool:
    return is_blind(node.type) or (node.provisioned and node.type in ("null_resource", "terraform_data"))


def _fate(survey: Survey, host: Address) -> How | None:
    action = survey.probe.action(host)
    if host in survey.probe.vanished:
        return "gone"
    if action == "create":
        return "absent"
    return "replaced" if action == "replace" else "deleted" if action == "delete" else None


def _host_instances(survey: Survey) -> Iterable[Address]:
    for pattern in survey.topology.hosts:
        yield from (instance.address for instance in survey.stored.matching(pattern))
        yield from (address for address, _ in survey.probe.matching(pattern))


def _by_provider(stored: Inventory) -> dict[tuple[str, int | str | None], list[Instance]]:
    """By provider node and, for OpenTofu's provider for_each, the provider's key."""
    groups = defaultdict(list)
    for instance in stored.objects.values():
        keyed = _PROVIDER_KEY.search(instance.provider)
        key = parse_address(f"a.b{keyed[1]}").key if keyed else None
        groups[stored.provider(instance).name, key].append(instance)
    return groups


def _former_homes(survey: Survey) -> Homes:
    """Contents of hosts that were renamed or removed, which only the state still connects to them."""
    topology, stored = survey.topology, survey.stored
    deleted = [a for a, change in survey.probe.pending if change.action == "delete" and not change.deposed]
    types = {host.type for host in topology.hosts}
    homes = defaultdict(list)
    for host in (*deleted, *survey.probe.vanished):
        known = host_type(host.type)
        if not (known or host.type in types):
            continue
        for instance in stored.dependents([host.block]):
            provider = stored.provider(instance)
            patterns = link.hosts if (link := topology.links.get(provider.name)) else ()
            if any(
                p.matches(host) or (p.block in instance.dependencies and stored.matching(p)) for p in patterns
            ):
                continue
            compatible = (
                provider.type in known.providers if known else host.type in {p.type for p in patterns}
            )
            if compatible and (patterns or instance.address not in survey.probe.answered):
                homes[host].append(instance)
    return homes


def _has_successor(survey: Survey, host: Address, providers: Iterable[str]) -> bool:
    """Whether the contents' providers connect to some other host after this plan."""
    for provider in providers:
        link = survey.topology.links.get(provider)
        for pattern in link.hosts if link else ():
            if survey.graph.nodes[provider].repetition and pattern.matches(host):
                continue
            if any(
                a != host and c.action not in ("delete", "forget") for a, c in survey.probe.matching(pattern)
            ):
                return True
    return False


def _blind(survey: Survey, loss: Loss, homes: Homes) -> list[Instance]:
    graph, stored, host = survey.graph, survey.stored, loss.host
    if not loss.returns or (loss.how == "absent" and not loss.contents):
        return []
    settings = survey.topology.settings_of(host)
    siblings = [instance.address for instance in stored.in_block(host.block) if instance.address != host]

    def behind(contents: Iterable[Instance]) -> set[str]:
        return graph.downstream({stored.provider(instance).name for instance in contents})

    ours, theirs = behind(loss.contents), behind(i for sibling in siblings for i in homes.get(sibling, ()))
    their_keys = {key for sibling in siblings for key in sibling.keys} - set(host.keys)

    def serves_this_host(address: Address) -> bool:
        if their_keys & set(address.keys):
            return False
        if address.block in ours:
            return True
        read = [r.address for r in graph.reads(address.block) if r.address.block == host.block]
        return any(pattern.matches(host) for pattern in read) if read else address.block not in theirs

    found = {
        instance.address: instance
        for name in graph.downstream([host.block]) | ours
        if (node := graph.nodes.get(name)) and is_blind_node(node)
        for instance in stored.in_block(name)
        if not survey.topology.is_host(instance.address) and serves_this_host(instance.address)
    }
    found |= {i.address: i for text in settings.rerun for i in stored.matching(parse_address(text))}
    spared = {i.address for text in settings.keep for i in stored.matching(parse_address(text))}
    return [
        found[address]
        for address in sorted(found.keys() - spared, key=str)
        if survey.probe.action(address) not in ("delete", "forget")
    ]
