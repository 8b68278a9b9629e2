"""What an old host needs in order to serve, besides its node pools."""

from collections.abc import Mapping, Set

from tfstage.catalog.hosts import is_attached
from tfstage.engine.plan import Change
from tfstage.graph.address import Address
from tfstage.graph.model import closure
from tfstage.planner.hosts.names import can_exist_beside
from tfstage.planner.stages.order import OnePass


def able_to_stay(order: OnePass, doomed: Mapping[Address, Change], kept: Set[Address]) -> set[Address]:
    """Those of the doomed objects that can outlive the stage that replaces or deletes them.

    Another host, and what is attached to it, meets its own guard. A parked object would lose its destroy-time
    provisioner.
    """
    graph, topology = order.inputs.graph, order.inputs.topology
    rest = {
        address: change
        for address, change in doomed.items()
        if not (topology.is_host(address) or is_attached(address.type))
        if not graph.has_destroy_provisioner(address)
    }
    able: set[Address] = set()
    while True:
        renewed = {address.unparked.block for address in (*kept, *able)}
        more = {
            address
            for address, change in rest.items()
            if address not in able
            if change.action == "delete" or can_exist_beside(graph, address, change, renewed)
        }
        if not more:
            return able
        able |= more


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
