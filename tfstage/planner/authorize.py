"""The gate. Every rule that stands between a run and a write is in this file."""

from collections.abc import Iterator, Sequence

from tfstage.catalog.hosts import host_type, is_attached, is_fleeting
from tfstage.changes import DESTRUCTIVE, Item, address_of, is_deposed
from tfstage.engine.plan import deletion_policy
from tfstage.errors import NeedsPerson, Refused, TfstageError
from tfstage.graph.address import Address
from tfstage.planner.approval import Approval
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.facts.moves import settled_moves
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.parked import is_same_object, parked_hosts, ways_on
from tfstage.planner.hosts.warnings import allow_flags, headline
from tfstage.planner.review.holding import Reviewed, compare
from tfstage.planner.review.wording import Departures, described, ignore_lines
from tfstage.planner.stages.moving import rejected_moves
from tfstage.planner.stages.teardown import collateral
from tfstage.planner.writes import (
    Apply,
    DueHook,
    Edit,
    Expected,
    FlagsRefused,
    Freeing,
    Hosts,
    NotAllowed,
    NotApproved,
    Permit,
    Question,
    Write,
)
from tfstage.words import counted, listed

Objections = Iterator[TfstageError]
Doomed = list[tuple[Inventory, Address]]  # live objects, each with the state that it is in

_CONDITION_PULLS_IN = (
    "Where the `condition` of an action_trigger names a resource, -target plans the two together, and leaves "
    "out the action. Put the condition in a local value, and refer to that."
)


def authorize(
    write: Write, approval: Approval, hosts: Hosts, consent: Consent
) -> Permit[Write] | Question | TfstageError:
    """A permit, a question for the person at the prompt, or the error that refuses the write."""
    if isinstance(write, Freeing):
        return _objection_to_freeing(write, approval, hosts, consent) or Permit(write)
    if isinstance(write, Edit) and write.undoes:
        return next(_undoing_more_than_was_done(write, write.undoes.write), None) or Permit(write)
    if isinstance(write, Edit) and write.change.only_puts_back and not consent.rollback:
        return next(_unfounded_restoring(write, hosts), None) or Permit(write)
    items: Sequence[Item] = _items_of_edit(write, hosts.stored) if isinstance(write, Edit) else write.items
    later: Sequence[Item] = write.later if isinstance(write, Expected) else ()
    planned = () if isinstance(write, Edit) else [*items, *later]
    doomed = _doomed([*items, *later, *(_parked_by(write) if isinstance(write, Edit) else ())], hosts)
    objections = (
        _beyond_its_step(write, hosts, consent) if isinstance(write, Apply) else iter(()),
        _unfounded_edit(write, approval, hosts, consent) if isinstance(write, Edit) else iter(()),
        _parked_without_successor(planned, hosts, consent),
        _unfinished_upgrade(write, hosts, consent),
        _standing_on_the_parked(planned, hosts, consent),
        _rebuild_without_refresh(hosts, consent),
        _unknown_flags(hosts, consent),
        _refused_hosts(doomed, hosts, consent),
        _protected_objects(doomed),
        _hosts_lost_unasked(hosts, consent),
        _against_policy(write, consent) if not isinstance(write, Edit) else iter(()),
    )
    if refusal := next((found for rule in objections for found in rule), None):
        return refusal
    tears_down = not isinstance(write, Edit) and write.tears_down
    changes = () if isinstance(write, Edit) else write.changes
    departures, excused = compare(approval.reviewed or Reviewed(), changes, hosts.stored.topology)
    excess = [item for item in approval.excess(items, tearing_down=tears_down) if item.address not in excused]
    if approval.manner == "prompt" and (excess or departures):
        return Question(excess, described(departures))
    if departures or excess:
        return _not_approved(excess, departures, write.root, approval)
    return Permit(write, items, _due_hooks(write, hosts, approval) if isinstance(write, Apply) else ())


