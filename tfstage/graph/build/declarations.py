"""One block -> what it refers to. This is the same for every call of its module."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tfstage.graph.address import Address
from tfstage.graph.model import ActionTrigger, Kind, Trigger
from tfstage.graph.syntax.arguments import (
    Argument,
    fields,
    flatten,
    indexes,
    listed,
    literal_key,
    names,
    unquoted,
)
from tfstage.graph.syntax.tree import Attribute, Block, Call, Expr, Literal, Ref, Steps, uses

RESOURCE_KINDS = {
    "resource": Kind.RESOURCE,
    "data": Kind.DATA,
    "ephemeral": Kind.EPHEMERAL,
    "action": Kind.ACTION,
}
CALL_SETTINGS = frozenset({"source", "version", "providers", "depends_on", "count", "for_each"})

_VOLATILE = frozenset({"timestamp", "plantimestamp", "uuid", "bcrypt"})
_NOT_STORED = ("provisioner", "connection", "lifecycle", "validation", "precondition")
_NOT_BLOCKS = frozenset({"path", "terraform", "self", "count", "each", "output", "provider"})
_LIFECYCLE_SETTINGS = ("ignore_changes", "replace_triggered_by", "action_trigger")


@dataclass(slots=True)
class Declaration:
    """One block or local value, with what it refers to."""

    kind: Kind
    block: Block
    arguments: list[Argument]
    values: Sequence[Ref] = ()
    waits: Sequence[Ref] = ()
    functions: Sequence[str] = ()  # calls of provider functions
    volatile: bool = False
    triggers: tuple[Trigger, ...] = ()

    @property
    def repetition(self) -> str:
        attributes = self.block.attributes
        if self.kind is Kind.LOCAL:
            return ""
        if "count" in attributes:
            return "count"
        return "for_each" if "for_each" in attributes else ""

    def lifecycle(self, setting: str) -> Expr | None:
        return next(filter(None, (block.get(setting) for block in self.block.nested("lifecycle"))), None)


def subject(ref: Ref) -> tuple[str, Steps]:
    """Split a reference into the name of its block and the steps into the block's value.

    The name is empty if the reference is not to a block.
    """
    root, steps = ref.root, ref.steps
    length = 2 if root in RESOURCE_KINDS else 1
    words = [step for step in steps[:length] if isinstance(step, str)]
    if len(words) < length or root in _NOT_BLOCKS:
        return "", steps
    return ".".join(words if root == "resource" else [root, *words]), steps[length:]


def declare_value(kind: Kind, attribute: Attribute) -> Declaration:
    """Make the declaration of a local, or of an argument of a module call."""
    block = Block("", (), attribute.place, {"value": attribute})
    return _declare(kind, block, fields("value", attribute.value))


def declare(block: Block) -> Declaration:
    match block.type:
        case "variable":
            checks = [argument for inner in block.blocks for argument in flatten(inner, (), "validation.")]
            return _declare(Kind.VARIABLE, block, [], checks)
        case "output":
            checks = [argument for inner in block.blocks for argument in flatten(inner, (), "precondition.")]
            skip = ("depends_on", "description", "type", "precondition")
            return _declare(Kind.OUTPUT, block, flatten(block, skip), checks)
        case "provider":
            return _declare(Kind.PROVIDER, block, flatten(block, ("alias", "version")))
        case "module":
            arguments = [(name, value) for name in ("count", "for_each") if (value := block.get(name))]
            arguments += [("providers", indexes(ref)) for ref in passed_providers(block).values()]
            return _declare(Kind.MODULE, block, arguments + _lifecycle(block))
    arguments = flatten(block, ("depends_on", "provider", "lifecycle")) + _lifecycle(block)
    if isinstance(provider := unquoted(block.get("provider")), Ref):
        arguments.append(("provider", indexes(provider)))
    return _declare(RESOURCE_KINDS[block.type], block, arguments)


def declare_import(block: Block) -> Declaration:
    arguments = flatten(block, ("to", "provider"), "import.")
    if isinstance(target := unquoted(block.get("to")), Ref):
        arguments.append(("import.to", indexes(target)))
    return _declare(Kind.RESOURCE, block, arguments)


def runs_on_destroy(provisioner: Block) -> bool:
    when = unquoted(provisioner.get("when"))
    return isinstance(when, Ref) and when.root == "destroy"


def action_triggers(block: Block, prefix: str) -> tuple[ActionTrigger, ...]:
    """Return each action and event of a block's triggers.

    `prefix` starts the node names of the block's module.
    """
    found = []
    for trigger in _trigger_blocks(block):
        conditional = "condition" in trigger.attributes
        for event in listed(trigger.get("events")):
            for action in listed(trigger.get("actions")):
                found.append(ActionTrigger(prefix + subject(action)[0], event.root, conditional))
    return tuple(dict.fromkeys(found))


def named_in_conditions(block: Block) -> set[str]:
    """Return the blocks that the conditions of a block's action triggers refer to directly."""
    return {subject(use)[0] for found in _conditions(block) for use in uses(found) if isinstance(use, Ref)}


