"""Follows values through locals, variables and outputs to the resources that they come from."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tfstage.graph.address import Address, Key, ModuleCall
from tfstage.graph.build.declarations import Declaration
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Kind, Read
from tfstage.graph.syntax.tree import Expr, Opaque, Wild
from tfstage.graph.trace.definitions import definition_of, outputs_meant
from tfstage.graph.trace.flow import MAX_PATHS, Binding, Path, sources, without_splats

Keys = tuple[Key, ...]  # one for each module call on the way to a scope


class _Part(NamedTuple):
    """A part of the value of one declaration."""

    scope: Scope
    keys: Keys
    name: str
    path: Path


class _Value(NamedTuple):
    address: Address
    attribute: str | None


class Tracer:
    """Follows a block's arguments to the resources that their values come from."""

    def __init__(self) -> None:
        self._steps: dict[_Part, list[_Part | _Value]] = {}
        self._values: dict[_Part, frozenset[_Value]] = {}

    def reads(self, scope: Scope, declaration: Declaration, owner: Declaration | None) -> Iterator[Read]:
        """Yield the values that a declaration's arguments read.

        `owner` is the block whose `each` they see.
        """
        keys, each = (None,) * len(scope.path), each_of(owner, None)
        for argument, expr in declaration.arguments:
            for part in _parts(expr, (), scope, keys, each):
                for address, attribute in self._trace(part):
                    yield Read(address, attribute, argument)

    def _trace(self, start: _Part) -> frozenset[_Value]:
        found: set[_Value] = set()
        todo, seen = [start], {start}
        visits: Counter[tuple[Scope, str]] = Counter()
        while todo:
            part = todo.pop()
            if part in self._values:
                found |= self._values[part]
                continue
            if part not in self._steps:
                self._steps[part] = list(_step(part))
            for item in self._steps[part]:
                if isinstance(item, _Value):
                    found.add(item)
                    continue
                if item not in seen and visits[item.scope, item.name] >= MAX_PATHS:
                    item = item._replace(keys=(None,) * len(item.keys), path=())
                if item not in seen:
                    visits[item.scope, item.name] += 1
                    seen.add(item)
                    todo.append(item)
        self._values[start] = frozenset(found)
        return self._values[start]


def _step(part: _Part) -> Iterator[_Part | _Value]:
    scope, keys, name, path = part
    declaration = scope.module.declarations[name]
    if declaration.kind not in (Kind.LOCAL, Kind.OUTPUT, Kind.VARIABLE):
        yield from _instances(part, declaration)
        return
    definition = definition_of(scope, name)
    if not definition or definition.is_default:
        return
    each = None
    if definition.call:
        each, keys = each_of(definition.call, keys[-1]), keys[:-1]
    yield from _parts(definition.expr, path, definition.scope, keys, each)


def _instances(part: _Part, declaration: Declaration) -> Iterator[_Part | _Value]:
    """Follow a value one step into a resource or a module call."""
    scope, keys, name, path = part
    repetition, key = declaration.repetition, None
    if repetition != "count":
        path = without_splats(path)
    child = scope.children.get(name)
    if repetition and (child or path[:1] == (Wild.KEYS,)):
        wanted = (Wild.KEYS,) if repetition == "for_each" else ()
        yield from _parts(declaration.block.get(repetition), wanted, scope, keys, None)
    if repetition and path:
        if path[0] is Wild.KEYS:
            return
        key, path = _key(path[0], repetition), without_splats(path[1:])
    field = path[0] if path and isinstance(path[0], str) else None
    if not child:
        yield _Value(Address(tuple(map(ModuleCall, scope.path, keys)), name, key), field)
    elif child.folder:
        for output in outputs_meant(child, path[:1]):
            yield _Part(child, (*keys, key), output, path[1:])
    else:
        for given in child.inputs.values():
            yield from _parts(given.block.get("value"), (), scope, keys, each_of(declaration, key))


def _key(step: str | int | Wild, repetition: str) -> Key:
    """Convert an index to the kind of key that the block has, as the engine does."""
    if isinstance(step, Wild):
        return None
    text = str(step)
    if repetition == "for_each":
        return text
    return int(text) if text.isdecimal() and len(text) < 19 else None


def each_of(owner: Declaration | None, key: Key) -> Binding | None:
    if not owner or not owner.repetition:
        return None
    if owner.repetition == "count":
        return Binding("", "count", Opaque(), key=key, pair=True)
    return Binding("", "each", owner.block.attributes["for_each"].value, key=key, pair=True)


def _parts(expr: Expr | None, path: Path, scope: Scope, keys: Keys, each: Binding | None) -> list[_Part]:
    return [_Part(scope, keys, *source) for source in sources(expr, path, scope, each)] if expr else []
