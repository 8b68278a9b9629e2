"""Where the value of a local, a variable or a module's output is written."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tfstage.graph.build.declarations import Declaration, subject
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Kind
from tfstage.graph.syntax.tree import Expr, Literal, Ref


class Definition(NamedTuple):
    """The expression that gives a name its value."""

    expr: Expr
    scope: Scope  # the scope that the expression is written in
    call: Declaration | None = None  # for a module's input, the module call whose `each` the expression sees
    is_default: bool = False  # in the root module, a run may give the variable another value


def definition_of(scope: Scope, name: str) -> Definition | None:
    """Find the expression behind `local.NAME`, `var.NAME` or `output.NAME` of a scope.

    A variable is defined by the argument of the module call, or else by its default. Return None for a
    variable that has neither, and for any other name.
    """
    declaration = scope.module.declarations.get(name)
    if not declaration:
        return None
    if declaration.kind in (Kind.LOCAL, Kind.OUTPUT):
        value = declaration.block.get("value")
        return Definition(value, scope) if value else None
    if declaration.kind is not Kind.VARIABLE:
        return None
    if scope.parent and name in scope.inputs:
        given = scope.inputs[name].block.attributes["value"].value
        return Definition(given, scope.parent, scope.call)
    default = declaration.block.get("default")
    return Definition(default, scope, is_default=True) if default else None


def outputs_meant(child: Scope, steps: Iterable[object]) -> list[str]:
    """Return the outputs of a called module that these steps name, or every output if they name none."""
    names = [f"output.{step}" for step in steps if isinstance(step, str)]
    return [name for name in names if name in child.module.declarations] or child.outputs


def plain_value(expr: Expr | None, scope: Scope, variables: Mapping[str, Any]) -> Any:
    """Return the literal or the root variable's value that an expression stands for, or else `...`."""
    seen = set[tuple[str, str]]()
    while isinstance(expr, Ref):
        name, steps = subject(expr)
        if steps or (scope.prefix, name) in seen:
            break
        if expr.root == "var" and not scope.parent:
            return variables.get(name.removeprefix("var."), ...)
        seen.add((scope.prefix, name))
        if not (definition := definition_of(scope, name)):
            break
        expr, scope = definition.expr, definition.scope
    return expr.value if isinstance(expr, Literal) else ...
