"""Which files of the checkout, and which data sources, a block's arguments take their values from."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product, zip_longest
from typing import Any

from tfstage.graph.build.declarations import Declaration, subject
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import DataRead, FileRead
from tfstage.graph.syntax.tree import Call, Conditional, Expr, Literal, Ref, Template, uses
from tfstage.graph.trace.definitions import definition_of
from tfstage.graph.trace.evaluate import checkout_text, keys_of
from tfstage.graph.trace.flow import function_of, takes_a_path
from tfstage.graph.trace.origins import calls_behind, data_behind

_MOST_STEPS = 100
_MOST_PATTERNS = 1000


def files_of(scope: Scope, declaration: Declaration, variables: Mapping[str, Any]) -> Iterator[FileRead]:
    for argument, expr, where, owner in _expressions(scope, declaration):
        found = list(calls_behind(expr, where, owner))
        calls = [call for call, _, _ in found]
        documents, secrets = _inside(calls, "yamldecode"), _inside(calls, "sensitive")
        for call, written_in, each in found:
            name = function_of(call)
            is_listed = name in ("fileset", "fileexists")
            for pattern in _Paths(variables).read_by(call, written_in, each):
                if name == "templatefile" or call in documents:
                    yield FileRead(argument, pattern, "document", is_listed)
                else:
                    yield FileRead(argument, pattern, "secret" if call in secrets else "text", is_listed)


def data_reads_of(scope: Scope, declaration: Declaration) -> Iterator[DataRead]:
    for argument, expr, where, owner in _expressions(scope, declaration):
        if all(function_of(call) != "sensitive" for call, _, _ in calls_behind(expr, where, owner)):
            yield from (DataRead(argument, *part) for part in data_behind(expr, where, owner))


def _expressions(scope: Scope, block: Declaration) -> Iterator[tuple[str, Expr, Scope, Declaration]]:
    """Yield a block's arguments, and the count or for_each of each module call around the block."""
    yield from ((argument, expr, scope, block) for argument, expr in block.arguments)
    while scope.parent and (call := scope.call):
        scope = scope.parent
        yield from ((name, expr, scope, call) for name, expr in call.arguments if name == call.repetition)


def _inside(calls: Iterable[Call], function: str) -> set[Ref | Call]:
    return {inner for call in calls if function_of(call) == function for inner in uses(call)}


class _Paths:
    """Paths as globs from the root module. A `*` stands for a part that cannot be told."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables, self._fuel = variables, iter(range(_MOST_STEPS, 0, -1))

    def read_by(self, call: Call, scope: Scope, owner: Declaration | None) -> set[str]:
        """Return the globs of the files that a function call reads.

        A glob that matches all of a folder above the modules is left out: plans and logs are written there.
        """
        name = function_of(call)
        if not (takes_a_path(call) and call.parts) or name == "basename":
            return set()
        paths = [path for path in self._globs(call.parts[0], scope, owner) if not path.startswith(("/", "~"))]
        if name == "fileset":
            text = checkout_text(call.parts[-1], scope, self._variables).replace("[^", "[!")
            paths = [f"{path}/{inner}" for path in paths for inner in _alternatives(text) if inner]
        return {os.path.normpath(path) for path in paths if path.strip("*./")}

    def _globs(self, expr: Expr | None, scope: Scope, owner: Declaration | None) -> list[str]:
        if not (expr and next(self._fuel, 0)):
            return ["*"]
        match expr:
            case Conditional(_, results):
                return [path for result in results for path in self._globs(result, scope, owner)]
            case Call("abspath", [inner]):
                return self._globs(inner, scope, owner)
            case Call("format", [Literal(str(text)), *given]):
                pairs = zip_longest(map(Literal, re.split("%[svd]", text)), given)
                return self._globs(Template([part for pair in pairs for part in pair if part]), scope, owner)
            case Template(parts):
                choices = islice(product(*(self._globs(p, scope, owner) for p in parts)), _MOST_PATTERNS)
                return [re.sub(r"\*+", "*", "".join(choice)) for choice in choices]
            case Literal(""):
                return [""]
            case Ref("each", ("key",)) if owner and (keys := keys_of(owner, scope, self._variables)):
                return [glob.escape(str(key)) for key in keys]
            case Ref("local" | "var", [str()]):
                definition = definition_of(scope, subject(expr)[0])
                if definition and not definition.is_default:
                    return self._globs(definition.expr, definition.scope, definition.call)
        text = glob.escape(checkout_text(expr, scope, self._variables))
        return [text, "*"] if text and self._is_a_default(expr, scope) else [text or "*"]

    def _is_a_default(self, expr: Expr, scope: Scope) -> bool:
        """Whether an expression is a root variable, or a part of one, that may not keep its default."""
        match expr:
            case Ref("var", [name, *steps]) if not scope.parent:
                return bool(steps) or name not in self._variables
        return False


def _alternatives(pattern: str) -> list[str]:
    """Expand each `{a,b}` of a pattern, which fileset() knows and Python's glob does not."""
    if not (found := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    return [one for choice in found[1].split(",") for one in _alternatives(before + choice + after)]
