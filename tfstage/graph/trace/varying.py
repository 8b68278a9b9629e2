"""Which arguments differ from one plan to the next by nature: the plan's time, and the checkout's path."""

from collections.abc import Iterator

from tfstage.graph.build.declarations import Declaration
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Kind
from tfstage.graph.syntax.arguments import Argument, fields, flatten
from tfstage.graph.syntax.tree import Expr, Tuple
from tfstage.graph.trace.flow import WATCHED, Path, sources
from tfstage.graph.trace.reads import each_of

_TIME = frozenset({"plantimestamp"})
_TIME_OR_PLACE = _TIME | {"abspath", "pathexpand", "path.cwd"}

_Step = tuple[Expr | None, Path, Scope, Declaration | None, frozenset[str]]


def varying_arguments(scope: Scope, declaration: Declaration) -> Iterator[str]:
    """Dotted paths. Each element of a list that is written out counts by itself, under its index."""
    block = declaration.block
    arguments = [found for name, given in block.attributes.items() for found in _elements(name, given.value)]
    arguments += flatten(block, block.attributes)
    return (path for path, expr in arguments if _varies(expr, scope, declaration))


def _elements(path: str, value: Expr) -> list[Argument]:
    if isinstance(value, Tuple):
        return [found for at, part in enumerate(value.parts) for found in _elements(f"{path}.{at}", part)]
    return fields(path, value)


def _varies(start: Expr, scope: Scope, owner: Declaration) -> bool:
    todo: list[_Step] = [(start, (), scope, owner, _TIME_OR_PLACE)]
    seen = set()
    while todo:
        expr, path, where, block, watched = todo.pop()
        for name, part in sources(expr, path, where, each_of(block, None), watched) if expr else ():
            if name == WATCHED:
                return True
            if (visit := (where, name, part, watched)) not in seen:
                seen.add(visit)
                todo += _definitions(*visit)
    return False


def _definitions(scope: Scope, name: str, path: Path, watched: frozenset[str]) -> Iterator[_Step]:
    declaration = scope.module.declarations[name]
    inner = path[1:] if declaration.repetition else path
    if declaration.kind is Kind.LOCAL:
        yield declaration.block.get("value"), path, scope, None, watched
    elif scope.parent and name in scope.inputs:
        yield scope.inputs[name].block.get("value"), path, scope.parent, scope.call, watched
    elif child := scope.children.get(name):
        named = [output for output in child.outputs if (output.partition(".")[2],) == inner[:1]]
        for output in named or child.outputs:
            yield child.module.declarations[output].block.get("value"), inner[1:], child, None, watched
    else:
        for argument, expr in declaration.arguments:
            attribute = argument.partition(".")[0]
            if inner[:1] in ((), (attribute,)) or (attribute, *inner[:1]) == ("input", "output"):
                yield expr, (), scope, declaration, watched
            elif declaration.kind is Kind.DATA:  # what it finds at a path does not depend on that path
                yield expr, (), scope, declaration, _TIME
