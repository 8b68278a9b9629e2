"""The partial evaluator: the values of expressions, as far as they can be told without the engine.

None stands for a value that is not known, and for null. The questions differ in what they may assume:

- `constant` uses the files alone, and never a root variable's value or default.
- `holds` and `keys_of` also use the values that the root's variables are given, but never their defaults.
- `likely_text`, `likely_path` and `checkout_text` guess, and so must not decide what is safe.
"""

import os
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from tfstage.graph.address import Address, Key, ModuleCall
from tfstage.graph.build.declarations import Declaration, subject
from tfstage.graph.build.scopes import Scope
from tfstage.graph.syntax.arguments import unquoted
from tfstage.graph.syntax.tree import (
    Call,
    Conditional,
    Expr,
    Get,
    Literal,
    Object,
    Opaque,
    Ref,
    Steps,
    Template,
    Tuple,
)
from tfstage.graph.trace.definitions import definition_of

# A value that takes more work than this counts as unknown.
MAX_STEPS = 200
MAX_COLLECTION_STEPS = 20_000  # for a question about a whole collection, where each element takes a step
MAX_DEPTH = 200

_Keys = tuple[Key, ...]  # the way to the part of a value that is wanted


def constant(expr: Expr, scope: Scope) -> Key:
    """Return the string or whole number that an expression always is, or None."""
    return _as_key(_Evaluator({}).value(expr, scope))


def holds(expr: Expr | None, scope: Scope, variables: Mapping[str, Any]) -> bool | None:
    """Say whether a condition is true, or return None if the files and the variables do not decide it."""
    evaluator = _Evaluator(variables, fuel=MAX_COLLECTION_STEPS, decides_conditions=True)
    return _as_bool(evaluator.value(expr, scope))


def keys_of(declaration: Declaration, scope: Scope, variables: Mapping[str, Any]) -> Sequence[Key] | None:
    """Return a block's instance keys, or None if the files and the variables do not decide them."""
    if not declaration.repetition:
        return [None]
    expr = declaration.block.get(declaration.repetition)
    found = _Evaluator(variables, fuel=MAX_COLLECTION_STEPS).value(expr, scope)
    if declaration.repetition == "count":
        return range(found) if type(found) is int else None
    if isinstance(found, list | dict) and all(isinstance(key, str) for key in found):
        return sorted(set(found))
    return None


def instances_of(scope: Scope, name: str, variables: Mapping[str, Any]) -> list[Address] | None:
    """Return a block's addresses in every instance of its module, or None if any key is not known."""
    levels = [keys_of(scope.module.declarations[name], scope, variables)]
    where = scope
    while where.call and where.parent:
        levels.insert(0, keys_of(where.call, where.parent, variables))
        where = where.parent
    known = [level for level in levels if level is not None]
    if len(known) < len(levels):
        return None
    return [Address(tuple(map(ModuleCall, scope.path, keys)), name, key) for *keys, key in product(*known)]


def likely_text(expr: Expr, scope: Scope, root: Path) -> str:
    """Return the string that an expression is if variables keep their defaults, or ""."""
    text = _Evaluator({}, guess_from=root).value(expr, scope)
    return text if isinstance(text, str) else ""


def likely_path(expr: Expr, scope: Scope, root: Path) -> str | None:
    """Return the absolute path that an expression names if variables keep their defaults, or None."""
    text = likely_text(expr, scope, root)
    return _absolute(_expand(text), root) if text else None


def checkout_text(expr: Expr, scope: Scope, variables: Mapping[str, Any]) -> str:
    """Return an expression's text with paths that start from the root module, or "" if a part is unknown.

    A root variable that is not among `variables` is taken to keep its default.
    """
    text = _Evaluator(variables, guess_from=Path()).value(expr, scope)
    return text if isinstance(text, str) and "${" not in text else ""


