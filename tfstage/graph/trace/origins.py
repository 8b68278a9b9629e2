"""Where an argument's value comes from: other blocks, functions, the plan's time and the checkout's path."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from tfstage.graph.address import Key
from tfstage.graph.build.declarations import Declaration
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Kind, Origins
from tfstage.graph.syntax.arguments import values_at
from tfstage.graph.syntax.tree import Call, Expr, Ref, Tuple, Wild
from tfstage.graph.trace.definitions import definition_of, outputs_meant
from tfstage.graph.trace.evaluate import checkout_text
from tfstage.graph.trace.flow import Path as ValuePath
from tfstage.graph.trace.flow import function_of, sources, takes_a_path
from tfstage.graph.trace.reads import each_of

_BLOCKS = (Kind.RESOURCE, Kind.DATA, Kind.EPHEMERAL)
_PLACES = ("abspath", "pathexpand")
_CALLED = re.compile(r"\b(\w+) *\(")
_KEEPS_TEXT = re.compile(
    r"abspath|pathexpand|plantimestamp|file|(?:json|yaml)(?:en|de)code|format|join|chomp|trimspace"
    r"|try|coalesce|merge|concat|flatten|lookup|to(?:list|map|set|string)|(?:non)?sensitive"
)


class _Want(NamedTuple):
    expr: Expr | None
    path: ValuePath
    scope: Scope
    owner: Declaration | None  # the block whose `each` it sees
    locates: bool = False  # it only says where something is, and what is found there does not depend on that


def origins_of(scope: Scope, declaration: Declaration, steps: Sequence[str | int], root: Path) -> Origins:
    """Find where one value of a block's object comes from. `steps` lead to the value as plan JSON has it."""
    start = (
        _Want(expr, _value_path(expr, rest), scope, declaration)
        for expr, rest in values_at(declaration.block, steps)
    )
    blocks, functions, placed = set[str](), set[str](), False
    for found, want in _walk(start, through=_BLOCKS):
        if isinstance(found, str):
            blocks.add(want.scope.prefix + found)
        elif isinstance(found, Ref):  # a module's path is absolute if TF_DATA_DIR is
            is_module = found.steps == ("module",) and want.scope.folder[:1] == "/"
            placed |= (found.steps == ("cwd",) or is_module) and not want.locates
        else:
            called = _functions(found, want, root)
            functions |= called | ({"?"} if want.locates else set())  # A data source may do anything with it.
            placed |= not (called.isdisjoint(_PLACES) or (want.locates and function_of(found) in _PLACES))
    reshaped = not all(map(_KEEPS_TEXT.fullmatch, functions))
    return Origins(frozenset(blocks), "plantimestamp" in functions, placed, reshaped)


def calls_behind(
    expr: Expr, scope: Scope, owner: Declaration
) -> Iterator[tuple[Call, Scope, Declaration | None]]:
    """Yield the function calls that an expression's value comes from.

    Each comes with its scope and the block whose `each` it sees. The search does not enter another resource,
    which answers for its own calls.
    """
    for found, want in _walk([_Want(expr, (), scope, owner)], through=(Kind.DATA,)):
        if isinstance(found, Call):
            yield found, want.scope, want.owner


def data_behind(
    expr: Expr, scope: Scope, owner: Declaration
) -> Iterator[tuple[str, Key, tuple[str | int, ...]]]:
    """Yield each data source that an expression's value comes from, with the instance and the part used."""
    for found, want in _walk([_Want(expr, (), scope, owner)], through=()):
        if isinstance(found, str) and found.startswith("data.") and not want.locates:
            key, path = None, want.path
            if want.scope.module.declarations[found].repetition and path:
                key, path = None if isinstance(path[0], Wild) else path[0], path[1:]
            known = takewhile(lambda step: not isinstance(step, Wild), path)
            yield want.scope.prefix + found, key, tuple(s for s in known if not isinstance(s, Wild))


def _value_path(expr: Expr, steps: Sequence[str | int]) -> ValuePath:
    """Turn steps into plan JSON into a path into an argument's expression.

    Plan JSON sorts a set, so an index is followed only into an argument that is written as a list.
    """
    path: list[str | int | Wild] = []
    for at, step in enumerate(steps):
        is_followed = isinstance(step, str) or (at == 0 and isinstance(expr, Tuple))
        path.append(step if is_followed else Wild.SPLAT)
    return tuple(path)


def _walk(start: Iterable[_Want], *, through: Container[Kind]) -> Iterator[tuple[str | Call | Ref, _Want]]:
    """Yield the resources, function calls and `path.*` behind some values, each with where it was met."""
    todo, seen = list(start), set[object]()
    while todo:
        want = todo.pop()
        if not want.expr or (visit := want._replace(owner=None)) in seen:
            continue
        seen.add(visit)
        builtins: list[Call | Ref] = []
        for name, path in sources(want.expr, want.path, want.scope, each_of(want.owner, None), builtins):
            if (kind := want.scope.module.declarations[name].kind) not in _BLOCKS:
                todo += _definitions(want, name, path)
                continue
            yield name, want._replace(path=path)
            if kind in through:
                todo += _arguments(want, name, path)
        for found in builtins:
            yield found, want
            if isinstance(found, Call) and takes_a_path(found):
                todo += [want._replace(expr=part, path=(), locates=True) for part in found.parts[:1]]


def _definitions(want: _Want, name: str, path: ValuePath) -> Iterator[_Want]:
    """Yield the expressions behind a part of a local, of a variable or of a module call's outputs."""
    if child := want.scope.children.get(name):
        if want.scope.module.declarations[name].repetition:
            path = path[1:]
        found = [definition_of(child, output) for output in outputs_meant(child, path[:1])]
        path = path[1:]
    else:
        found = [definition_of(want.scope, name)]
    for definition in found:
        if definition and not definition.is_default:
            yield _Want(definition.expr, path, definition.scope, definition.call, want.locates)


def _arguments(want: _Want, name: str, path: ValuePath) -> Iterator[_Want]:
    declaration = want.scope.module.declarations[name]
    wanted = (path[1:] if declaration.repetition else path)[:1]
    for argument, expr in declaration.arguments:
        attribute = argument.partition(".")[0]
        repeated = wanted in ((), (attribute,)) or (attribute, *wanted) == ("input", "output")
        if repeated or declaration.kind is Kind.DATA:
            yield _Want(expr, (), want.scope, declaration, want.locates or not repeated)


def _functions(call: Call, want: _Want, root: Path) -> set[str]:
    """Return the name of a call's function, with those that its template calls. "?" stands for any."""
    name = function_of(call)
    if name != "templatefile" or not call.parts:
        return {name}
    file = root / checkout_text(call.parts[0], want.scope, {})
    return set(_CALLED.findall(file.read_text("utf-8", "replace"))) if file.is_file() else {"?"}
