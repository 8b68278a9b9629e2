"""Old objects beside their successors: which can exist there, and what stays with an old host."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from tfstage.catalog.hosts import host_type
from tfstage.commands import Commands
from tfstage.engine.plan import Change, decode
from tfstage.engine.state import Instance
from tfstage.graph.address import RETIRED, Address
from tfstage.graph.model import Graph
from tfstage.planner.configuration.roles import noun_of
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.facts.journal import naming_the_parking_module

# A new cluster may have the old one's ID, where that is its name.
_MARKS = ("id", "endpoint", "created_at")
# The attributes by which a node pool or the like names its host.
_POINTER = re.compile(r"(^|_)(cluster|kube|server|instance|service)(_name|_id|_identifier)?$")


def ways_on(stored: Inventory, commands: Commands, successor: Address) -> str:
    if any(stored.parked[old] == successor for old in stored.journal.abandoned):
        return (
            f"To finish the rollback, apply the earlier configuration and variables:\n"
            f"  {commands.after_a_rollback}\n"
            f"To go on with the upgrade after all, first run:\n  {commands.for_the_root('rollback')}"
        )
    return (
        "To finish that, apply the configuration that began it. If the new object is tainted but sound, "
        f"first run:\n  {commands.of_the_engine('untaint', str(successor))}\n"
        f"To go back to the old one, run:\n  {commands.for_the_root('rollback')}"
    )


def parked_hosts(stored: Inventory) -> list[Address]:
    """The parked objects that the catalog, the configuration or the journal knows for hosts."""
    marked = {*stored.journal.rests, *stored.journal.abandoned}
    return [
        old
        for old, new in stored.parked.items()
        if host_type(old.type) or old in marked or stored.topology.is_host(new)
    ]


def noun_of_hosts(stored: Inventory, hosts: Iterable[Address]) -> str:
    """What messages call these hosts, parked or not."""
    homes = [stored.parked.get(host, host) for host in hosts]
    links = stored.topology.links.items()
    types = [
        stored.topology.graph.nodes[n].type
        for n, link in links
        for h in link.hosts
        if any(map(h.matches, homes))
    ]
    return noun_of(min(homes, key=str), types) if homes else "object"


def is_same_object(one: Instance, other: Instance) -> bool:
    return all(attribute(one, mark) == attribute(other, mark) for mark in _MARKS)


def is_predecessor(stored: Inventory, address: Address, import_id: str) -> bool:
    """Whether an ID that a create found taken is that of the very object which it was to replace."""
    old = stored.objects.get(address.parked) or stored.objects.get(address)
    return old is not None and import_id in (attribute(old, "id"), attribute(old, "name"))


def attached_to(stored: Inventory, hosts: Iterable[Address]) -> set[Address]:
    """The node pools, add-ons and the like that cannot outlive these hosts."""
    return {
        other.address
        for host in hosts
        if (known := host_type(host.type))
        for other in stored.dependents([host.block])
        if other.address.type in known.attached and belongs(stored, other, stored.objects[host])
    }


def belongs(stored: Inventory, other: Instance, base: Instance) -> bool:
    """Whether `other` is on `base`, and not on a sibling or on another host that depends on `base`."""
    known, attributes = host_type(base.address.type), decode(other.attributes) or {}
    pointers = [value for key, value in attributes.items() if value and _POINTER.search(key)]
    if known and other.address.type in known.attached and pointers:
        names = [attribute(base, key) for key in ("id", "name", *known.unique[:1])]
        elsewhere = any(
            attributes.get(key) not in (None, "", attribute(base, key)) for key in known.unique[1:]
        )
        return not elsewhere and any(_is_one_name(one, name) for one in pointers for name in names if name)
    home = stored.parked.get(base.address, base.address)
    family = (*stored.in_block(home.block), *stored.in_block(home.parked.block))
    siblings = [i for i in family if stored.parked.get(i.address, i.address) != home]
    if not siblings:
        return True
    values = {value for value in attributes.values() if isinstance(value, str)}

    def is_named(host: Instance) -> bool:
        return not values.isdisjoint((attribute(host, "id"), attribute(host, "name")))

    return is_named(base) or (base.address.keys == other.address.keys and not any(map(is_named, siblings)))


def pairs_that_belong(
    stored: Inventory, users: Sequence[Instance], bases: Sequence[Instance]
) -> Iterator[tuple[Address, Address]]:
    """Each user with the parked instances of one block that it is on, in time that is linear in both.

    Hosts are few. Among other siblings, a user is on those that it names, or else on the one with its keys.
    """
    first = bases[0].address
    home = stored.parked[first].block
    if host_type(first.type) or len(bases) + len(stored.in_block(home)) <= 2:
        yield from ((u.address, base.address) for u in users for base in bases if belongs(stored, u, base))
        return
    by_name, by_keys = defaultdict(list), {base.address.keys: [base.address] for base in bases}
    for instance in (*bases, *stored.in_block(home)) if users else ():
        for name in {str(attribute(instance, key)) for key in ("id", "name")}:
            by_name[name].append(instance.address)
    for user in users:
        values = {value for value in (decode(user.attributes) or {}).values() if isinstance(value, str)}
        named = [address for value in values for address in by_name.get(value, ())]
        found = named or by_keys.get(user.address.keys, [])
        yield from ((user.address, base) for base in found if base in stored.parked)


def _is_one_name(one: object, other: object) -> bool:
    """Whether two values name the same object.

    A provider may store an ID with or without the path that leads to it.
    """
    short, long = sorted((f"/{one}".casefold(), f"/{other}".casefold()), key=len)
    return long.endswith(short)


def own_parking_module(graph: Graph) -> str:
    """The end of a refusal, for a configuration that uses the name under which objects are parked."""
    kind = naming_the_parking_module(graph)
    if kind == "module":
        return (
            f"the configuration has a {RETIRED} of its own.\n\nRename that with a `moved` block, apply the "
            "rename by itself, and then remove the block."
        )
    return f"a `{kind}` block names {RETIRED}.\n\nApply that block by itself, and then remove it."


def keeps_unique_name(host: Address, change: Change) -> bool:
    """Whether the plan shows that a host keeps a name, and its scope, which no two hosts can share."""
    known = host_type(host.type)
    if not (known and known.unique):
        return False
    has_a_name = bool((decode(change.change.before) or {}).get(known.unique[0]))
    return has_a_name and not any(change.alters([attribute]) for attribute in known.unique)


def can_exist_beside(change: Change, turns_out_new: Callable[[str], bool]) -> bool:
    """Whether the plan shows that a successor is another object, and does not need the old one's name.

    `turns_out_new` is asked of each attribute that forces the replacement and is unknown. If all of those
    come out as they were, deleting the old object would delete its successor too.
    """
    old = decode(change.change.before) or {}
    identifier = str(old.get("id") or "")
    changed = [
        old.get(attribute)
        for attribute in {path[0] for path in change.change.replace_paths or () if path}
        if not change.leaves_unknown([attribute]) or turns_out_new(attribute)
    ]
    # An ID such as ROLE:POLICY shows that the name is unique only within something that changes.
    if any(isinstance(value, str) and re.search(r"\w", value) and value in identifier for value in changed):
        return True
    names = [
        key for key, value in old.items() if value and key != "id" and (key == "name" or value == identifier)
    ]
    return bool(changed) and all(change.alters([name]) for name in names)