def _objection_to_freeing(
    write: Freeing, approval: Approval, hosts: Hosts, consent: Consent
) -> Question | TfstageError | None:
    lost = (loss for loss in hosts.losses if (loss.root, loss.host) == (write.root, write.host))
    objects = [live.identity for live in write.objects]
    if consent.keep_load_balancers or not any(loss.live and not loss.parked for loss in lost):
        return Refused(f"This run does not empty {write.host}", "Nothing in it was deleted.")
    if others := [str(one) for one in objects if one.kind not in ("Service", "Ingress")]:
        return Refused("tfstage deletes only load balancers and ingresses", listed(others))
    if not (excess := approval.excess_objects(objects)):
        return None
    if approval.manner == "prompt":
        return Question([], objects=excess)
    return NotApproved(
        f"{write.host} has load balancers that the preview did not list",
        f"{listed(map(str, excess))}\n\nNone of them was deleted. Review a new plan, or add "
        "--keep-load-balancers.",
    )


def _items_of_edit(edit: Edit, stored: Inventory) -> list[Item]:
    """An edit as the changes that a preview shows for it. A taint or a parking begins a replacement."""
    change = edit.change
    return [
        *(Item(str(address), "import", imported=True) for address in edit.adopted),
        *(Item(str(stored.moves.get(a, a)), "rerun") for a in change.taints if a not in edit.adopted),
        *(Item(str(stored.moves.get(a, a)), "forget") for a in change.forgets),
        *(Item(str(a.parked), "delete") for a in (*change.parks, *change.discards)),
    ]


def _parked_by(edit: Edit) -> list[Item]:
    """At their own addresses, where they still have a lifecycle."""
    return [Item(str(address), "replace") for address in edit.change.parks]


def _destroyed(items: Sequence[Item]) -> set[Address]:
    return {address_of(item) for item in items if item.action in DESTRUCTIVE and not is_deposed(item)}


def _doomed(items: Sequence[Item], hosts: Hosts) -> Doomed:
    """What these changes destroy, and all that goes with the hosts that their round loses."""
    stored = hosts.stored
    gone = {i.address for loss in hosts.losses if not loss.live for i in loss.own.certain}
    # What is yet to be parked has its lifecycle only as long as it stands at its own address.
    destroyed = {a if a in stored.objects or not stored.can_park else a.unparked for a in _destroyed(items)}
    named = [(stored, address) for address in sorted(destroyed - gone, key=str)]
    taken = [
        (part.stored, address)
        for loss in hosts.losses
        if loss.live
        for part in loss.parts
        for address in sorted(loss.takes(part.root), key=str)
    ]
    found = {(state.root, address): state for state, address in (*named, *taken) if address in state.objects}
    return [(state, address) for (_, address), state in found.items()]


def _beyond_its_step(plan: Apply, hosts: Hosts, consent: Consent) -> Objections:
    """A targeted plan can reach further than its targets, and the world can change after the probe."""
    step, touched = plan.step, {address_of(item) for item in plan.items}
    affected = touched | set(plan.vanished)
    if step.limit is not None and step.tears_down and touched - step.limit:
        yield collateral(touched - step.limit)
    if step.limit is not None and not step.tears_down and affected - step.limit:
        yield NeedsPerson(
            f"The {step.name} stage would change more than it is meant to",
            f"{listed(map(str, affected - step.limit))}\n\n"
            "Run with the configuration and variables that were last applied.",
        )
    if early := [address for address in affected if address.block in step.deferred]:
        nodes = hosts.stored.topology.graph.nodes
        conditioned = any(a.block in nodes and nodes[a.block].pulled_in_by for a in early)
        unknown = (
            "The engine sees a dependency that tfstage does not. Apply what those resources wait for with "
            "-target, then run again."
        )
        yield NeedsPerson(
            "A stage's plan holds resources that must wait for a later stage",
            f"{listed(map(str, early))}\n\n{_CONDITION_PULLS_IN if conditioned else unknown}",
        )
    if plan.dropped:
        lines = listed(f"{one.address} ({one.occasion})" for one in plan.dropped)
        yield NeedsPerson(
            "A stage's plan has changes without their actions", f"{lines}\n\n{_CONDITION_PULLS_IN}"
        )
    foreseen = {address for loss in hosts.losses for address in loss.takes(plan.root)}
    surprises = [str(a) for a in _destroyed(plan.items) - foreseen if hosts.stored.topology.is_host(a)]
    if surprises and consent.request.mode != "destroy":
        yield Refused(
            "A stage's plan destroys a host that the first plan kept",
            f"{listed(surprises)}\n\nSomething changed in between. Run the command again to review it.",
        )


