"""What an old host needs in order to serve, besides its node pools."""

from collections.abc import Mapping, Set
from functools import partial

from tfstage.catalog.hosts import is_attached
from tfstage.engine.plan import Change, decode
from tfstage.graph.address import Address
from tfstage.graph.model import closure
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.hosts.unique_names import can_exist_beside
from tfstage.planner.schedule.order import OnePass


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
