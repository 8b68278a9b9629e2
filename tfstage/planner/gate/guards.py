"""The gate's rules about what may be destroyed. They hold for a plan, an edit and a whole schedule alike."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfstage.catalog.hosts import host_type, is_attached, is_fleeting
from tfstage.changes import DESTRUCTIVE, Item, address_of, is_deposed
from tfstage.commands import Commands
from tfstage.engine.journal import PARKED
from tfstage.engine.plan import deletion_policy
from tfstage.errors import Refused, TfstageError
from tfstage.graph.address import RETIRED, Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.facts.journal import naming_the_parking_module
from tfstage.planner.facts.lookups import lookup_that_finds
from tfstage.planner.facts.phase import Phase
from tfstage.planner.gate.writes import FlagsRefused, NotAllowed
from tfstage.planner.history import History
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.inside import Scan
from tfstage.planner.hosts.inside_wording import KEEP, about_the_leak
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import is_same_object, parked_hosts, ways_on
from tfstage.planner.hosts.warnings import allow_flags, headline
from tfstage.planner.schedule.going_back import warnings_on_the_way_back
from tfstage.planner.schedule.resting import host_until
from tfstage.words import counted, listed

Objections = Iterator[TfstageError]
Doomed = list[tuple[Inventory, Address]]  # live objects, each with the state that it is in


class Stakes(NamedTuple):
    """What a write is judged against."""

    stored: Inventory  # the state that it changes
    consent: Consent
    losses: Sequence[Loss]  # the hosts that its round loses
    history: History  # of the root that the round is for
    commands: Commands  # for the way out of a refusal
    facts: Facts | None = None  # of its round, if that is for this state


def guards(stakes: Stakes, planned: Sequence[Item], edited: Sequence[Item] = ()) -> Objections:
    """Object to these changes. `edited` are those that an edit only commits a later plan to."""
    doomed = doomed_by([*planned, *edited], stakes)
    yield from _parked_in_the_users_module(stakes)
    yield from _parked_by_a_dead_release(planned, stakes)
    yield from _parked_without_successor(planned, stakes)
    yield from _unfinished_upgrade(stakes)
    yield from _standing_on_the_parked(planned, stakes)
    yield from _replaced_without_a_rest(planned, stakes)
    yield from _changed_on_the_way_back(stakes)
    yield from _found_but_undeclared(planned, stakes)
    yield from _rebuild_without_refresh(stakes)
    yield from _unknown_flags(stakes)
    yield from _refused_hosts(doomed, stakes)
    yield from _protected_objects(doomed)
    yield from _hosts_lost_unasked(stakes)
    yield from leaks_unasked(stakes.history.scans.values(), stakes.consent)


def destroyed_by(items: Sequence[Item]) -> set[Address]:
    return {address_of(item) for item in items if item.action in DESTRUCTIVE and not is_deposed(item)}


def doomed_by(items: Sequence[Item], stakes: Stakes) -> Doomed:
    """What these changes destroy, and all that goes with the hosts that their round loses."""
    stored = stakes.stored
    gone = {i.address for loss in stakes.losses if not loss.live for i in loss.own.certain}
    # What is yet to be parked has its lifecycle only as long as it stands at its own address.
    destroyed = {a if a in stored.objects or not stored.can_park else a.unparked for a in destroyed_by(items)}
    named = [(stored, address) for address in sorted(destroyed - gone, key=str)]
    taken = [
        (part.stored, address)
        for loss in stakes.losses
        if loss.live
        for part in loss.parts
        for address in sorted(loss.takes(part.root), key=str)
    ]
    found = {(state.root, address): state for state, address in (*named, *taken) if address in state.objects}
    return [(state, address) for (_, address), state in found.items()]


def _parked_in_the_users_module(stakes: Stakes) -> Objections:
    """Refuse a block that names module.retired while objects are parked there. It would move or drop them."""
    stored = stakes.stored
    if stored.can_park:
        return
    instances = (one for one in stored.state.instances() if PARKED in one.marks)
    if parked := [str(one.address) for one in instances if one.address != one.address.unparked]:
        kind = naming_the_parking_module(stored.topology.graph)
        yield Refused(
            f"A `{kind}` block names {RETIRED}, where objects are parked",
            f"{listed(parked)}\n\nRemove that block until their replacement has finished. To keep them and "
            f"no longer manage them, run:\n\n  {stakes.commands.state_rm(parked)}",
        )


def _parked_by_a_dead_release(items: Sequence[Item], stakes: Stakes) -> Objections:
    """Refuse to delete what may be the only host.

    cef065a wrote no journal, and may have died after parking.
    """
    stored = stakes.stored
    if stakes.consent.request.mode != "normal" or not stored.can_park:
        return
    for old in sorted(destroyed_by(items) & stored.objects.keys() - stored.parked.keys(), key=str):
        if (
            old != old.unparked
            and stored.topology.is_host(old.unparked)
            and old.unparked not in stored.objects
        ):
            back = stakes.commands.of_the_engine("state mv", str(old), str(old.unparked))
            yield Refused(
                f"{old} may be the only {old.unparked}",
                f"An older tfstage may have parked it and died. If so, put it back:\n\n  {back}\n\n"
                "If it is another object, and is to go, destroy it with -target first.",
            )


def _parked_without_successor(items: Sequence[Item], stakes: Stakes) -> Objections:
    """Refuse to delete a parked object that lacks a successor, or that is its own successor."""
    stored, old_hosts = stakes.stored, parked_hosts(stakes.stored)
    deleted = (
        destroyed_by(items) & stored.parked.keys() if stakes.consent.request.mode != "destroy" else set()
    )
    set_aside = stakes.history.set_aside
    for old in sorted(deleted, key=str):
        new = stored.objects.get(stored.parked[old])
        if not new and old.unparked not in set_aside:
            yield Refused(
                f"{old} has no successor",
                f"An apply without a saved plan puts it back:\n\n  {stakes.commands.for_all_roots('apply')}",
            )
        # A host is always compared, and another object unless the user chose create_before_destroy for it.
        is_checked = old in old_hosts or (
            attribute(stored.objects[old], "id") and not stored.objects[old].created_first
        )
        if new and is_checked and is_same_object(stored.objects[old], new):
            yield Refused(
                f"{old} is the very same as its successor, {new.address}",
                "Deleting one would delete both. Take the parked entry out of the state:\n\n"
                f"  {stakes.commands.state_rm([str(old)])}",
            )


def _unfinished_upgrade(stakes: Stakes) -> Objections:
    """Refuse what would endanger a parked host or its successor, since either may be the one that serves."""
    stored, request = stakes.stored, stakes.consent.request
    if request.mode != "normal" or stakes.consent.rollback:
        return
    for old in parked_hosts(stored):
        new = stored.parked[old]
        if not request.refresh:
            yield FlagsRefused(
                f"-refresh=false cannot be used while {old} is parked",
                "Only a refresh finds what its successor lacks. Run without -refresh=false.",
                ["-refresh"],
            )
        if any(
            loss.live and not loss.parked and (loss.root, loss.host) == (stored.root, new)
            for loss in stakes.losses
        ):
            yield Refused(
                f"{new} cannot be destroyed while {old} is parked",
                f"Its replacement has not finished.\n\n{ways_on(stored, stakes.commands, new)}",
            )


def _standing_on_the_parked(items: Sequence[Item], stakes: Stakes) -> Objections:
    """Refuse to destroy the successor of a parked object that a live host still uses.

    A host that was put back may still use parked objects, such as its role, whose successors were made.
    The earlier configuration would replace those successors, and the live host or its nodes with them.
    """
    stored = stakes.stored
    upgrades = parked_hosts(stored) or any(loss.parked for loss in stakes.losses)
    if stakes.consent.request.mode != "normal" or upgrades or not stored.parked:
        return
    destroyed = destroyed_by(items)
    for old, new in stored.parked.items():
        if new not in destroyed or is_fleeting(new.type):
            continue
        users = (user.address for user in stored.dependents([old.block]) if user.address not in stored.parked)
        live = next((user for user in users if host_type(user.type) or is_attached(user.type)), None)
        if live:
            yield Refused(
                f"{new} cannot be destroyed while {old} is parked",
                f"Its replacement has not finished, and {live} still uses the old one.\n\n"
                f"{ways_on(stored, stakes.commands, new)}",
            )


def _replaced_without_a_rest(items: Sequence[Item], stakes: Stakes) -> Objections:
    """Refuse to replace a host at once where its upgrade was asked to rest."""
    stored, consent = stakes.stored, stakes.consent
    if consent.request.mode != "normal" or not stakes.facts:
        return
    lost = {address for loss in stakes.losses for address in loss.takes(stored.root)}
    replaced = (address_of(item) for item in items if item.action == "replace" and not is_deposed(item))
    hosts = [loss.host for loss in stakes.losses if loss.live and loss.returns and not loss.parked]
    hosts += (address for address in replaced if host_type(address.type) and address not in lost)
    at_once = "To replace it at once, use --until=retire."
    if parked_hosts(stored) or any(loss.parked for loss in stakes.losses):  # That flag would end their rest.
        at_once = "To replace it at once, do that in a run of its own, with no --until and no `until` for it."
    for host in hosts:
        if (until := host_until(stored, consent.until, host)) < Phase.RETIRE:
            entry = "" if stored.topology.is_host(host) else ", and an entry under `hosts` in stages.yaml"
            yield Refused(
                f"The replacement of {host} cannot rest after {until.word}",
                f"The old one would be deleted in this run. To stay, it needs create_before_destroy, a "
                f"successor with another name, and no drain{entry}.\n\n"
                f"{at_once}",
            )


def _changed_on_the_way_back(stakes: Stakes) -> Objections:
    if stakes.facts and stakes.consent.unattended:
        for problem in warnings_on_the_way_back(stakes.facts, stakes.consent):
            yield Refused(problem.summary, problem.detail)


def _found_but_undeclared(items: Sequence[Item], stakes: Stakes) -> Objections:
    """Refuse to delete a host that has left the files, where only a look-up ties its contents to it."""
    stored = stakes.stored
    known = {*stored.parked, *(loss.host for loss in stakes.losses)}
    for host in sorted(destroyed_by(items) & stored.objects.keys() - known, key=str):
        is_orphan = host_type(host.type) and host.block not in stored.topology.graph.nodes
        if is_orphan and (lookup := lookup_that_finds(stored, host)):
            yield Refused(
                f"{host} is not in the configuration, but still has contents",
                f"Their provider finds it through {lookup}.\n\nIf it has a new address, add a `moved` block. "
                "If it is to go, bring its block back, and destroy it with -target.",
            )


def _rebuild_without_refresh(stakes: Stakes) -> Objections:
    for loss in stakes.losses:
        if loss.returns and loss.population and not stakes.consent.request.refresh:
            yield FlagsRefused(
                f"-refresh=false cannot be used when {loss.host} is rebuilt",
                f"Only a refresh finds what the new {loss.noun} lacks. Run without -refresh=false.",
                ["-refresh"],
            )


def _unknown_flags(stakes: Stakes) -> Objections:
    """Refuse an unknown flag where a host is lost. It may weaken the refresh, as -refresh=false does."""
    at_stake = [*(loss.host for loss in stakes.losses if loss.population), *parked_hosts(stakes.stored)]
    if stakes.consent.unknown_flags and at_stake:
        flags = " ".join(stakes.consent.unknown_flags)
        yield FlagsRefused(
            f"{flags} cannot be used in a run that loses {at_stake[0]}",
            "tfstage does not know that flag, so it cannot tell whether plans still find all that is "
            f"missing. Run without {flags}.",
            stakes.consent.unknown_flags,
        )


def _refused_hosts(doomed: Doomed, stakes: Stakes) -> Objections:
    """Refuse to lose a host that has `on_replace: refuse`, by whichever route it would go."""
    way_out, destroying = "Undo the change, or that setting.", stakes.consent.request.mode == "destroy"
    advice = "To destroy it, first remove that setting from stages.yaml." if destroying else way_out
    for loss in stakes.losses:
        if loss.live and not destroying and stakes.consent.mode_for(loss) == "refuse":
            setting = _refusing_entry(loss.own.stored, loss.host) or "on_replace is refuse."
            yield Refused(f"{loss.host} must not be replaced", f"{headline(loss)}, and {setting} {advice}")
    inner = [
        (loss, part.stored, a)
        for loss in stakes.losses
        if loss.live
        for part in loss.parts
        for a in part.hosts
    ]
    for outer, stored, address in (*inner, *((None, *found) for found in doomed)):
        if setting := _refusing_entry(stored, address):
            why = f"It would go with the {outer.noun} {outer.host}" if outer else "This run would destroy it"
            yield Refused(f"{address} must not be destroyed", f"{why}, and {setting} {advice}")


def _refusing_entry(stored: Inventory, address: Address) -> str:
    """Name the entry of stages.yaml that refuses, as the end of a sentence. "" if there is none."""
    if not any(given.on_replace == "refuse" for given in stored.topology.settings.values()):
        return ""  # That spares a search for each of many objects.
    for entry, given in stored.entries_for(address).items():
        if given.on_replace == "refuse" and entry == address:
            return "on_replace is refuse."
        if given.on_replace == "refuse":
            return (
                f"on_replace is refuse for {entry}, which may be its new name.\n"
                "If it is, a `moved` block keeps it. If it is not, make the two changes in separate runs."
            )
    return ""


def _protected_objects(doomed: Doomed) -> Objections:
    """Refuse to destroy what has prevent_destroy or deletion protection. A failed probe reports neither."""
    prevented = []
    for stored, address in doomed:
        known, instance = host_type(address.type), stored.objects[address]
        protection = known.protection if known else ()
        settings = [f"{name} = false" for name in protection if attribute(instance, name) is True]
        if deletion_policy(address.type, instance.attributes) == "PREVENT":
            settings.append('deletion_policy = "DELETE"')
        if settings:
            yield Refused(
                f"{address} has deletion protection",
                f"Undo the change, or set {' and '.join(settings)} and apply that alone first.",
            )
        if (prevents := stored.prevents_destroy(address)) is not False:
            unsure = "" if prevents else "; tfstage cannot work out its expression, so it counts as true"
            prevented.append(f"{address} ({stored.topology.graph.nodes[address.block].place}{unsure})")
    if prevented:
        yield Refused(
            "This run would destroy resources that have prevent_destroy",
            f"{listed(prevented)}\n\nUndo the change, or remove prevent_destroy from their lifecycle blocks.",
        )


def _hosts_lost_unasked(stakes: Stakes) -> Objections:
    accepted = stakes.history.rerun_hosts  # The consent to lose a host covers those in its `rerun`.
    unasked = [
        loss for loss in stakes.losses if stakes.consent.is_missing_for(loss) and loss.host not in accepted
    ]
    if unasked and stakes.consent.unattended:
        lines = (f"{headline(loss)}: {loss.host}, {_with_what(loss)}.\n" for loss in unasked)
        yield NotAllowed(
            f"An unattended run does not destroy a live {unasked[0].noun} unasked",
            f"{''.join(lines)}\nUndo the change or, if you mean it, add {allow_flags(unasked)}",
            [f"--allow-replace={loss.own.label(loss.host)}" for loss in unasked],
        )


def _with_what(loss: Loss) -> str:
    if loss.population:
        return f"with {counted(loss.population, 'resource')}"
    if not loss.declared:
        return "which another root lives in"
    return "whose contents the configuration has, although the state does not"


def leaks_unasked(scans: Iterable[Scan], consent: Consent) -> Objections:
    """Refuse an unattended run that would delete a working cluster without freeing its load balancers."""
    for scan in scans:
        if scan.leak and consent.unattended:
            unseen = f"{listed(scan.remains.unseen)}\n\n" if scan.leak == "unseen" else ""
            yield NotAllowed(
                f"An unattended run does not leave the load balancers of {scan.cluster.loss.title} behind",
                f"{unseen}{about_the_leak(scan)}\n\nTo leave them to the cloud, add {KEEP}",
                [KEEP],
            )