def _unfounded_edit(edit: Edit, approval: Approval, hosts: Hosts, consent: Consent) -> Objections:
    change, stored = edit.change, hosts.stored
    topology, left_alone = stored.topology, "The state was not changed."
    prepares = change.moves or change.parks or set(change.taints) - edit.adopted
    untaints = set(change.untaints).difference(change.restores if consent.rollback else ())
    if untaints or (prepares and not (edit.prepares or consent.rollback)):
        yield Refused("No approved stage needs this edit of the state", left_alone)
    if (change.restores or change.discards) and not consent.rollback:
        yield Refused("Only `rollback` swaps parked objects with their successors", left_alone)
    foreseen = {address for loss in hosts.losses for address in loss.takes(edit.root)}
    if not consent.rollback and (hidden := {a for a in change.parks if topology.is_host(a)} - foreseen):
        yield Refused(
            "A host is parked only as a loss that met the guard",
            f"{listed(map(str, hidden))}\n\n{left_alone}",
        )
    if change.moves:
        yield from rejected_moves(stored)
        if change.moves != settled_moves(topology.graph, stored.addresses):
            yield Refused("These are not the moves that the engine would make", left_alone)
    asked = edit.adopted if consent.adopt_tainted else frozenset()
    if tainted := [
        str(a) for a in change.taints if topology.is_host(stored.moves.get(a, a)) and a not in asked
    ]:
        yield Refused("Only a person may taint a host", f"{listed(tainted)}\n\n{left_alone}")
    own = edit.takes_over and all(map(approval.is_half_made, edit.adopted))
    if edit.adopted and not (consent.adopt or own):
        yield Refused("Nothing is adopted unasked", "Add --adopt.")
    if unproved := {stored.moves.get(a, a) for a in change.forgets} - _forgettable(hosts):
        yield NeedsPerson(
            "Nothing proves that these are gone",
            f"{listed(map(str, unproved))}\n\nThey stay in the state. Run the command again.",
        )


def _unfounded_restoring(edit: Edit, hosts: Hosts) -> Objections:
    """Putting back destroys nothing, so it needs no approval. But a successor that makes way will go."""
    stored = hosts.stored
    failed = [a for a in stored.parked.values() if a in stored.objects and stored.objects[a].tainted]
    if set(edit.change.discards) - set(stored.as_stored([*failed, *hosts.vanished])):
        yield Refused("Only `rollback` gives up a successor that is sound", "The state was not changed.")


def _parked_without_successor(items: Sequence[Item], hosts: Hosts, consent: Consent) -> Objections:
    """Parking must never cost the only one."""
    stored, old_hosts = hosts.stored, parked_hosts(hosts.stored)
    deleted = _destroyed(items) & stored.parked.keys() if consent.request.mode != "destroy" else set()
    for old in sorted(deleted, key=str):
        new = stored.objects.get(stored.parked[old])
        if not new and old.unparked not in hosts.set_aside:
            yield Refused(
                f"{old} has no successor",
                f"An apply without a saved plan puts it back:\n\n  {hosts.commands.for_all_roots('apply')}",
            )
        # A host is always compared, and another object unless the user chose create_before_destroy for it.
        is_checked = old in old_hosts or (
            attribute(stored.objects[old], "id") and not stored.objects[old].created_first
        )
        if new and is_checked and is_same_object(stored.objects[old], new):
            yield Refused(
                f"{old} is the very same as its successor, {new.address}",
                "Deleting one would delete both. Take the parked entry out of the state:\n\n"
                f"  {hosts.commands.state_rm([str(old)])}",
            )


