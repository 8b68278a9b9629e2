"""Where the upgrades of one state stand, and what else it owes. The state alone tells that."""

import json

from tfstage.catalog.hosts import host_type
from tfstage.changes import Item
from tfstage.commands import Commands
from tfstage.engine.plan import decode, dig
from tfstage.engine.state import Instance
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.facts.phase import Phase, Rest
from tfstage.planner.hosts.parked import noun_of_hosts, parked_hosts
from tfstage.upgrades import Named, Resting, Upgrade
from tfstage.words import HIDDEN

_RESTING: dict[Phase, Resting] = {Phase.FILL: "fill", Phase.SWITCH: "switch"}


def upgrades_in(stored: Inventory, commands: Commands) -> list[Upgrade]:
    """A root's upgrades go in step, so each has the earliest of their rests."""
    found, hosts = [], sorted(parked_hosts(stored), key=str)
    rest = min(
        (stored.journal.rests.get(old, Rest(Phase.RETIRE)) for old in hosts), default=Rest(Phase.RETIRE)
    )
    if any(stored.parked[old] not in stored.objects for old in hosts):
        rest = rest._replace(reached=Phase.BUILD)  # The next apply begins again.
    for old in hosts:
        new = stored.parked[old]
        going_back = old in stored.journal.abandoned
        if rest.reached == rest.until:
            command = commands.for_all_roots("apply", f"--until={rest.until.next.word}")
        else:
            command = commands.after_a_rollback if going_back else commands.for_all_roots("apply")
        found.append(
            Upgrade(
                str(new),
                noun_of_hosts(stored, [old]),
                named(stored.objects[old]),
                named(stored.objects[new]) if new in stored.objects else None,
                _RESTING.get(rest.until),
                _RESTING.get(rest.reached),
                going_back,
                command,
            )
        )
    return found


def owed_by(stored: Inventory) -> list[Item]:
    """What the next apply does for an earlier run, apart from the upgrades of hosts."""
    journal = stored.journal
    tainted = (address for address, tokens in journal.taints.items() if not tokens <= journal.causes.keys())
    items = [Item(str(address), "replace") for address in {*journal.owed(), *tainted}]
    if not parked_hosts(stored):
        items += (
            Item(str(old), "delete" if new in stored.objects else "move")
            for old, new in stored.parked.items()
        )
    return sorted(items, key=lambda item: item.address)


def named(host: Instance) -> Named:
    """A host's ID and name, unless the state has them as sensitive. An ID often holds the name."""
    known = host_type(host.address.type)
    keys = [*(known.unique[:1] if known else ()), "name", "identifier", "id"]
    key = next((key for key in keys if attribute(host, key)), "id")
    identifier, name = (str(attribute(host, one) or "") for one in ("id", key))
    secret = {dig(path, [0, "value"]) for path in decode(host.sensitive) or () if len(path) == 1}
    if key in secret:
        return Named(HIDDEN if name in identifier else identifier, HIDDEN)
    return Named(HIDDEN if "id" in secret else identifier, name)


def called(host: Instance, noun: str) -> str:
    """A parked host in a message, as in: the old cluster "blue". After a rollback it is the new one."""
    age = "new" if any(mark.kind == "abandoned" for mark in host.marks) else "old"
    return f"the {age} {noun} {json.dumps(named(host).name, ensure_ascii=False)}"
