"""The gate's rules about an edit of a state. An edit may hold only what the rule for its purpose names."""

from collections.abc import Mapping, Set

from tfstage.changes import DESTRUCTIVE, Item, address_of
from tfstage.engine.journal import PARKED
from tfstage.engine.state import parse_state
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import NeedsPerson, Refused
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.gate.guards import Objections, Stakes
from tfstage.planner.gate.writes import Edit
from tfstage.planner.history import History, Permitted
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.round import Round
from tfstage.planner.schedule.owed import edit_before, missing_journal
from tfstage.planner.schedule.repair import deposed_to_park, vanished_successors
from tfstage.planner.schedule.resting import arrival
from tfstage.planner.schedule.retiring import parked_again
from tfstage.planner.schedule.steps import EditStep, Purpose
from tfstage.planner.schedule.targets import rejected_moves
from tfstage.words import listed

_UNCHANGED = "The state was not changed."
_PARTS: Mapping[Purpose, Set[str]] = {
    "prepare": {"moves", "taints", "parks", "created_first", "providers", "marks", "unmarks", "stop"},
    "forget": {"forgets"},
    "outputs": {"outputs"},
    "lift the stop": {"stop"},
    "repair": {"restores", "discards", "untaints", "unmarks", "moves", "stop", "parks_deposed"},
    "convert": {"marks"},
    "adopt": {"imports", "imported_from", "taints"},
    "outdate": {"outdates", "stop"},
    "put back": {"returns", "imported_from"},
    "rollback": {
        "parks",
        "restores",
        "discards",
        "taints",
        "untaints",
        "marks",
        "unmarks",
        "clears",
        "outdates",
    },
    "rest": {"marks", "unmarks"},
    "restore": {"backup"},
}


def items_of_edit(edit: Edit, stored: Inventory) -> list[Item]:
    """An edit as the changes that a preview shows for it. A taint or a parking begins a replacement."""
    change = edit.change
    replaced = [a for a in change.taints if a not in edit.adopted]
    return [
        *(Item(str(address), "import", imported=True) for address in edit.adopted),
        *(Item(str(stored.moves.get(a, a)), "rerun") for a in replaced),
        *(Item(str(stored.moves.get(a, a)), "forget") for a in change.forgets),
        *(Item(str(a.parked), "delete") for a in (*change.parks, *change.discards)),
    ]


def objections_to_edit(edit: Edit, stakes: Stakes, history: History, round_: Round | None) -> Objections:
    """Object to whatever an edit holds that the rule for its purpose does not allow.

    `history` is that of the edited root.
    """
    unnamed = edit.change.parts - _PARTS[edit.purpose]
    if unnamed or (edit.import_ids and edit.purpose != "adopt"):
        names = ", ".join(sorted(unnamed)) or "imports"
        yield Refused(f'No rule lets a "{edit.purpose}" edit of the state hold {names}', _UNCHANGED)
    if edit.purpose == "repair":
        yield from _to_a_repair(edit.change, stakes.stored, history, round_)
    elif edit.purpose == "convert":
        if edit.change != missing_journal(stakes.stored):
            yield Refused("Nothing in this state calls for that journal", _UNCHANGED)
    elif edit.purpose == "adopt":
        yield from _to_an_adoption(edit, stakes.consent, history)
    elif edit.purpose == "restore":
        yield from _to_a_restore(edit.change, stakes)
    elif edit.purpose == "put back":
        permitted = (item for event in history.of(Permitted) for item in event.items)
        shown = {address_of(item) for item in permitted if item.action in DESTRUCTIVE}
        if not edit.change.returns or not shown.issuperset(edit.change.returns):
            yield Refused("Only what this run was to delete is put back", _UNCHANGED)
    elif edit.purpose == "rest":
        if edit.change != (round_.schedule.rest_edit if round_ else arrival(stakes.stored)):
            yield Refused("Nothing calls for this rest", _UNCHANGED)
    elif not round_:
        yield Refused("No round has scheduled this edit of the state", _UNCHANGED)
    elif edit.purpose == "prepare":
        yield from _to_a_preparation(edit, stakes, round_)
    elif edit.purpose == "outdate":
        lost = [address for loss in stakes.losses if loss.live for address in loss.takes(edit.root)]
        if not edit.stage or set(edit.change.outdates) - set(stakes.stored.as_stored(lost)):
            yield Refused("Only a release that goes with its cluster is marked for an upgrade", _UNCHANGED)
    elif edit.purpose == "forget":
        yield from _to_forgetting(edit.change, stakes)
    else:
        yield from _to_a_step_of_its_own(edit, stakes.consent, round_)
    yield from _to_tainting_a_host(edit, stakes)


def _to_a_preparation(edit: Edit, stakes: Stakes, round_: Round) -> Objections:
    """Object unless the edit is the very one that an approved step of this round needs."""
    change, stored = edit.change, stakes.stored
    step = edit.stage.write.step if edit.stage else None
    is_scheduled = any(step is other for other in round_.schedule.steps)
    if not (step and is_scheduled and change == edit_before(step, stored)):
        yield Refused("No approved stage needs this edit of the state", _UNCHANGED)
    foreseen = {address for loss in stakes.losses for address in loss.takes(edit.root)}
    if hidden := {address for address in change.parks if stored.topology.is_host(address)} - foreseen:
        yield Refused(
            "A host is parked only as a loss that met the guard",
            f"{listed(map(str, hidden))}\n\n{_UNCHANGED}",
        )
    if change.moves:
        yield from rejected_moves(stored)


