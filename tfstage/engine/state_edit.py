"""The next version of a state after an edit. However much the edit changes, it is one write."""

import secrets
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from tfstage.engine.journal import (
    PARKED,
    Mark,
    copied_marks,
    copy_key,
    is_mark,
    is_stop,
    parse_mark,
    stop_resources,
    stops_plain_runs,
)
from tfstage.engine.state import parse_state
from tfstage.errors import TfstageError
from tfstage.graph.address import Address, parse_address

Json = dict[str, Any]
Entry = tuple[Address, Json, Json]  # with its resource and its instance

# The types whose refresh may miss a change, each with the argument by which an edit makes them out of date.
UNREAD = {"helm_release": "timeout", "postgresql_role": "password"}
_DECODER = msgspec.json.Decoder(float_hook=msgspec.Raw)  # numbers stay as they are written


@dataclass(frozen=True)
class StateEdit:
    """Changes to a state that no plan makes. Addresses are as the state has them before the moves.

    `state mv` will not do for those. It erases the dependencies of other objects, which order their
    destruction, and a run that dies between two of them leaves a `moved` block half done for good.
    """

    moves: Mapping[Address, Address] = field(default_factory=dict)
    taints: Collection[Address] = ()
    untaints: Collection[Address] = ()
    forgets: Collection[Address] = ()
    imports: Collection[Address] = ()
    returns: Collection[Address] = ()  # where an apply has dropped objects that it did not delete
    imported_from: bytes = field(default=b"", repr=False)  # a state that has the objects for those two
    outdates: Collection[Address] = ()  # objects that the next plan is to update, whatever a refresh finds
    outputs: Mapping[str, msgspec.Raw] = field(default_factory=dict)  # to set, with their types
    marks: Mapping[Address, Collection[Mark]] = field(default_factory=dict)  # to add to the journal
    unmarks: Collection[Mark] = ()  # to take out of it, from every object
    clears: Collection[Address] = ()  # objects that lose all their marks
    # Every edit leaves the journal's stop in the state just if the marks need it, unless this is "lift".
    stop: Literal["", "update", "lift"] = ""
    # These come after the moves, all at once, and leave other deposed objects where they are.
    parks: Collection[Address] = ()
    created_first: Mapping[Address, bool] = field(default_factory=dict)  # to store for some of `parks`
    providers: Mapping[Address, str] = field(default_factory=dict)  # likewise, where the stored one is gone
    parks_deposed: Mapping[Address, str] = field(default_factory=dict)  # by the key of the deposed object
    restores: Collection[Address] = ()  # parked objects that go back
    discards: Collection[Address] = ()  # successors that make way, as deposed objects under module.retired
    backup: bytes = field(default=b"", repr=False)  # an earlier version, which takes the place of it all

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def replacements(self) -> list[Address]:
        """The objects whose replacement it writes into the journal."""
        return [address for address, marks in self.marks.items() if any(m.kind == "replace" for m in marks)]

    @property
    def parts(self) -> set[str]:
        """The names of the fields that change something."""
        return {name for name, value in vars(self).items() if value}


def edited(current: bytes, edit: StateEdit) -> bytes:
    if edit.backup:
        serial = parse_state(current).serial + 1
        return msgspec.json.format(msgspec.json.encode(_DECODER.decode(edit.backup) | {"serial": serial}))
    imported = _DECODER.decode(edit.imported_from) if edit.imported_from else {}
    state = _DECODER.decode(current) if current.strip() else {**imported, "outputs": {}, "resources": []}
    taints, untaints, forgets = set(edit.taints), set(edit.untaints), set(edit.forgets)
    outdates, clears = set(edit.outdates), set(edit.clears)
    entries = [entry for entry in _without_the_stop(state) if entry[0] not in forgets]
    entries += [e for e in _entries(imported) if e[0] in edit.imports and not e[2].get("deposed")]
    entries += _returning(entries, [entry for entry in _entries(imported) if entry[0] in edit.returns])
    for address, _, instance in entries:
        if address in taints and not instance.get("deposed"):
            instance["status"] = "tainted"
        elif address in untaints and not instance.get("deposed"):
            instance.pop("status", None)
        if address in outdates:
            _outdate(address, instance["attributes"])
        if address in clears and not instance.get("deposed"):
            instance["dependencies"] = [one for one in instance.get("dependencies") or () if not is_mark(one)]
        _mark(instance, edit.marks.get(address, ()), edit.unmarks)
    outputs = state.get("outputs", {}) | {name: _DECODER.decode(raw) for name, raw in edit.outputs.items()}
    state["outputs"] = {name: output for name, output in outputs.items() if output.get("value") is not None}
    entries = _parked_from_deposed(_reparked(_moved(entries, edit.moves), edit), edit.parks_deposed)
    if edit.stop != "lift" and (marks := _marks_that_stop(entries)):
        entries += _entries({"resources": stop_resources(marks)})
    return _next_version(state, entries)


def _returning(entries: list[Entry], earlier: list[Entry]) -> list[Entry]:
    """The earlier objects that the state has lost. One whose address has a successor is deposed."""
    if not earlier:
        return []
    taken = {address for address, _, instance in entries if not instance.get("deposed")}
    there = {(address, str((one.get("attributes") or {}).get("id"))) for address, _, one in entries}
    return [
        (address, resource, instance | ({"deposed": secrets.token_hex(4)} if address in taken else {}))
        for address, resource, instance in earlier
        if (address, str(identifier := instance["attributes"].get("id"))) not in there or identifier is None
    ]


