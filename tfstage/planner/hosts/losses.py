"""Which hosts a plan loses, and what goes with each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from tfstage.catalog.hosts import is_blind
from tfstage.engine.plan import Change
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Node
from tfstage.planner.facts.connections import unsettled_providers
from tfstage.planner.facts.host_search import noun_of
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.contents import (
    ContentsByHost,
    How,
    contents_by_host,
    fate,
    former_contents_by_host,
    with_inner_contents,
)


@dataclass(frozen=True)
class ContentsInRoot:
    """What another root has in a host."""

    root: str
    stored: Inventory
    contents: Sequence[Instance]
    blind: Sequence[Instance]


Tenants = Callable[[Address], Sequence[ContentsInRoot]]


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
    tenants: Sequence[ContentsInRoot] = ()

    @property
    def live(self) -> bool:
        return self.how in ("replaced", "deleted")

    @property
    def population(self) -> int:
        return len(self.contents) + sum(len(tenant.contents) for tenant in self.tenants)


def find_losses(inputs: PlanningInputs, tenants: Tenants = lambda _: ()) -> list[Loss]:
    homes, former = contents_by_host(inputs), former_contents_by_host(inputs)
    blind_spots = inputs.graph.downstream(unsettled_providers(inputs))
    losses = []
    for host in dict.fromkeys([*_host_instances(inputs), *former]):
        stored = inputs.stored.objects.get(host)
        # A chart that is a host looks deleted to an unconfigured provider. A later round will tell.
        if not (how := fate(inputs, host)) or (stored and inputs.stored.provider(stored).name in blind_spots):
            continue
        contents = with_inner_contents([*homes.get(host, ()), *former.get(host, ())], homes)
        providers = {inputs.stored.provider(instance).name: instance for instance in contents}
        loss = Loss(
            host,
            noun_of(host, (inputs.stored.provider(instance).type for instance in providers.values())),
            how,
            inputs.probe.changes.get(host),
            contents,
            returns=inputs.probe.action(host) in ("create", "replace")
            or _has_successor(inputs, host, providers),
            unlinked=host in former,
            tenants=tenants(host),
        )
        losses.append(replace(loss, blind=_blind(inputs, loss, homes)))
    renamed = {old.host: old for loss in losses for old in _predecessors(inputs, loss, losses)}
    return [*(loss for loss in losses if loss.host not in renamed), *renamed.values()]


def is_blind_node(node: Node) -> bool:
    return is_blind(node.type) or (node.provisioned and node.type in ("null_resource", "terraform_data"))


def _host_instances(inputs: PlanningInputs) -> Iterable[Address]:
    for pattern in inputs.topology.hosts:
        yield from (instance.address for instance in inputs.stored.matching(pattern))
        yield from (address for address, _ in inputs.probe.matching(pattern))


def _predecessors(inputs: PlanningInputs, new: Loss, losses: Sequence[Loss]) -> list[Loss]:
    """A new host that already has contents is a renamed one, if the plan deletes another of its type.

    This finds those that the state does not connect: contents in another root, or linked only by stages.yaml.
    """
    deleted = (
        [
            (a, c)
            for a, c in inputs.probe.pending
            if c.action == "delete" and not c.deposed and a.type == new.host.type
        ]
        if new.how == "absent" and new.population
        else []
    )
    known = {loss.host: loss for loss in losses if loss.population}
    if found := [known[address] for address, _ in deleted if address in known and known[address].unlinked]:
        return [replace(loss, tenants=loss.tenants or new.tenants) for loss in found]
    return [
        replace(new, host=address, how="deleted", change=change, unlinked=True)
        for address, change in deleted
        if address not in known
        and (address.block == new.host.block or address.block not in inputs.graph.nodes)
    ]


def _has_successor(inputs: PlanningInputs, host: Address, providers: Iterable[str]) -> bool:
    """Whether the contents' providers connect to some other host after this plan."""
    for provider in providers:
        link = inputs.topology.links.get(provider)
        for pattern in link.hosts if link else ():
            if inputs.graph.nodes[provider].repetition and pattern.matches(host):
                continue
            if any(
                a != host and c.action not in ("delete", "forget") for a, c in inputs.probe.matching(pattern)
            ):
                return True
    return False


def _blind(inputs: PlanningInputs, loss: Loss, homes: ContentsByHost) -> list[Instance]:
    graph, stored, host = inputs.graph, inputs.stored, loss.host
    if not loss.returns or (loss.how == "absent" and not loss.contents):
        return []
    settings = inputs.topology.settings_of(host)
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
        if not inputs.topology.is_host(instance.address) and serves_this_host(instance.address)
    }
    found |= {i.address: i for text in settings.rerun for i in stored.matching(parse_address(text))}
    spared = {i.address for text in settings.keep for i in stored.matching(parse_address(text))}
    return [
        found[address]
        for address in sorted(found.keys() - spared, key=str)
        if inputs.probe.action(address) not in ("delete", "forget")
    ]