def _to_a_step_of_its_own(edit: Edit, consent: Consent, round_: Round) -> Objections:
    """Object unless an edit for outputs, lifting the stop or a rollback is exactly as scheduled."""
    steps = (step for step in round_.schedule.steps if isinstance(step, EditStep))
    if (edit.root, edit.purpose, edit.change) not in ((s.root, s.purpose, s.change) for s in steps):
        yield Refused("No round has scheduled this edit of the state", _UNCHANGED)
    if edit.purpose == "rollback" and not consent.rollback:
        yield Refused("Only `rollback` swaps parked objects with their successors", _UNCHANGED)
    if edit.change.outputs:
        plan = round_.facts.probe.plan
        planned = plan.known_outputs() | plan.removed_outputs()
        if invented := [name for name, value in edit.change.outputs.items() if planned.get(name) != value]:
            yield Refused(
                "No plan has given these outputs their values", f"{listed(invented)}\n\n{_UNCHANGED}"
            )


def _to_forgetting(change: StateEdit, stakes: Stakes) -> Objections:
    """Object unless each object is named by a `removed` block, or is surely in a host that is gone."""
    stored = stakes.stored
    done = stakes.history.done
    proved = {address for address in stored.objects if stored.topology.graph.is_forgotten(address)}
    for loss in stakes.losses:
        is_gone = loss.how == "gone" or (str(loss.host), "delete") in done
        if is_gone and (part := loss.part_in(stored.root)):
            proved.update(instance.address for instance in part.certain)
    if unproved := {stored.moves.get(address, address) for address in change.forgets} - proved:
        yield NeedsPerson(
            "Nothing proves that these are gone",
            f"{listed(map(str, unproved))}\n\nThey stay in the state. Run the command again.",
        )


def _to_a_repair(change: StateEdit, stored: Inventory, history: History, round_: Round | None) -> Objections:
    """Object to a repair that takes back more than tfstage's own work, or gives up something sound.

    A repair needs no approval, so it may do neither.
    """
    tainted = [new for new in stored.parked.values() if new in stored.objects and stored.objects[new].tainted]
    vanished = vanished_successors(round_.facts) if round_ and round_.root == stored.root else ()
    if set(change.discards) - set(stored.as_stored([*tainted, *vanished])):
        yield Refused("Only `rollback` gives up a successor that is sound", _UNCHANGED)
    moves_back = {new: old for old, new in history.own_moves.items()}
    is_own = (
        set(change.restores) <= stored.parked.keys()
        and set(change.untaints) <= set(stored.as_stored(stored.journal.taints))
        and change.moves.items() <= (moves_back | parked_again(stored)).items()
        and change.parks_deposed.items() <= (deposed_to_park(round_.facts) if round_ else {}).items()
        and PARKED not in change.unmarks
        and change.stop != "lift"
    )
    if not is_own:
        yield Refused("This repair takes back more than tfstage did", _UNCHANGED)


def _to_an_adoption(edit: Edit, consent: Consent, history: History) -> Objections:
    """Object to an unasked adoption, unless it takes in this run's own failed work as tainted."""
    is_own_work = edit.adopted and edit.adopted <= history.abandoned.intersection(edit.change.taints)
    if not (consent.adopt or is_own_work):
        yield Refused("Nothing is adopted unasked", "Add --adopt.")
    if set(edit.change.taints) - edit.adopted:
        yield Refused("An adoption taints only what it adopts", _UNCHANGED)


def _to_a_restore(change: StateEdit, stakes: Stakes) -> Objections:
    """Object unless a person asked for it, and the backup is a version of this very state."""
    current, backup = stakes.stored.state.stamp, parse_state(change.backup)
    elsewhere = "Check TF_WORKSPACE, -chdir, --root and the backend."
    if not stakes.consent.restore:
        yield Refused("Only `restore` puts a backup in the state's place", _UNCHANGED)
    elif not current.lineage:
        yield Refused(
            "This workspace has no state, so the backup may be another's",
            f"{elsewhere} If the state itself was lost, `state push` takes the backup, and `decrypt` opens "
            f"an encrypted one. {_UNCHANGED}",
        )
    elif backup.lineage != current.lineage:
        yield Refused(
            "This is a backup of another state",
            f"Its lineage is {backup.lineage}, and this state's is {current.lineage}.\n"
            f"{elsewhere} {_UNCHANGED}",
        )


def _to_tainting_a_host(edit: Edit, stakes: Stakes) -> Objections:
    """Object to an edit that taints a host.

    A taint is consent to lose a host, so only `adopt --taint` makes one.
    """
    stored, asked = stakes.stored, edit.adopted if stakes.consent.adopt_tainted else frozenset()
    hosts = [
        a for a in edit.change.taints if stored.topology.is_host(stored.moves.get(a, a)) and a not in asked
    ]
    if hosts:
        yield Refused("Only a person may taint a host", f"{listed(map(str, hosts))}\n\n{_UNCHANGED}")
