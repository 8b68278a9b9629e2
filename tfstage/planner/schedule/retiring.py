"""The deletion of parked objects: the hosts among them, and their destroy-time provisioners."""

import json
from collections.abc import Iterable
from dataclasses import replace

from tfstage.graph.address import SPARE_KEY, Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.contents import HostMap
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.steps import PlanStep


def retiring_losses(facts: Facts, parked: Iterable[Address]) -> list[Loss]:
    """A loss for each parked host that still exists. Its contents have the names of its successor's."""
    losses = []
    for old in (old for old in parked if old not in facts.probe.vanished):
        own, *tenants = HostMap(facts).within(facts.stored.parked[old])
        losses.append(Loss(facts.root, old, "deleted", None, own, tenants, declared=True))
    return losses


def with_destroy_provisioners(stored: Inventory, step: PlanStep) -> PlanStep:
    """Have a step delete each parked object from its own block, if that has a destroy-time provisioner.

    The engine runs none for an object with create_before_destroy, in one pass either.
    """
    deleted, graph = {item.address for item in step.items if item.action == "delete"}, stored.topology.graph
    moves = {
        old: new._replace(key=SPARE_KEY + ("" if new.key is None else f" {json.dumps(new.key)}"))
        for old, new in stored.parked.items()
        if str(old) in deleted
        and graph.has_destroy_provisioner(new)
        and not stored.objects[old].created_first
    }
    if not moves:
        return step
    targets = (*step.request.targets, *map(str, moves.values())) if step.request.targets else ()
    return replace(
        step,
        request=step.request._replace(targets=targets),
        edit=replace(step.edit, moves=moves),
        limit=None if step.limit is None else step.limit.union(moves.values()),
    )


def parked_again(stored: Inventory) -> dict[Address, Address]:
    """The moves that take back `with_destroy_provisioners`, after a stage that did not delete its objects."""
    return {
        address: address._replace(key=json.loads(address.key.removeprefix(SPARE_KEY) or "null")).parked
        for address in stored.objects
        if isinstance(address.key, str) and address.key.partition(" ")[0] == SPARE_KEY
    }
