"""Which old objects may be parked, so that a targeted stage leaves them alive, and which must be."""

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property, partial

from tfstage.catalog.hosts import is_attached, is_blind, is_fleeting, is_routing
from tfstage.engine.plan import Change, decode
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Kind, closure
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import (
    attached_to,
    can_exist_beside,
    own_parking_module,
    parked_hosts,
    ways_on,
)
from tfstage.planner.schedule.order import Entry, OnePass, by_resource


class Parking:
    """The hosts that serve until the last stage, with what stays with them and what follows them."""

    def __init__(self, order: OnePass, losses: Sequence[Loss]) -> None:
        self._order, self._stored, self._losses = order, order.facts.stored, losses
        self.hosts = {*(loss.host for loss in losses if loss.parked), *parked_hosts(self._stored)}
        self.pools = attached_to(self._stored, self.hosts)
        self._surely_kept = {*self.hosts, *self.pools, *self._stored.parked}
        self.successors = {self._stored.parked.get(host, host).block for host in self.hosts}

    @cached_property
    def kept(self) -> set[Address]:
        """The old objects that no targeted stage destroys."""
        return self._surely_kept | (self._needed_to_serve() if self.hosts else set())

    def _needed_to_serve(self) -> set[Address]:
        """What the run destroys around the old hosts and can keep, such as an OIDC provider or a role."""
        order, stored = self._order, self._stored
        doomed = {
            address: change
            for address, instance in stored.objects.items()
            if address not in self._surely_kept and address.parked not in stored.objects
            if not is_fleeting(address.type)
            if stored.provider(instance).name not in self._providers
            if (change := order.foreseen(address)) and change.destroys
        }
        candidates = {a: change for a, change in doomed.items() if a.block not in self.routers}
        able = able_to_stay(order, candidates, self._surely_kept)
        # An object goes only after its users, so those of one that cannot stay cannot either.
        able -= {user for address in doomed.keys() - able for user in order.users(address)}
        used_inside = {address for address in able if address.block in self.filling}
        return linked_to(order, self._surely_kept | used_inside, able)

    @cached_property
    def leaves_out_contents(self) -> bool:
        """Whether the user's -target or -exclude leaves out some contents of a new host."""
        stored = (i.address for block in self._contents for i in self._stored.in_block(block))
        everything = (*map(parse_address, self._contents), *stored)
        return not all(self._order.facts.selects(address) for address in everything if address.managed)

    @cached_property
    def _providers(self) -> set[str]:
        topology = self._order.facts.topology
        return topology.graph.downstream(self.successors) & topology.links.keys()

    @cached_property
    def _contents(self) -> list[str]:
        served = self._order.facts.topology.served
        return [node.name for name in self._providers for node in served.get(name, ())]

    @cached_property
    def filling(self) -> set[str]:
        """The blocks that make the new hosts ready to take over: their contents, and what those need."""
        facts, graph = self._order.facts, self._order.facts.graph
        nodes = (a.block for a, c in self._order.ready if self.is_new_nodes(a, c))
        pools = (address.unparked.block for address in self.pools)
        given = (facts.topology.settings_of(self._stored.parked.get(host, host)) for host in self.hosts)
        named = (parse_address(text).block for settings in given for text in settings.rerun)
        sources = [*self._contents, *nodes, *pools, *named, *facts.tenants_read]
        return graph.upstream(sources) if self.hosts else set()

    @cached_property
    def followers(self) -> set[str]:
        """The blocks that depend on the new hosts but are not needed to fill them, such as a DNS record.

        They change in the switch phase.
        """
        facts, users = self._order.facts, self._stored.dependents(host.block for host in self.hosts)
        removed = {
            user.address.block
            for user in users
            if user.address.block not in facts.graph.nodes and user.address not in self._surely_kept
            if self._stored.provider(user).name not in facts.topology.links
        }
        return (facts.graph.downstream(self.successors) - self.filling - self.successors) | removed

    @cached_property
    def routers(self) -> set[str]:
        """The followers that may send users to a new host, and all behind them. No stage takes them early."""
        return self._order.facts.graph.downstream(filter(self._may_route, self.followers))

    def follows(self, address: Address, action: str) -> bool:
        """Whether a change belongs to the switch phase. A create does if it may send users to a new host."""
        blocks = self.routers if action == "create" else self.followers
        return address.block in blocks and action not in ("no-op", "move", "import")

    def routing_early(self, changes: Iterable[Entry]) -> list[Address]:
        """The changes that may send users to a new host, but that its contents depend on."""
        behind = self._order.facts.graph.downstream(self.successors) & self.filling
        return [a for a, c in changes if a.block in behind and is_routing(a.type) and c.action != "create"]

    def kept_users(self, address: Address) -> list[Address]:
        """The kept objects that need this one to stay.

        A timer or a script stays only for a host, or for another timer or script.
        """
        users = [user for user in self._order.users(address) if user in self.kept] if self.kept else []
        if self.hosts and is_fleeting(address.type):
            return [user for user in users if user in self.hosts or is_fleeting(user.type)]
        return users

    def action(self, address: Address, change: Change) -> str:
        """What a targeted stage does for a change. The successor of a kept object is simply created."""
        is_kept = change.action == "replace" and address in self.kept and self.may_park(address, change)
        return "create" if is_kept else change.action

    def should_park(self, address: Address, change: Change) -> bool:
        """Whether the old object is meant to outlast the stage that its block is in."""
        if change.deposed or not change.destroys:
            return False
        if address in self.kept or (change.action == "delete" and self.kept_users(address)):
            return True
        # The engine runs no destroy-time provisioner for a deposed object, but does for a deleted one.
        loses_a_script = change.action == "delete" and self._stored.topology.graph.has_destroy_provisioner(
            address
        )
        return self._order.creates_first(address, change) and not loses_a_script

    def obstacle(self, address: Address) -> str:
        """Why an object cannot be parked, with the way out, or ""."""
        stored = self._stored
        if not stored.can_park:
            return own_parking_module(stored.topology.graph)
        if address.parked in stored.objects:
            ways = ways_on(stored, self._order.facts.commands, address)
            return f"an earlier replacement has not finished, and its old object is there.\n\n{ways}"
        for block in self._order.facts.graph.imports:
            if block.target.matches(address):
                return (
                    f"the import block at {block.place} would then import it again, as its own successor.\n\n"
                    "Remove that block, whose work is done."
                )
        if node := stored.topology.graph.nodes.get(address.block):
            for trigger in node.invokes:
                if trigger.event.endswith("destroy"):
                    advice = f"Remove its {trigger.event} trigger, and use -invoke."
                    return f"{trigger.action} would not run.\n\n{advice}"
            if node.destroy_reads_key and not stored.objects[address].created_first:
                return (
                    "its destroy-time provisioner reads each.key or count.index, and would run under "
                    "another key.\n\nHave it read an attribute of `self` instead."
                )
        link = stored.topology.links.get(stored.provider(stored.objects[address]).name)
        turning = {*self.successors, *(loss.host.block for loss in self._losses)}
        if link and any(host.block in turning for host in link.hosts):
            return "its provider connects to the new host.\n\nMake this change in a run of its own."
        return ""

    def may_park(self, address: Address, change: Change) -> bool:
        return self.should_park(address, change) and not self.obstacle(address)

    def choose(self, candidates: Sequence[Entry], blocks: Set[str]) -> list[Entry]:
        """The candidates to park, because a stage of these blocks cannot destroy them when one pass would."""
        order, inheriting = self._order, self._order.inheriting(blocks)
        parks = {
            address
            for address, change in candidates
            if address in self.kept
            or (order.creates_first(address, change) and self.is_behind_a_host(address))
            or (change.creates_first and address.block not in inheriting)
        }

        def outlasts_the_stage(user: Address) -> bool:
            later = order.change(user) is not None and user.block not in blocks
            return later or order.is_unknown(user) or user in parks or user in self.kept

        resources = by_resource(candidates)
        while used := [r for r in resources if any(map(outlasts_the_stage, order.users(r)))]:
            parks |= {address for resource in used for address, _ in resources.pop(resource)}
        return [entry for entry in candidates if entry[0] in parks]

    def is_behind_a_host(self, address: Address) -> bool:
        instance = self._stored.objects.get(address)
        return bool(instance and any(host.block in instance.dependencies for host in self.hosts))

    def serves(self, address: Address) -> bool:
        """Whether the old hosts or their contents may rely on an object outside them."""
        instance = self._stored.objects.get(address)
        if (
            not instance
            or is_fleeting(address.type)
            or self._stored.provider(instance).name in self._providers
        ):
            return False
        return (
            address.block in self.filling or self.is_behind_a_host(address) or bool(self.kept_users(address))
        )

    def is_new_nodes(self, address: Address, change: Change) -> bool:
        """Whether a change may make nodes for a new host.

        This covers an autoscaling group, which the catalog does not list as a node pool.
        """
        return change.creates_first and self.is_behind_a_host(address) and not self._may_route(address.block)

    def _may_route(self, block: str) -> bool:
        if not (node := self._order.facts.graph.nodes.get(block)):
            return is_routing(parse_address(block).type)
        return node.kind is Kind.RESOURCE and (
            node.provisioned or is_routing(node.type) or is_blind(node.type)
        )