class _Evaluator:
    """Answers one question, with a limited amount of work.

    With `guess_from`, the root module's folder, it also knows `path.*` and guesses the root's variables.
    Only with `decides_conditions` does it work out operators and conditionals. A guess must never choose a
    branch, because the callers that look for paths follow both.
    """

    def __init__(
        self,
        variables: Mapping[str, Any],
        *,
        guess_from: Path | None = None,
        decides_conditions: bool = False,
        fuel: int = MAX_STEPS,
    ) -> None:
        self._variables = variables
        self._root = guess_from
        self._decides_conditions = decides_conditions
        self._fuel = fuel
        self._depth = 0

    def value(self, expr: Expr | None, scope: Scope, path: _Keys = ()) -> Any:
        """Return the part of an expression's value that `path` leads to.

        A list may have unknown elements. A whole object has only its keys: `path` reaches its values.
        """
        if not self._fuel or self._depth >= MAX_DEPTH:
            return None
        self._fuel -= 1
        self._depth += 1
        found = self._part(expr, scope, path) if path else self._whole(expr, scope)
        self._depth -= 1
        return found

    def _part(self, expr: Expr | None, scope: Scope, path: _Keys) -> Any:
        step, rest = path[0], path[1:]
        match expr:
            case Ref():
                return self._reference(expr, scope, path)
            case Get(base, steps):
                return self.value(base, scope, self._path(steps, scope) + path)
            case Object() if step is not None:
                return self.value(_literal_fields(expr).get(str(step)), scope, rest)
            case Tuple(parts) if isinstance(step, int) and 0 <= step < len(parts):
                return self.value(parts[step], scope, rest)
        return None

    def _whole(self, expr: Expr | None, scope: Scope) -> Any:
        match expr:
            case Literal(value):
                return value
            case Ref():
                return self._reference(expr, scope, ())
            case Get(base, steps):
                return self.value(base, scope, self._path(steps, scope))
            case Tuple(parts):
                return [self.value(part, scope) for part in parts]
            case Object(items):
                keys = [self.value(key, scope) for key, _ in items]
                return dict.fromkeys(keys) if all(isinstance(key, str) for key in keys) else None
            case Template(parts):
                pieces = [_as_key(self.value(part, scope)) for part in parts]
                return None if None in pieces else "".join(map(str, pieces))
            case Call("toset" | "tomap", [inner], False):
                return self.value(inner, scope)
            case Call("pathexpand" | "abspath" as name, [argument]) if self._root:
                text = self.value(argument, scope)
                if isinstance(text, str):
                    return _expand(text) if name == "pathexpand" else _absolute(text, self._root)
            case Opaque(parts, operator) | Call(operator, parts, False) if self._decides_conditions:
                return _operate(operator, [self.value(part, scope) for part in parts])
            case Conditional(condition, [if_true, if_false]) if self._decides_conditions:
                chosen = _as_bool(self.value(condition, scope))
                if chosen is not None:
                    return self.value(if_true if chosen else if_false, scope)
        return None

    def _path(self, steps: Steps, scope: Scope) -> _Keys:
        """Turn steps into keys. A splat or an unknown index becomes None, which leads to no value."""
        path: list[Key] = []
        for step in steps:
            if isinstance(step, Expr):
                path.append(_as_key(self.value(step, scope)))
            else:
                path.append(step if isinstance(step, str) else None)
        return tuple(path)

    def _reference(self, ref: Ref, scope: Scope, path: _Keys) -> Any:
        if self._root and ref.root in ("path", "terraform") and ref.steps:
            known = {"module": scope.folder, "root": ".", "cwd": str(self._root), "workspace": "${workspace}"}
            return known.get(str(ref.steps[0]))
        name, steps = subject(ref)
        declaration = scope.module.declarations.get(name)
        if not declaration or ref.root not in ("local", "var", "module"):
            return None
        path = self._path(steps, scope) + path
        if ref.root == "module":
            if declaration.repetition or not path or path[0] is None:
                return None
            scope, name, path = scope.children[name], f"output.{path[0]}", path[1:]
        if ref.root == "var" and not scope.parent:
            found = self._guess(name, scope, path) if self._root else self._given(name, path)
        else:
            definition = definition_of(scope, name)
            found = self.value(definition.expr, definition.scope, path) if definition else None
        if ref.root == "var" and not self._root:
            return _converted(found, _type_at(unquoted(declaration.block.get("type")), path))
        return found

    def _given(self, variable: str, path: _Keys) -> Any:
        """Return a part of the value that a root variable is given. Its default never counts.

        Only a condition gets a string. Elsewhere it could become an instance key, and it may be a secret.
        """
        value = self._variables.get(variable.removeprefix("var."))
        for step in path:
            value = value.get(step) if isinstance(value, dict) else None
        return None if isinstance(value, str) and not self._decides_conditions else value

    def _guess(self, variable: str, root: Scope, path: _Keys) -> Key:
        """Return a root variable's given text, or else its default, or else a placeholder."""
        given = _as_key(self._variables.get(variable.removeprefix("var.")))
        if given is not None and not path:
            return str(given)
        definition = definition_of(root, variable)
        if definition and (default := _as_key(self.value(definition.expr, root, path))) is not None:
            return default
        # Two paths built from the same variable are equal, whatever its value is.
        return f"${{{variable}{path}}}"