def _outdate(address: Address, attributes: Json) -> None:
    """Change an argument that no refresh corrects. Any change of a release's makes Helm upgrade it."""
    name = UNREAD[address.type]
    attributes[name] = (attributes.get(name) or 300) + 1 if name == "timeout" else attributes.get(name) and ""


def _mark(instance: Json, added: Collection[Mark], removed: Collection[Mark] = ()) -> None:
    if added or (removed and instance.get("dependencies")):
        kept = set(instance.get("dependencies") or ()).difference(map(str, removed))
        instance["dependencies"] = sorted(kept.union(map(str, added)))


def _without_the_stop(state: Json) -> list[Entry]:
    """The entries of a state, in which each mark that `state mv` has erased is back on its object."""
    entries, copy = [], dict[str, list[str]]()
    for entry in _entries(state):
        if is_stop(str(entry[0])):
            copy = copied_marks(entry[2]["attributes"])
        else:
            entries.append(entry)
    for address, _, instance in entries:
        if copy and not (instance.get("dependencies") or instance.get("deposed")):
            _mark(
                instance, list(map(parse_mark, copy.get(copy_key(address, instance.get("attributes")), ())))
            )
    return entries


def _marks_that_stop(entries: Iterable[Entry]) -> dict[str, list[str]]:
    """The marks that call for the stop, by `copy_key`."""
    found = {}
    for address, _, instance in entries:
        marks = (parse_mark(text) for text in instance.get("dependencies") or () if is_mark(text))
        stopping = [str(mark) for mark in marks if stops_plain_runs(mark, address)]
        if stopping and not instance.get("deposed"):
            found[copy_key(address, instance.get("attributes"))] = stopping
    return found


def _moved(entries: list[Entry], moves: Mapping[Address, Address]) -> list[Entry]:
    renamed: dict[str, set[str]] = {}
    for address, _, _ in entries:
        renamed.setdefault(address.block, set()).add(moves.get(address, address).block)
    for _, _, instance in entries:
        if dependencies := instance.get("dependencies"):
            instance["dependencies"] = sorted(
                {new for old in dependencies for new in renamed.get(old, (old,))}
            )
    # A resource that is there already keeps its provider.
    entries.sort(key=lambda entry: entry[0] in moves)
    return [(moves.get(address, address), resource, instance) for address, resource, instance in entries]


def _reparked(entries: list[Entry], edit: StateEdit) -> list[Entry]:
    moves = {a: a.parked for a in edit.parks} | {a: a.unparked for a in edit.restores}
    if not moves:
        return entries
    created_first, parks, discards = edit.created_first, set(edit.parks), set(edit.discards)
    current, deposed = list[Entry](), list[Entry]()
    for address, resource, instance in entries:
        if instance.get("deposed"):
            deposed.append((address, resource, instance))
        elif address in discards:
            _mark(instance, [PARKED])
            deposed.append((address.parked, resource, instance | {"deposed": secrets.token_hex(4)}))
        else:
            if address in parks:
                _mark(instance, added=[PARKED])
                resource = resource | {"provider": edit.providers.get(address, resource.get("provider"))}
            elif address in moves:
                marks = [parse_mark(text) for text in instance.get("dependencies") or () if is_mark(text)]
                _mark(
                    instance,
                    added=[],
                    removed=[mark for mark in marks if mark.kind in ("parked", "abandoned")],
                )
            flag = {"create_before_destroy": created_first[address]} if address in created_first else {}
            current.append((address, resource, instance | flag))
    return [*_moved(current, moves), *deposed]


def _parked_from_deposed(entries: list[Entry], keys: Mapping[Address, str]) -> list[Entry]:
    """Park these deposed objects. Nothing tells their users from their successors', so each gets both."""
    blocks, found = {address.block: address.parked.block for address in keys}, []
    for address, resource, instance in entries:
        used = blocks.keys() & set(instance.get("dependencies") or ()) if keys else ()
        if used:
            instance["dependencies"] = sorted({*instance["dependencies"], *map(blocks.__getitem__, used)})
        if address in keys and instance.get("deposed") == keys[address]:
            del instance["deposed"]
            _mark(instance, [PARKED])
            found.append((address.parked, resource, instance | {"create_before_destroy": True}))
        else:
            found.append((address, resource, instance))
    return found


def _entries(state: Json) -> Iterator[Entry]:
    for resource in state.get("resources") or ():
        mode = "" if resource["mode"] == "managed" else resource["mode"]
        parts = (resource.get("module"), mode, resource["type"], resource["name"])
        whole = parse_address(".".join(filter(None, parts)))
        for instance in resource["instances"]:
            yield whole._replace(key=instance.get("index_key")), resource, instance


def _next_version(state: Json, entries: Iterable[Entry]) -> bytes:
    resources: dict[Address, Json] = {}
    taken = set()
    for address, resource, instance in entries:
        if (slot := (address, instance.get("deposed"))) in taken:
            raise TfstageError(f"Two objects would stand at {address}", "The state was not changed.")
        taken.add(slot)
        place = {"module": str(Address(address.module)), "name": address.resource.rpartition(".")[2]}
        home = resources.setdefault(address._replace(key=None), resource | place | {"instances": []})
        home["instances"].append(instance | {"index_key": address.key})
    stamp = {"lineage": state.get("lineage") or str(uuid.uuid4()), "serial": state.get("serial", 0) + 1}
    return msgspec.json.format(msgspec.json.encode(state | stamp | {"resources": list(resources.values())}))