def passed_providers(call: Block) -> dict[str, Ref]:
    """Return a module call's `providers`, by their name in the child."""
    passed = {}
    for key, value in getattr(call.get("providers"), "items", ()):
        inner, outer = unquoted(key), unquoted(value)
        if isinstance(inner, Ref) and isinstance(outer, Ref):
            passed[".".join(names(inner))] = outer
    return passed


def _lifecycle(block: Block) -> list[Argument]:
    arguments = []
    for lifecycle in block.nested("lifecycle"):
        arguments += flatten(lifecycle, _LIFECYCLE_SETTINGS, "lifecycle.")
    return arguments + [("lifecycle.action_trigger", condition) for condition in _conditions(block)]


def _conditions(block: Block) -> Iterable[Expr]:
    return filter(None, (trigger.get("condition") for trigger in _trigger_blocks(block)))


def _trigger_blocks(block: Block) -> list[Block]:
    return [trigger for inner in block.nested("lifecycle") for trigger in inner.nested("action_trigger")]


def _declare(
    kind: Kind, block: Block, arguments: list[Argument], checks: Sequence[Argument] = ()
) -> Declaration:
    values, functions, volatile = [], [], False
    for path, value in arguments:
        if isinstance(value, Literal):
            continue
        for use in uses(value):
            if isinstance(use, Ref):
                values.append(use)
            elif use.name.startswith("provider::"):
                functions.append(use.name)
            elif use.name.removeprefix("core::") in _VOLATILE and not volatile:
                volatile = _changes(path, value, [*_NOT_STORED, *_ignored(block)])
    triggers = [
        ref for inner in block.nested("lifecycle") for ref in listed(inner.get("replace_triggered_by"))
    ]
    waits = [use for _, value in checks for use in uses(value) if isinstance(use, Ref)]
    if "depends_on" in block.attributes:
        waits += listed(block.get("depends_on"))
    parsed = tuple([trigger for ref in triggers if (trigger := _trigger(ref))])
    return Declaration(
        kind, block, [*arguments, *checks], values, waits + triggers, functions, volatile, parsed
    )


def _ignored(block: Block) -> Iterable[str]:
    """Yield the dotted paths of `ignore_changes`. An empty path stands for `all`."""
    for lifecycle in block.nested("lifecycle"):
        value = lifecycle.get("ignore_changes")
        for ref in listed(value):
            steps = [step if isinstance(step, str) else literal_key(step) for step in ref.steps]
            path = ".".join([ref.root, *(step for step in steps if isinstance(step, str))])
            yield "" if path == "all" else path


def _changes(path: str, value: Expr, ignored: list[str]) -> bool:
    """Whether a volatile call is in a part of this argument that is not ignored."""
    if any(not prefix or f"{path}.".startswith(f"{prefix}.") for prefix in ignored):
        return False
    if isinstance(value, Call) and value.name == "merge":
        return any(_changes(*field, ignored) for part in value.parts for field in fields(path, part))
    return any(isinstance(use, Call) and use.name.removeprefix("core::") in _VOLATILE for use in uses(value))


def _trigger(ref: Ref) -> Trigger | None:
    name, steps = subject(ref)
    key, same_key = None, False
    if steps and not isinstance(steps[0], str):
        index, steps = steps[0], steps[1:]
        key = literal_key(index)
        same_key = isinstance(index, Ref) and names(index) in (["count", "index"], ["each", "key"])
    path = []
    for step in steps:
        part = step if isinstance(step, str) else literal_key(step)
        if part is None:
            break
        path.append(part)
    return Trigger(Address((), name, key), same_key, tuple(path)) if name else None
