"""Which parts of which blocks one expression takes its value from.

A *path* says which part of a value is wanted. Dropping steps from its end only ever asks for more.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tfstage.graph.address import Key
from tfstage.graph.build.declarations import subject
from tfstage.graph.build.scopes import Scope
from tfstage.graph.syntax.tree import (
    Call,
    Conditional,
    Expr,
    For,
    Get,
    Iterated,
    Literal,
    Object,
    Ref,
    Steps,
    Tuple,
    Wild,
    uses,
)
from tfstage.graph.trace.evaluate import constant

MAX_PATH = 8  # steps that are followed
MAX_PATHS = 64  # parts of one value that are followed apart; past that, all of it is

Path = tuple[str | int | Wild, ...]

_TAKES_A_PATH = re.compile(r"file\w*|templatefile|basename")
_SAME_SHAPE = frozenset({"try", "coalesce", "merge", "tomap", "sensitive", "nonsensitive", "ephemeralasnull"})
_SAME_ELEMENTS = frozenset({"values", "tolist", "concat", "coalescelist", "reverse"})


@dataclass(slots=True, eq=False)
class Binding:
    """An iterator, and through `outer` those around it."""

    key_name: str
    value_name: str
    collection: Expr
    outer: "Binding | None" = None
    key: Key = None  # the element, if only one matters
    pair: bool = False  # `value_name` has `.key` and `.value`, as `each` does


class _Want(NamedTuple):
    expr: Expr
    path: Path
    binding: Binding | None


def sources(
    expr: Expr, path: Path, scope: Scope, binding: Binding | None, builtins: list[Call | Ref] | None = None
) -> Iterator[tuple[str, Path]]:
    """Yield the declarations of `scope` that a part of an expression comes from, each with the part used.

    `builtins` gets the function calls and each `path.*` on the way. The path of a file is then not followed.
    """
    todo = [_Want(expr, path, binding)]
    seen: dict[Expr, set[_Want]] = {}
    while todo:
        want = todo.pop()
        if isinstance(want.expr, Literal):
            continue
        visits = seen.setdefault(want.expr, set())
        if len(visits) >= MAX_PATHS:
            want = want._replace(path=())
        if want in visits:
            continue
        visits.add(want)
        expr, path, binding = want
        if builtins is not None and isinstance(expr, Ref) and expr.root == "path":
            builtins.append(expr)
        if builtins is not None and isinstance(expr, Call):
            builtins.append(expr)
            if takes_a_path(expr):
                todo += [_Want(part, (), binding) for part in expr.parts[1:]]
                continue
        if not isinstance(expr, Ref | Get):
            todo += _parts(expr, path, scope, binding)
            continue
        todo += [_Want(step, (), binding) for step in expr.steps if isinstance(step, Expr)]
        if isinstance(expr, Get):
            todo.append(_Want(expr.base, _join(expr.steps, path, scope, binding), binding))
        elif iterator := _iterator(expr.root, binding):
            todo.append(_element(iterator, expr.root, _join(expr.steps, path, scope, binding)))
        else:
            name, steps = subject(expr)
            if name in scope.module.declarations:
                yield name, _join(steps, path, scope, binding)


def function_of(call: Call) -> str:
    return call.name.removeprefix("core::")


def takes_a_path(call: Call) -> bool:
    """Whether a call's first argument only says where something is."""
    return bool(_TAKES_A_PATH.fullmatch(function_of(call)))


def _parts(expr: Expr, path: Path, scope: Scope, binding: Binding | None) -> Iterable[_Want]:
    parts: Iterable[tuple[Expr, Path]]
    match expr:
        case For():
            return _loop(expr, path, binding)
        case Iterated(name, collection, value):
            return [_Want(value, path, Binding("", name, collection, binding, pair=True))]
        case Object():
            parts = _fields(expr, without_splats(path))
        case Tuple(items) if path and isinstance(path[0], int):
            parts = [(item, path[1:]) for item in items[path[0] : path[0] + 1]]
        case Tuple(items):
            parts = [(item, path[1:]) for item in items]
        case Conditional(condition, results):
            parts = [(condition, ()), *((result, path) for result in results)]
        case Call():
            parts = _call(expr, path, scope, binding)
        case _:
            parts = [(part, ()) for part in getattr(expr, "parts", ())]
    return [_Want(part, inner, binding) for part, inner in parts]