def _unfinished_upgrade(write: Expected | Apply | Edit, hosts: Hosts, consent: Consent) -> Objections:
    """While a host is parked, either it or its successor may be the one that serves."""
    stored, request = hosts.stored, consent.request
    for old in parked_hosts(stored) if request.mode == "normal" and not consent.rollback else ():
        new = stored.parked[old]
        if not request.refresh:
            yield FlagsRefused(
                f"-refresh=false cannot be used while {old} is parked",
                "Only a refresh finds what its successor lacks. Run without -refresh=false.",
                ["-refresh"],
            )
        if request.narrowed and isinstance(write, Apply) and old in _destroyed(write.items):
            yield Refused(f"Only a whole run deletes {old}", "Run without -target or -exclude.")
        if any(
            loss.live and not loss.parked and (loss.root, loss.host) == (stored.root, new)
            for loss in hosts.losses
        ):
            yield Refused(
                f"{new} cannot be destroyed while {old} is parked",
                f"Its replacement has not finished.\n\n{ways_on(hosts.commands, new)}",
            )


def _standing_on_the_parked(items: Sequence[Item], hosts: Hosts, consent: Consent) -> Objections:
    """A host that was put back may still use parked objects, such as its role, whose successors were made.

    The earlier configuration would replace those successors, and the live host or its nodes with them.
    """
    stored = hosts.stored
    upgrades = parked_hosts(stored) or any(loss.parked for loss in hosts.losses)
    if consent.request.mode != "normal" or upgrades or not stored.parked:
        return
    destroyed = _destroyed(items)
    for old, new in stored.parked.items():
        if new not in destroyed or is_fleeting(new.type):
            continue
        users = (user.address for user in stored.dependents([old.block]) if user.address not in stored.parked)
        live = next((user for user in users if host_type(user.type) or is_attached(user.type)), None)
        if live:
            yield Refused(
                f"{new} cannot be destroyed while {old} is parked",
                f"Its replacement has not finished, and {live} still uses the old one.\n\n"
                f"{ways_on(hosts.commands, new)}",
            )


def _forgettable(hosts: Hosts) -> set[Address]:
    """What a `removed` block names, and what is certainly in a host that is proved gone."""
    stored = hosts.stored
    found = {
        a for a in stored.objects if any(pattern.matches(a) for pattern in stored.topology.graph.forgotten)
    }
    for loss in hosts.losses:
        if (loss.how == "gone" or loss.host in hosts.deleted) and (part := loss.part_in(stored.root)):
            found |= {instance.address for instance in part.certain}
    return found


def _undoing_more_than_was_done(undo: Edit, done: Edit) -> Objections:
    change, moved = undo.change, done.change.moves
    own_taints = {end for address in done.change.taints for end in (address, moved.get(address, address))}
    back = all(moved.get(old) == new for new, old in change.moves.items())
    if not back or set(change.untaints) - own_taints or change.taints or change.forgets or undo.adopted:
        yield Refused("This is more than this run's own edit", "The state was not changed.")


def _rebuild_without_refresh(hosts: Hosts, consent: Consent) -> Objections:
    for loss in hosts.losses:
        if loss.returns and loss.population and not consent.request.refresh:
            yield FlagsRefused(
                f"-refresh=false cannot be used when {loss.host} is rebuilt",
                f"Only a refresh finds what the new {loss.noun} lacks. Run without -refresh=false.",
                ["-refresh"],
            )


def _unknown_flags(hosts: Hosts, consent: Consent) -> Objections:
    """One may weaken the refresh, as -refresh=false does."""
    at_stake = [*(loss.host for loss in hosts.losses if loss.population), *parked_hosts(hosts.stored)]
    if consent.unknown_flags and at_stake:
        flags = " ".join(consent.unknown_flags)
        yield FlagsRefused(
            f"{flags} cannot be used in a run that loses {at_stake[0]}",
            "tfstage does not know that flag, so it cannot tell whether plans still find all that is "
            f"missing. Run without {flags}.",
            consent.unknown_flags,
        )


