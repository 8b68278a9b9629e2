"""The replacements that a step makes due, and the edit that writes them into the journal before the step."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

import msgspec

from tfstage.engine.journal import PARKED, Mark
from tfstage.engine.plan import Change, Delta, Plan, decode, untyped
from tfstage.engine.request import Request
from tfstage.engine.state_edit import StateEdit
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Trigger
from tfstage.planner.facts.facts import Facts, Tenant
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.moves import settled_moves
from tfstage.planner.facts.observation import Observation
from tfstage.planner.hosts.contents import ContentsInRoot
from tfstage.planner.hosts.losses import Loss, find_losses
from tfstage.planner.schedule.order import Entry
from tfstage.planner.schedule.steps import Owed, PlanStep

_MOST_CAUSES = 10  # Each is one more mark on the object.


def triggered_by(facts: Facts, entries: Sequence[Entry], blocks: Set[str]) -> list[Owed]:
    """The objects in these blocks that one pass would replace because of these changes.

    `replace_triggered_by` fires only within one plan, and not for a create.
    """
    fired = [entry for entry in entries if entry[1].action in ("update", "replace")]
    found = []
    for name in sorted(blocks & facts.graph.nodes.keys()):
        for trigger in facts.graph.nodes[name].triggers:
            causes = [entry for entry in fired if entry[0].resource == trigger.address.resource]
            for address in (instance.address for instance in facts.stored.in_block(name)):
                if facts.selects(address) and facts.probe.action(address) not in ("delete", "forget"):
                    found += [Owed(address, c) for c, change in causes if _fires(trigger, address, c, change)]
    return list(dict.fromkeys(found))


def _fires(trigger: Trigger, owner: Address, source: Address, change: Change) -> bool:
    key = owner.key if trigger.same_key else trigger.address.key
    return (
        source.module == owner.module
        and key in (None, source.key)
        and (not trigger.path or change.alters(trigger.path))
    )


def asked_for_later(facts: Facts, entries: Sequence[Entry], blocks: Set[str]) -> list[Owed]:
    """The objects in these later blocks that the user's -replace names.

    They are due once these changes begin. A host is left out, since consent does not outlast the command.
    """
    stored, owed, found = facts.stored, set(facts.stored.journal.owed()), []
    causes = [address for address, _ in entries if address in stored.objects] or [a for a, _ in entries[:1]]
    for address in map(parse_address, facts.request.replaces):
        is_later = address.block in blocks and address in stored.objects and facts.selects(address)
        if is_later and not (facts.topology.is_host(address) or address in owed):
            found += [Owed(address, cause) for cause in causes[:_MOST_CAUSES]]
    return found


def reruns_for(loss: Loss, part: ContentsInRoot) -> list[Owed]:
    """The blind resources of one root that must run again for a host.

    A taint would be consent to lose a host, and it skips destroy-time provisioners. So those get -replace.
    """
    topology, found = part.stored.topology, []
    for instance in part.blind:
        address = instance.address
        if topology.is_host(address) or topology.graph.has_destroy_provisioner(address):
            found.append(Owed(address, loss.host))
        elif not instance.tainted:
            found.append(Owed(address, loss.host, by_taint=True))
    return found


def edit_before(step: PlanStep, stored: Inventory) -> StateEdit:
    """The one edit that a root's state needs before a step: moves, parking, taints and the journal."""
    owed = [one for one in step.owed.get(stored.root, ()) if one.address in stored.objects]
    owed = [one for one in owed if not (one.by_taint and stored.objects[one.address].tainted)]
    is_own, marks = stored.root == step.root, defaultdict[Address, set[Mark]](set)
    # The reruns for a host that is lost already are due whatever happens next.
    absent = {loss.host for loss in step.lost if not loss.live}
    for one in owed:
        token = token_of(one.cause, stored)
        marks[one.address].add(Mark("tainted" if one.by_taint else "replace", token))
        if is_own and one.cause in stored.objects and one.cause not in absent:
            marks[one.cause].add(Mark("cause", token))
    edit = StateEdit(
        taints=stored.as_stored(dict.fromkeys(one.address for one in owed if one.by_taint)),
        marks=stored.keyed_as_stored(marks),
        unmarks=_never_triggered(stored),
    )
    if is_own:
        moves = settled_moves(stored.topology.graph, stored.addresses) if step.moves_first else {}
        moves |= {old: new for old, new in step.edit.moves.items() if old in stored.objects}
        own = step.edit
        edit = replace(
            edit, moves=moves, parks=own.parks, created_first=own.created_first, providers=own.providers
        )
    if is_own and step.meets_the_stop:
        would_stop = edit.parks or edit.replacements or (edit and stored.journal.needs_stop)
        return replace(edit, stop="lift") if would_stop or stored.journal.has_stop else edit
    if stored.journal.needs_stop and not stored.journal.has_stop:
        return replace(edit, stop="update")
    return edit


def _never_triggered(stored: Inventory) -> set[Mark]:
    """The replacements that a dead run foresaw for a change that it never made.

    A plan shows them if they hold.
    """
    journal = stored.journal
    causes = {Mark("cause", token) for token in journal.causes.keys() - journal.taint_tokens}
    waiting = {token for tokens in journal.replacements.values() for token in tokens} & journal.causes.keys()
    return causes | {Mark("replace", token) for token in waiting}


def token_of(cause: Address, stored: Inventory) -> str:
    """A name for one change of an object. With the state's version in it, no later change has the same."""
    return hashlib.sha256(f"{stored.state.stamp} {cause}".encode()).hexdigest()[:12]


def missing_journal(stored: Inventory) -> StateEdit:
    """The edit that writes the journal for a state in which cef065a has parked objects without one."""
    if not stored.journal.is_inferred:
        return StateEdit()
    marks = {address: {PARKED} for address in (*stored.parked, *stored.journal.leftovers)}
    marks |= {address: {Mark("replace")} for address in owed_now(stored)}
    return StateEdit(marks=stored.keyed_as_stored(marks))


def owed_now(stored: Inventory) -> list[Address]:
    """The objects that need -replace.

    Without a journal, those are the followers that an old object still has.
    """
    if not stored.journal.is_inferred:
        return stored.journal.owed()
    facts = as_if_replacing(stored, stored.parked)
    behind = {user.address for user in stored.dependents(stored.parked_blocks) if not user.tainted}
    due = [one.address for one in triggered_by(facts, facts.probe.pending, {a.block for a in behind})]
    due += (instance.address for loss in find_losses(facts) for instance in loss.own.blind)
    return [address for address in dict.fromkeys(due) if address in behind]


def as_if_replacing(stored: Inventory, parked: Iterable[Address], tenants: Sequence[Tenant] = ()) -> Facts:
    """The facts of a plan that would replace each of these parked objects by its successor."""

    def values(address: Address) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(untyped(decode(stored.objects[address].attributes))))

    pairs = ((old, stored.parked[old]) for old in parked)
    changes = [Change(str(new), Delta(("create", "delete"), values(old), values(new))) for old, new in pairs]
    probe = Observation(Plan(resource_changes=changes))
    return Facts(stored.topology, Request(), probe, stored.state, tenants=tenants)
