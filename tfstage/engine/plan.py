"""Plan JSON. Attribute values stay undecoded until one is asked for, which keeps a large plan cheap."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tfstage.catalog.hosts import has_deletion_policy
from tfstage.engine.journal import is_stop
from tfstage.engine.state import Objects, StoredObject
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address

_NULL = Raw(b"null")
_ACTIONS = {
    *((action,) for action in ("no-op", "create", "read", "update", "delete", "forget")),
    *(order for end in ("delete", "forget") for order in ((end, "create"), ("create", end))),
}


class Delta(Struct, gc=False):
    """An object's values before and after a change."""

    actions: tuple[str, ...] = ()
    before: Raw = _NULL
    after: Raw = _NULL
    after_unknown: Raw = _NULL
    before_sensitive: Raw = _NULL
    after_sensitive: Raw = _NULL
    replace_paths: list[list[Any]] | None = None
    importing: Any = None

    @property
    def is_partly_unknown(self) -> bool:
        return _any_true(decode(self.after_unknown))


class Change(Struct, gc=False):
    """What a plan does to one object, or what a refresh found changed."""

    address: str
    change: Delta
    mode: str = "managed"
    type: str = ""
    previous_address: str = ""
    deposed: str = ""
    action_reason: str = ""
    invocations: tuple[dict[str, Any], ...] = ()  # of the actions that it triggers; `parse_plan` adds them

    @property
    def action(self) -> str:
        """The change's action in one word: no-op, create, read, update, replace, delete or forget."""
        actions = self.change.actions
        if len(actions) == 1:
            return actions[0]
        return "replace" if "delete" in actions else "create"  # else the old object is forgotten

    @property
    def destroys(self) -> bool:
        return "delete" in self.change.actions

    @property
    def forgets(self) -> bool:
        return "forget" in self.change.actions

    @property
    def creates_first(self) -> bool:
        return self.change.actions == ("create", "delete")

    @property
    def is_for_a_taint(self) -> bool:
        return self.action_reason == "replace_because_tainted"

    @property
    def pending(self) -> bool:
        """Whether applying it does anything to a managed object or to its place in the state."""
        return self.mode == "managed" and bool(
            self.action != "no-op" or self.change.importing is not None or self.previous_address
        )

    def alters(self, path: Sequence[str | int]) -> bool:
        """Whether the value at a path is changed or left unknown."""
        before, after = decode(self.change.before), decode(self.change.after)
        return self.leaves_unknown(path) or bool(dig(before, path) != dig(after, path))

    def leaves_unknown(self, path: Sequence[str | int]) -> bool:
        """Whether any part of the value at a path is known only after apply."""
        unknown = decode(self.change.after_unknown)
        for step in path:
            if unknown is not True:
                unknown = dig(unknown, [step])
        return _any_true(unknown)


class Variable(Struct):
    value: Raw = _NULL


class _Object(Struct):
    address: str
    mode: str = "managed"
    deposed_key: str = ""
    tainted: bool = False
    values: Raw = _NULL
    sensitive_values: Raw = _NULL


class _Module(Struct):
    resources: list[_Object] = []
    child_modules: list["_Module"] = []

    def objects(self) -> Iterator[_Object]:
        yield from self.resources
        for child in self.child_modules:
            yield from child.objects()


class _Values(Struct):
    root_module: _Module = msgspec.field(default_factory=_Module)
    outputs: dict[str, Raw] = {}


class _PriorState(Struct):
    values: _Values = msgspec.field(default_factory=_Values)