def _refused_hosts(doomed: Doomed, hosts: Hosts, consent: Consent) -> Objections:
    """`on_replace: refuse`, by whichever route the host would go."""
    way_out, destroying = "Undo the change, or that setting.", consent.request.mode == "destroy"
    advice = "To destroy it, first remove that setting from stages.yaml." if destroying else way_out
    for loss in hosts.losses:
        if loss.live and not destroying and consent.mode_for(loss) == "refuse":
            setting = _refusing_entry(loss.own.stored, loss.host) or "on_replace is refuse."
            yield Refused(f"{loss.host} must not be replaced", f"{headline(loss)}, and {setting} {advice}")
    for stored, address in doomed:
        if setting := _refusing_entry(stored, address):
            around = (
                o for o in hosts.losses if o.live and o.host != address and address in o.takes(stored.root)
            )
            why = next(
                (f"It would go with the {o.noun} {o.host}" for o in around), "This run would destroy it"
            )
            yield Refused(f"{address} must not be destroyed", f"{why}, and {setting} {advice}")


def _refusing_entry(stored: Inventory, address: Address) -> str:
    """The end of a sentence, or "" if no entry of stages.yaml refuses."""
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
    """Read from the files and the state, because a failed probe reports neither."""
    prevented = []
    for stored, address in doomed:
        known, instance = host_type(address.type), stored.objects[address]
        settings = [
            f"{p} = false" for p in (known.protection if known else ()) if attribute(instance, p) is True
        ]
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


def _hosts_lost_unasked(hosts: Hosts, consent: Consent) -> Objections:
    unasked = [
        loss for loss in hosts.losses if consent.is_missing_for(loss) and loss.host not in hosts.accepted
    ]
    if unasked and consent.unattended:
        lines = (f"{headline(o)}: {o.host}, with {counted(o.population, 'resource')}.\n" for o in unasked)
        yield NotAllowed(
            f"An unattended run does not destroy a live {unasked[0].noun} unasked",
            f"{''.join(lines)}\nUndo the change or, if you mean it, add {allow_flags(unasked)}",
            [f"--allow-replace={loss.host}" for loss in unasked],
        )


def _against_policy(write: Expected | Apply, consent: Consent) -> Objections:
    if write.policy and write.policy.objection:
        yield Refused(f"The policy does not pass {write.policy.subject}", write.policy.objection)
    if consent.policy and isinstance(write, Apply) and write.items and not write.policy:
        yield Refused("The policy has not judged this plan", "It was not applied.")


def _not_approved(
    excess: Sequence[Item], departures: Departures, root: str, approval: Approval
) -> NotApproved:
    what = "the saved plan" if approval.manner == "saved" else "the plan that was approved"
    lines = listed(f"{item.address}: {item.action}" for item in excess if item.address not in departures)
    if not departures:
        return NotApproved(
            f"This stage does more than {what} shows", f"{lines}\n\nIt was not applied. Review a new plan."
        )
    return NotApproved(
        f"A stage would set values that {what} does not show",
        f"{described(departures)}\n{lines}".rstrip()
        + "\n\nIt was not applied. Review a new plan. If a value differs in every plan, exempt it in "
        f"stages.yaml:\n\n{ignore_lines(departures, root)}",
    )


def _due_hooks(plan: Apply, hosts: Hosts, approval: Approval) -> list[DueHook]:
    """The before_destroy of each host that a plan destroys or begins to empty, innermost first."""
    destroyed = _destroyed(plan.items)
    begun = [o for o in hosts.losses if not o.parked and (plan.tears_down or destroyed & o.takes(plan.root))]
    outer = {(loss.root, loss.host) for loss in begun}
    doomed = _doomed(plan.items, hosts._replace(losses=begun)) if destroyed else []
    return [
        DueHook(stored.root, entry, given.before_destroy, stored.objects[address])
        for stored, address in sorted(doomed, key=lambda found: (found[0].root, found[1]) in outer)
        for entry, given in stored.entries_for(address).items()
        if given.before_destroy and not approval.is_half_made(address)
    ]