def able_to_stay(order: OnePass, doomed: Mapping[Address, Change], kept: Set[Address]) -> set[Address]:
    """Those of the doomed objects that can outlive the stage that replaces or deletes them.

    Another host, and what is attached to it, meets its own guard. A parked object would lose its destroy-time
    provisioner.
    """
    graph, topology, stored = order.facts.graph, order.facts.topology, order.facts.stored
    rest = {
        address: change
        for address, change in doomed.items()
        if not (topology.is_host(address) or is_attached(address.type))
        if not graph.has_destroy_provisioner(address)
    }
    able, lasting = set[Address](), _lasting_values(order) if rest else set()
    renewed = {address.unparked.block for address in kept}

    def turns_out_new(address: Address, name: str) -> bool:
        """Whether an unknown attribute will get a new value.

        A value from a new object does, unless that only passes it on, as a cluster does its VPC's ID.
        """
        old = attribute(stored.objects[address], name)
        is_passed_on = isinstance(old, str) and old in lasting
        return not is_passed_on and not renewed.isdisjoint(graph.origins(address.block, [name]).blocks)

    while more := {
        address
        for address, change in rest.items()
        if address not in able
        if change.action == "delete"
        or change.creates_first
        or can_exist_beside(change, partial(turns_out_new, address))
    }:
        able |= more
        renewed.update(address.block for address in more)
    return able


def _lasting_values(order: OnePass) -> set[str]:
    """What the objects that stay as they are have in the state, except the IDs of those that are replaced."""
    facts, values, replaced = order.facts, set[str](), set[str]()
    for address, instance in facts.stored.everything.items():
        change = facts.probe.changes.get(address)
        if address in facts.stored.parked or (change and change.destroys):
            replaced.update(str(attribute(instance, key)) for key in ("id", "name"))
        elif facts.probe.action(address) == ("no-op" if address.managed else ""):
            values.update(v for v in (decode(instance.attributes) or {}).values() if isinstance(v, str))
    return values - replaced


def linked_to(order: OnePass, start: Set[Address], candidates: Set[Address]) -> set[Address]:
    """The candidates that use one of `start` or are used by one, directly or through other candidates."""
    links: dict[Address, list[Address]] = {
        address._replace(key=None): [] for address in (*start, *candidates)
    }
    for resource, neighbours in links.items():
        for user in {user._replace(key=None) for user in order.users(resource)} & links.keys():
            neighbours.append(user)
            links[user].append(resource)
    reached = closure((address._replace(key=None) for address in start), links)
    return {address for address in candidates if address._replace(key=None) in reached}
