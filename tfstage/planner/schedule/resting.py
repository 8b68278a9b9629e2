"""Where an upgrade rests. The journal keeps that, so no run goes further unless it is told to."""

from collections.abc import Iterable, Mapping, Sequence

from tfstage.catalog.hosts import is_routing
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import NeedsPerson, Refused
from tfstage.graph.address import Address
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.phase import Phase, Rest, phase_named
from tfstage.planner.hosts.contents import ContentsInRoot
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import noun_of_hosts
from tfstage.planner.hosts.standing import called
from tfstage.planner.schedule.order import Entry, OnePass
from tfstage.planner.schedule.parking import Parking
from tfstage.settings.model import Until
from tfstage.words import listed

_SHARED = "shared"  # in place of the setting, for a host that only rests with others


def rests_of(stored: Inventory, asked: Until | None, hosts: Iterable[Address]) -> dict[Address, Rest]:
    """The rest of each old host that has one, once --until and stages.yaml have had their say.

    A host with no --until, setting or rest of its own takes the earliest rest of the others.
    If those are rolled back, it keeps its last one.
    """
    own, others = {}, {}
    for host in hosts:
        kept = stored.journal.rests.get(host)
        given = stored.topology.settings_of(stored.parked.get(host, host)).until
        setting = given if given and host not in stored.journal.abandoned else ""
        told = asked or ("" if kept and kept.setting == setting else setting)
        reached = kept.reached if kept and host in stored.parked else Phase.BUILD
        if told:
            own[host] = Rest(max(phase_named(told), reached), setting, reached)
        elif kept and kept.setting != _SHARED:
            own[host] = Rest(kept.until, setting, reached)
        else:
            others[host] = Rest(kept.until if kept else Phase.RETIRE, _SHARED, reached)
    until = earliest(own or others)
    shared = {host: rest._replace(until=max(until, rest.reached)) for host, rest in others.items()}
    return own | {
        h: rest for h, rest in shared.items() if rest.until < Phase.RETIRE or h in stored.journal.rests
    }


def earliest(rests: Mapping[Address, Rest]) -> Phase:
    """The phase after which a root rests. Its upgrades go in step, since they may share what follows them."""
    return min((rest.until for rest in rests.values()), default=Phase.RETIRE)


def host_until(stored: Inventory, asked: Until | None, host: Address) -> Phase:
    """How far one host's upgrade may go."""
    return earliest(rests_of(stored, asked, [host]))


def edit_for_rests(stored: Inventory, rests: Mapping[Address, Rest]) -> StateEdit:
    """The edit that writes these rests into the journal. It is empty if they are there already."""
    kept = stored.journal.rests
    rests = {**kept, **rests}
    if rests == kept:
        return StateEdit()
    marks = stored.keyed_as_stored({host: {rest.mark} for host, rest in rests.items()})
    return StateEdit(marks=marks, unmarks={rest.mark for rest in kept.values()})


def arrival(stored: Inventory) -> StateEdit:
    """The edit that says that a root's upgrades have come to their rest."""
    rests = {host: rest for host, rest in stored.journal.rests.items() if host in stored.parked}
    phase = earliest(rests)
    arrived = {host: rest._replace(reached=max(phase, rest.reached)) for host, rest in rests.items()}
    return edit_for_rests(stored, arrived) if phase < Phase.RETIRE else StateEdit()


def refuse_resting_in_vain(order: OnePass, parking: Parking, losses: Sequence[Loss]) -> None:
    """Raise if a rest after fill would not leave the users on the old host."""
    facts, stored = order.facts, order.facts.stored
    for old in parking.hosts & facts.probe.vanished & stored.parked.keys():
        command = facts.commands.for_all_roots("apply", "--until=retire")
        raise NeedsPerson(
            f"The upgrade cannot rest: {called(stored.objects[old], noun_of_hosts(stored, [old]))} is gone",
            f"To move on to its successor, run:\n\n  {command}",
        )
    parked = [loss for loss in losses if loss.parked]
    early = list(map(str, parking.routing_early(order.ready)))
    early += (
        part.label(address) for loss in parked for part in loss.tenants for address in _routing_to(part)
    )
    if early:
        raise moving_early(early)


def moving_early(addresses: Iterable[str]) -> Refused:
    return Refused(
        "These may send users to the new host, although its upgrade is to rest after fill",
        f"{listed(addresses)}\n\nThey would change with its contents, which depend on them or share their "
        "root. Remove that dependency, or give them a root of their own. Or use --until=switch.",
    )


def refuse_disturbing_a_rest(
    parking: Parking, rest: Phase, now: Sequence[Entry], losses: Sequence[Loss]
) -> None:
    """Raise if other changes would take along, in this stage, what waits for a later phase.

    The engine plans by block, so a sibling of a resting host shares all that follows that.
    """
    siblings = [
        loss.host for loss in losses if loss.how == "deleted" and loss.host.block in parking.successors
    ]
    taken = [
        a
        for a, c in now
        if rest < Phase.SWITCH and parking.follows(a, parking.action(a, c)) and a not in parking.kept
    ]
    if found := siblings or taken:
        raise Refused(
            f"These cannot change while an upgrade rests after {rest.word}",
            f"{listed(map(str, found))}\n\nThey share a block with the host, or follow it, and this "
            "run's other changes need them first. Make those changes before the upgrade, or after it.",
        )


def _routing_to(tenant: ContentsInRoot) -> list[Address]:
    """A tenant's DNS records and the like that are outside the host, and follow something in it."""
    stored, inside = tenant.stored, {instance.address for instance in tenant.contents}
    behind = stored.topology.graph.downstream({stored.provider(i).name for i in tenant.contents})
    return [a for a in stored.objects.keys() - inside if is_routing(a.type) and a.block in behind]