def without_splats(path: Path) -> Path:
    """Drop a path's leading splats. In a value that is not a list, a splat stands for the value itself."""
    while path and path[0] is Wild.SPLAT:
        path = path[1:]
    return path


def _fields(expr: Object, path: Path) -> Iterator[tuple[Expr, Path]]:
    wanted = path[0] if path else Wild.ANY
    for key, value in expr.items:
        yield key, ()
        other = isinstance(key, Literal) and isinstance(key.value, str) and key.value != str(wanted)
        if wanted is Wild.ANY or not (other or wanted is Wild.KEYS):
            yield value, path[1:]


def _call(call: Call, path: Path, scope: Scope, binding: Binding | None) -> list[tuple[Expr, Path]]:
    name, given = call.name, call.parts
    wanted: list[Path] = []
    if name in _SAME_SHAPE:
        wanted = [path] * len(given)
    elif name in _SAME_ELEMENTS and path:
        wanted = [(Wild.ANY, *path[1:])] * len(given)
    elif name in ("one", "element"):
        wanted = [(Wild.ANY, *path)]
    elif name == "lookup" and len(given) > 1:
        wanted = [_join((given[1],), path, scope, binding), (), path]
    parts = list(zip(given, [*wanted, *[()] * len(given)], strict=False))
    if call.expands and parts:
        parts[-1] = (given[-1], (Wild.ANY, *path) if name in _SAME_SHAPE else ())
    if name == "try":  # its result is unknown while any part of an argument is, not just the part used
        parts += [(part, ()) for part in given]
    return parts


def _loop(loop: For, path: Path, outer: Binding | None) -> Iterator[_Want]:
    every = Binding(loop.key_name, loop.value_name, loop.collection, outer)
    yield _Want(loop.collection, (Wild.KEYS,), outer)
    yield from (_Want(part, (), every) for part in (loop.key, loop.condition) if part)
    if loop.key is None:
        yield _Want(loop.value, path[1:], every)
        return
    path = without_splats(path)
    keeps_keys = isinstance(loop.key, Ref) and (loop.key.root, loop.key.steps) == (loop.key_name, ())
    if path and keeps_keys and not isinstance(path[0], Wild):
        yield _Want(
            loop.value,
            path[1:],
            Binding(loop.key_name, loop.value_name, loop.collection, outer, str(path[0])),
        )
    elif path[:1] != (Wild.KEYS,):
        yield _Want(loop.value, path[1:], every)


def _iterator(name: str, binding: Binding | None) -> Binding | None:
    while binding and name not in (binding.key_name, binding.value_name):
        binding = binding.outer
    return binding


def _element(iterator: Binding, name: str, path: Path) -> _Want:
    if name == iterator.key_name or (iterator.pair and path[:1] == ("key",)):
        return _Want(iterator.collection, (Wild.KEYS,), iterator.outer)
    if iterator.pair:
        path = path[1:] if path[:1] == ("value",) else ()
    key = Wild.ANY if iterator.key is None else iterator.key
    return _Want(iterator.collection, (key, *path)[:MAX_PATH], iterator.outer)


def _join(steps: Steps, path: Path, scope: Scope, binding: Binding | None) -> Path:
    """Return the path into a value, given the steps taken from it and the path into their result."""
    taken = [step if isinstance(step, str | Wild) else _index(step, scope, binding) for step in steps]
    return (*taken, *path[steps.count(Wild.SPLAT) :])[:MAX_PATH]


def _index(index: Expr, scope: Scope, binding: Binding | None) -> str | int | Wild:
    key: Key = None
    if isinstance(index, Ref) and (iterator := _iterator(index.root, binding)):
        is_key = index.steps in (("key",), ("index",)) if iterator.pair else index.root == iterator.key_name
        key = iterator.key if is_key else None
    elif not any(isinstance(use, Ref) and _iterator(use.root, binding) for use in uses(index)):
        key = constant(index, scope)
    return Wild.ANY if key is None else key
