"""Links that no reference shows: a provider reads a file at a path where a resource writes one."""

import re
from collections.abc import Iterator
from pathlib import Path

from tfstage.graph.address import parse_address
from tfstage.graph.build.declarations import Declaration
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Kind, Node, Read, closure
from tfstage.graph.syntax.tree import Call, Conditional, Expr, Literal, Ref, Tuple, uses
from tfstage.graph.trace.definitions import definition_of, outputs_meant
from tfstage.graph.trace.evaluate import likely_path
from tfstage.graph.trace.flow import sources

# The argument that says where a resource writes, and where it writes without one.
_WRITERS = {
    "local_file": ("filename", None),
    "local_sensitive_file": ("filename", None),
    "kind_cluster": ("kubeconfig_path", Literal("~/.kube/config")),
}
_NAMES_A_FILE = re.compile(r"(config_paths?|kubeconfig|kubeconfig_path|filename)$")
_READERS = frozenset({"file", "filebase64", "templatefile"})


def link_files(nodes: dict[str, Node], scopes: list[Scope], root: Path) -> dict[str, set[Read]]:
    """Make each provider depend on the resources that write the files it reads, and return those reads.

    An edge that would close a cycle is left out.
    """
    writers: dict[str, list[str]] = {}
    providers = []
    for scope in scopes:
        for name, declaration in scope.module.declarations.items():
            if declaration.kind is Kind.PROVIDER:
                providers.append((scope, nodes[scope.prefix + name], declaration))
            elif declaration.kind is Kind.RESOURCE and declaration.block.labels[0] in _WRITERS:
                argument, default = _WRITERS[declaration.block.labels[0]]
                for path in _paths(declaration.block.get(argument) or default, scope, root):
                    writers.setdefault(path, []).append(scope.prefix + name)
    if not writers:
        return {}
    reads: dict[str, set[Read]] = {}
    needs = {name: node.values | node.waits for name, node in nodes.items()}
    for scope, node, declaration in providers:
        for argument, expr in declaration.arguments:
            for path in sorted({*_paths(expr, scope, root), *_files_read(expr, scope, root)}):
                for writer in writers.get(path, ()):
                    if node.name not in closure([writer], needs):
                        node.values |= {writer}
                        needs[node.name] |= {writer}
                        reads.setdefault(node.name, set()).add(Read(parse_address(writer), None, argument))
    return reads


def paths_read(scope: Scope, declaration: Declaration, root: Path) -> set[str]:
    """Return the kubeconfigs or the file that a block names, and the files that its arguments read."""
    named = (expr for argument, expr in declaration.arguments if _NAMES_A_FILE.search(argument))
    found = {path for expr in named for path in _paths(expr, scope, root)}
    return found | {path for _, expr in declaration.arguments for path in _files_read(expr, scope, root)}


def _paths(expr: Expr | None, scope: Scope, root: Path) -> Iterator[str]:
    """Yield the paths that a value may be or may list."""
    todo, seen = [(expr, scope)], set()
    while todo:
        value, where = item = todo.pop()
        if value is None or item in seen:
            continue
        seen.add(item)
        if path := likely_path(value, where, root):
            yield path
        elif isinstance(value, Tuple | Conditional) or (
            isinstance(value, Call) and value.name in ("try", "coalesce")
        ):
            todo += [(part, where) for part in value.parts]
        elif isinstance(value, Ref):
            todo += _definitions(value, where)


def _files_read(expr: Expr, scope: Scope, root: Path) -> Iterator[str]:
    """Yield the paths that `file()` reads in an expression, or in the definitions behind it."""
    todo, seen = [(expr, scope)], set()
    while todo:
        value, where = item = todo.pop()
        if item not in seen:
            seen.add(item)
            todo += _definitions(value, where)
            for use in uses(value):
                if isinstance(use, Call) and use.name in _READERS and use.parts:
                    yield from _paths(use.parts[0], where, root)


def _definitions(expr: Expr, scope: Scope) -> Iterator[tuple[Expr, Scope]]:
    """Yield the expressions behind the locals, variables and module outputs that an expression uses."""
    for name, path in sources(expr, (), scope, None):
        if child := scope.children.get(name):
            found = [definition_of(child, output) for output in outputs_meant(child, path[:2])]
        else:
            found = [definition_of(scope, name)]
        for definition in found:
            if definition:
                yield definition.expr, definition.scope