def _operate(operator: str, values: Sequence[Any]) -> bool | None:
    """Apply a logical operator, a comparison or contains() to values of which some may be unknown."""
    truths = list(map(_as_bool, values))
    match operator, values:
        case "!", [_] if None not in truths:
            return not truths[0]
        case "&&" | "||", [_, _]:
            deciding = operator == "||"
            if deciding in truths:
                return deciding
            return None if None in truths else not deciding
        case "==" | "!=", [str(), str()] | [bool(), bool()]:
            return bool(values[0] == values[1]) == (operator == "==")
        case "contains", [list(known), str(one)] if all(isinstance(item, str) for item in known):
            return one in known
    return None


def _type_at(type_: Expr | None, path: _Keys) -> Expr | None:
    """Return the type that a variable declares for one part of its value, or None if it declares none."""
    for step in path:
        match type_:
            case Call("list" | "map", [element]):
                type_ = element
            case Call("tuple", [Tuple(parts)]) if isinstance(step, int) and 0 <= step < len(parts):
                type_ = parts[step]
            case Call("object", [Object() as attributes]):
                type_ = _literal_fields(attributes).get(str(step))
            case _:
                return None
        if isinstance(type_, Call) and type_.name == "optional" and type_.parts:
            type_ = type_.parts[0]
    return type_


def _converted(value: Any, type_: Expr | None) -> Any:
    """Return a value as a variable of this type holds it, or None if the result is in doubt."""
    match type_, value:
        case Ref("bool"), _:
            return _as_bool(value)
        case Ref("string"), bool() | int():
            return str(value).lower()
        case Ref("number"), str():
            return None
        case Call("list" | "set", [element]), list():
            return [_converted(item, element) for item in value]
        case Call("object", [Object() as attributes]), dict():
            # The engine adds the optional attributes and drops those that are not declared.
            return value if value.keys() == _literal_fields(attributes).keys() else None
    return value


def _literal_fields(expr: Object) -> dict[str, Expr]:
    """Return an object's values by key. Return none if a key is computed, since it may replace any other."""
    fields = {}
    for key, value in expr.items:
        if not isinstance(key, Literal):
            return {}
        fields[str(key.value)] = value
    return fields


def _as_key(value: object) -> Key:
    return value if isinstance(value, str | int) and not isinstance(value, bool) else None


def _as_bool(value: object) -> bool | None:
    """Read a boolean or its text, since plan JSON has a -var as it was typed."""
    if isinstance(value, bool):
        return value
    if value in ("true", "false"):
        return value == "true"
    return None


def _expand(text: str) -> str:
    return os.path.expanduser(text) if text.startswith("~/") else text  # noqa: PTH111 (never raises)


def _absolute(text: str, root: Path) -> str:
    return os.path.normpath(root / text)