class Plan(Struct):
    """OpenTofu has no `applyable` or `complete`, and Terraform 1.5 no `errored`, so none is required."""

    format_version: str = "1.0"
    resource_changes: list[Change] = []
    resource_drift: list[Change] = []
    action_invocations: list[dict[str, Any]] = []
    output_changes: dict[str, Delta] = {}
    variables: dict[str, Variable] = {}
    complete: bool | None = None  # false if it was targeted
    prior_state: Raw = Raw(b"{}")
    planned_values: Raw = Raw(b"{}")

    def known_outputs(self) -> dict[str, Raw]:
        """The outputs that change to a value which is known already, each as a state has it."""
        planned = msgspec.json.decode(self.planned_values, type=_Values).outputs
        changes = self.output_changes.items()
        known = (name for name, d in changes if d.actions != ("no-op",) and not d.is_partly_unknown)
        return {name: planned[name] for name in known if name in planned}

    def removed_outputs(self) -> dict[str, Raw]:
        """The outputs that the plan removes, each with the null value that takes it out of a state."""
        changes = self.output_changes.items()
        return {name: Raw(b'{"value": null}') for name, delta in changes if delta.actions == ("delete",)}

    def variable_values(self) -> dict[str, Any]:
        return {name: decode(given.value) for name, given in self.variables.items()}

    def refreshed_values(self) -> dict[str, Raw]:
        """The attributes of each object and data source, as the plan read them."""
        return {found.address: found.values for found in self._prior() if not found.deposed_key}

    def refreshed_marks(self) -> dict[str, Raw]:
        """The marks of the sensitive attributes among `refreshed_values`."""
        return {found.address: found.sensitive_values for found in self._prior() if not found.deposed_key}

    def data_sources(self) -> list[tuple[str, Raw, Raw]]:
        """Each data source's address, its attributes, and the marks of the sensitive ones."""
        return [
            (one.address, one.values, one.sensitive_values) for one in self._prior() if one.mode == "data"
        ]

    def prior_objects(self) -> Objects:
        return {
            (parse_address(found.address), found.deposed_key): StoredObject(found.tainted, found.values)
            for found in self._prior()
            if found.mode == "managed"
        }

    def _prior(self) -> Iterator[_Object]:
        root = msgspec.json.decode(self.prior_state, type=_PriorState).values.root_module
        return (found for found in root.objects() if not is_stop(found.address))


def parse_plan(data: bytes) -> Plan:
    try:
        plan = msgspec.json.decode(data, type=Plan)
    except msgspec.DecodeError as error:
        raise TfstageError("Cannot read the engine's plan JSON", f"{error}. Check TFSTAGE_BINARY.") from None
    if not plan.format_version.startswith("1."):
        raise TfstageError(f"The engine writes plan JSON format {plan.format_version}", "Upgrade tfstage.")
    # OpenTofu lists the opening of an ephemeral resource, which changes nothing.
    plan.resource_changes = [
        change
        for change in plan.resource_changes
        if change.mode != "ephemeral" and not is_stop(change.address)
    ]
    plan.resource_drift = [change for change in plan.resource_drift if not is_stop(change.address)]
    triggered: dict[str, list[dict[str, Any]]] = {}
    for invocation in plan.action_invocations:
        trigger = dig(invocation, ["lifecycle_action_trigger", "triggering_resource_address"])
        triggered.setdefault(trigger, []).append(invocation)
    for change in plan.resource_changes:
        change.invocations = tuple(triggered.get(change.address, ()))
        if change.change.actions not in _ACTIONS:
            raise TfstageError(
                f"The engine plans an action that tfstage does not know: {', '.join(change.change.actions)}",
                f"It concerns {change.address}. The plan was not applied. Upgrade tfstage.",
            )
        if change.destroys and deletion_policy(change.type, change.change.before) == "ABANDON":
            change.change.actions = tuple("forget" if a == "delete" else a for a in change.change.actions)
    return plan


def deletion_policy(resource_type: str, values: Raw) -> str:
    """What the provider does when it is asked to delete an object with these values, if that is a setting."""
    return str(dig(decode(values), ["deletion_policy"]) or "") if has_deletion_policy(resource_type) else ""


def decode(raw: Raw) -> Any:
    return msgspec.json.decode(raw)


def dig(value: Any, path: Sequence[str | int]) -> Any:
    """The value at a path, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and str(step).isdigit() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def marked(value: Any, marks: Any) -> Iterator[Any]:
    """The parts of a value that plan JSON marks, as it does the sensitive ones."""
    if marks is True:
        yield value
    elif isinstance(marks, dict) and isinstance(value, dict):
        yield from (found for key in marks.keys() & value.keys() for found in marked(value[key], marks[key]))
    elif isinstance(marks, list) and isinstance(value, list):
        yield from (found for pair in zip(value, marks, strict=False) for found in marked(*pair))


def leaves(value: Any) -> set[str]:
    """The texts and numbers anywhere in a value."""
    if isinstance(value, dict | list):
        return set[str]().union(*map(leaves, value.values() if isinstance(value, dict) else value))
    return set() if value in (None, "") or isinstance(value, bool) else {str(value)}


def untyped(value: Any) -> Any:
    """A value without what differs between a state and plan JSON.

    That is nulls, and the type beside a dynamic value.
    """
    if isinstance(value, list):
        return [untyped(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"value", "type"}:
        return untyped(value["value"])
    return {key: plain for key, inner in value.items() if (plain := untyped(inner)) is not None}


def _any_true(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_any_true, value.values()))
    if isinstance(value, list):
        return any(map(_any_true, value))
    return value is True
