"""The instances of a block, where the files and the root's variables alone decide them."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from tfstage.graph.address import Address, Key, ModuleCall
from tfstage.graph.build.declarations import Declaration, subject
from tfstage.graph.build.scopes import Scope
from tfstage.graph.syntax.tree import Call, Expr, Object, Ref, Tuple
from tfstage.graph.trace.constants import constant

_MOST_STEPS = 20


def literal_instances(scope: Scope, name: str, variables: Mapping[str, Any]) -> list[Address] | None:
    levels, where = [keys_of(scope.module.declarations[name], scope, variables)], scope
    while where.call and where.parent:
        levels.insert(0, keys_of(where.call, where.parent, variables))
        where = where.parent
    if None in levels:
        return None
    return [
        Address(tuple(map(ModuleCall, scope.path, keys)), name, key)
        for *keys, key in product(*(level or () for level in levels))
    ]


def keys_of(declaration: Declaration, scope: Scope, variables: Mapping[str, Any]) -> Sequence[Key] | None:
    if not declaration.repetition:
        return [None]
    expr = declaration.block.attributes[declaration.repetition].value
    found = _value(expr, scope, variables, _MOST_STEPS)
    if declaration.repetition == "count":
        return range(found) if type(found) is int else None
    if isinstance(found, list | dict) and all(isinstance(key, str) for key in found):
        return sorted(set(found))
    return None


def _value(expr: Expr | None, scope: Scope, variables: Mapping[str, Any], steps: int) -> Any:
    """A number, or a collection as its keys. None stands for what is not known."""
    match expr:
        case Call("toset" | "tomap", [inner]):
            return _value(inner, scope, variables, steps)
        case Tuple(parts):
            return [constant(part, scope) for part in parts]
        case Object(items):
            return [constant(key, scope) for key, _ in items]
        case Ref("local" | "var", [str(short)]) if steps and subject(expr)[0] in scope.module.declarations:
            name = subject(expr)[0]
            if scope.parent and name in scope.inputs:
                return _value(scope.inputs[name].block.get("value"), scope.parent, variables, steps - 1)
            if expr.root == "var" and not scope.parent:
                return variables.get(short)
            block = scope.module.declarations[name].block
            return _value(block.get("value") or block.get("default"), scope, variables, steps - 1)
    return constant(expr, scope) if expr else None
