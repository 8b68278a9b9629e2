"""Steps that destroy or forget what is in or on a host, before the host itself goes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from tfstage.catalog.hosts import host_type, is_controller
from tfstage.changes import DESTRUCTIVE, Item, address_of, is_deposed
from tfstage.engine.request import Request
from tfstage.engine.state import Instance
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import Refused
from tfstage.graph.address import Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import attached_to, belongs
from tfstage.planner.schedule.order import Entry, OnePass
from tfstage.planner.schedule.steps import EditStep, PlanStep, Step
from tfstage.planner.schedule.targets import batches, collapse, needs_moves_first
from tfstage.words import listed

_WORKLOADS = ("helm_release", "deployment", "daemonset", "daemon_set", "_addon")


def drain_steps(stored: Inventory, doomed: Sequence[Instance], may_go: Collection[Address]) -> list[Step]:
    """The steps that destroy `doomed`, controllers last. `may_go` is what else the run destroys anyway."""
    if not doomed:
        return []
    limit = frozenset(may_go) | {instance.address for instance in doomed}
    # A destroy plan would not honour `removed { destroy = false }`.
    reached = {i.address: i for i in (*doomed, *stored.dependents({i.address.block for i in doomed}))}
    done = set(filter(stored.topology.graph.is_forgotten, reached))
    steps = forget_step(stored.root, [reached[a] for a in sorted(done, key=str)], "a removed block keeps it")
    for wave in _waves(stored, [instance for instance in doomed if instance.address not in done]):
        taken = {i.address for i in (*wave, *stored.dependents({i.address.block for i in wave}))} - done
        if taken - limit:
            raise collateral(taken - limit)
        done |= taken
        wanted = [instance.address for instance in wave]
        items = [stored.ending(address) for address in sorted(taken, key=str)]
        for targets in batches(collapse(wanted, stored.objects.keys() - set(wanted))):
            steps.append(
                PlanStep(
                    stored.root,
                    "tear-down",
                    Request("destroy", targets, refresh=False),
                    items,
                    moves_first=needs_moves_first(stored, targets),
                    limit=limit,
                    tokens=token_sources(stored, wave),
                )
            )
            items = []
    return steps


def collateral(kept: Collection[Address]) -> Refused:
    return Refused(
        "Tearing down would destroy resources that this run keeps",
        f"The engine destroys dependents first, block by block:\n\n{listed(map(str, kept))}\n\n"
        "Use --on-replace=recreate, or add -replace for those that may be destroyed and created again.",
    )


def forget_step(root: str, contents: Sequence[Instance], why: str) -> list[Step]:
    return forgetting(root, {instance.address: why for instance in contents})


def forgetting(root: str, reasons: Mapping[Address, str]) -> list[Step]:
    """The step that takes these objects out of the state, if there are any."""
    items = [Item(str(address), "forget", why) for address, why in reasons.items()]
    return [EditStep(root, "forget", "forget", StateEdit(forgets=list(reasons)), items)] if items else []


def must_go_first(order: OnePass, destroyed: Sequence[Entry], losses: Sequence[Loss]) -> list[Instance]:
    """Deferred objects, such as a node pool that waits for a chart, on something that this stage destroys."""
    facts, stored = order.facts, order.facts.stored
    inside = {instance.address for loss in losses for instance in (*loss.own.contents, *loss.own.blind)}
    going = defaultdict(list)
    for address, change in destroyed:
        if address in stored.objects and not change.deposed:
            going[address.block].append(stored.objects[address])
    found = {}
    for block, bases in going.items():
        known = host_type(bases[0].address.type)
        for other in stored.dependents([block]):
            waits = (
                other.address.block in order.deferred
                and other.address not in order.enclosed
                and other.address not in inside
                and facts.selects(other.address)
            )
            attached = bool(known and other.address.type in known.attached)
            if (
                waits
                and (attached or _goes_too(facts, other, bases[0]))
                and any(belongs(stored, other, base) for base in bases)
            ):
                found[other.address] = other
    return list(found.values())


def _goes_too(facts: Facts, other: Instance, base: Instance) -> bool:
    intent = facts.expected(other.address)
    same_provider = facts.stored.provider(other).type == facts.stored.provider(base).type
    return bool(intent and intent.change.actions[0] == "delete" and same_provider and not other.tainted)


def progress_of_emptying(loss: Loss, root: str, items: Sequence[Item]) -> Literal["none", "contents", "end"]:
    """What these changes take from a host: nothing, ordinary contents, or what its controllers need.

    The last is a controller, a node pool or an add-on, or the host itself.
    """
    if loss.is_retiring:  # Its contents are in no state, and its node pools go in the same stage.
        return "end" if root == loss.root and any(i.address == str(loss.host) for i in items) else "none"
    going = {
        address_of(item).unparked for item in items if item.action in DESTRUCTIVE and not is_deposed(item)
    }
    inside = part.contents if (part := loss.part_in(root)) else ()
    stands_on = {loss.host, *attached_to(loss.own.stored, [loss.host])} if root == loss.root else set()
    if going & stands_on or any(i.address in going and _is_controller(i) for i in inside):
        return "end"
    return "contents" if any(instance.address in going for instance in inside) else "none"


def _waves(stored: Inventory, doomed: Sequence[Instance]) -> list[list[Instance]]:
    """Split doomed objects into up to two waves, in the order of their destruction.

    Controllers, and what they or the nodes depend on, must outlast the objects that they serve.
    """
    attached = {
        kind for host in stored.topology.hosts if (known := host_type(host.type)) for kind in known.attached
    }
    anchors = [i for i in stored.objects.values() if i.address.type in attached or _is_controller(i)]
    last = {block for instance in anchors for block in (instance.address.block, *instance.dependencies)}
    waves = [i for i in doomed if i.address.block not in last], [i for i in doomed if i.address.block in last]
    return [wave for wave in waves if wave]


def _is_controller(instance: Instance) -> bool:
    if not any(word in instance.address.type for word in _WORKLOADS):
        return False
    names = (attribute(instance, path) for path in ("chart", "name", "addon_name", "metadata.0.name"))
    return any(isinstance(name, str) and is_controller(name) for name in (instance.address.block, *names))


def token_sources(stored: Inventory, contents: Iterable[Instance]) -> list[str]:
    """The data sources that these objects' providers read, and the hosts with stale stored credentials."""
    providers = {stored.provider(instance).name for instance in contents}
    reads = (read for provider in sorted(providers) for read in stored.topology.connection(provider))
    found = dict.fromkeys(instance.address for read in reads for instance in stored.matching(read.address))
    return [str(address) for address in found if not address.managed or address in stored.drift]


def emptying_hosts(steps: Iterable[Step], losses: Sequence[Loss]) -> list[Step]:
    """These steps, each with the hosts that it empties."""
    return [replace(step, lost=losses) if isinstance(step, PlanStep) else step for step in steps]
