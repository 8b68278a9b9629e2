"""Answers a graph's questions about its source files, when they are first asked."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tfstage.graph.address import Address
from tfstage.graph.build.declarations import Declaration
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import DataRead, FileRead, Origins, Place, Read
from tfstage.graph.syntax.arguments import literal_strings
from tfstage.graph.syntax.files import lines_at
from tfstage.graph.syntax.tree import Literal
from tfstage.graph.trace.definitions import plain_value
from tfstage.graph.trace.evaluate import holds, instances_of
from tfstage.graph.trace.files import data_reads_of, files_of
from tfstage.graph.trace.kubeconfig import paths_read
from tfstage.graph.trace.origins import origins_of
from tfstage.graph.trace.reads import Tracer
from tfstage.graph.trace.scripts import script_of


class _Block(NamedTuple):
    scope: Scope
    declaration: Declaration


class Lookup:
    """Answers what a node reads and where it is written, and remembers the answers."""

    def __init__(
        self,
        root: Path,
        scopes: list[Scope],
        imports: Mapping[str, list[tuple[Scope, Declaration]]],
        file_reads: Mapping[str, set[Read]],
    ) -> None:
        self._root, self._scopes, self._imports, self._file_reads = root, scopes, imports, file_reads
        self._tracer, self._scripts = Tracer(), dict[str, str]()
        self._reads: dict[str, frozenset[Read]] = {}

    def reads(self, name: str) -> frozenset[Read]:
        if name not in self._reads:
            found = set(self._file_reads.get(name, ()))
            for scope, declaration, owner in self._expressions(name):
                found.update(self._tracer.reads(scope, declaration, owner))
            self._reads[name] = frozenset(found)
        return self._reads[name]

    def literals(self, name: str) -> Mapping[str, str]:
        block = self._block(name)
        return literal_strings(block.declaration.arguments) if block else {}

    def arguments(self, name: str) -> list[str]:
        block = self._block(name)
        return [path for path, _ in block.declaration.arguments] if block else []

    def value_of(self, name: str, argument: str, variables: Mapping[str, Any]) -> Any:
        block = self._block(name)
        expr = dict(block.declaration.arguments).get(argument) if block else None
        return plain_value(expr, block.scope, variables) if block else ...

    def origins(self, name: str, steps: Sequence[str | int]) -> Origins:
        block = self._block(name)
        return origins_of(block.scope, block.declaration, steps, self._root) if block else Origins()

    def files(self, name: str, variables: Mapping[str, Any]) -> set[FileRead]:
        block = self._block(name)
        return set(files_of(block.scope, block.declaration, variables)) if block else set()

    def data_reads(self, name: str) -> set[DataRead]:
        block = self._block(name)
        return set(data_reads_of(block.scope, block.declaration)) if block else set()

    def instances(self, name: str, variables: Mapping[str, Any]) -> list[Address] | None:
        return instances_of(*self._declared[name], variables) if name in self._declared else None

    def prevents_destroy(self, name: str, variables: Mapping[str, Any]) -> bool | None:
        scope, local = self._declared[name]
        return holds(scope.module.declarations[local].lifecycle("prevent_destroy"), scope, variables)

    def paths(self, name: str) -> set[str]:
        block = self._block(name)
        return paths_read(block.scope, block.declaration, self._root) if block else set()

    def script(self, name: str) -> str:
        if name not in self._scripts:
            block = self._block(name)
            self._scripts[name] = script_of(block.scope, block.declaration, self._root) if block else ""
        return self._scripts[name]

    def place_of(self, name: str, argument: str) -> Place | None:
        if not (own := self._block(name)):
            return None
        block, first = own.declaration.block, argument.partition(".")[0]
        found = block.attributes.get(first) or next(iter(block.nested(first)), None)
        if not found:
            return None
        last = re.compile(rf'\b{re.escape(argument.rpartition(".")[2])}"?\s*[=:]')
        for number, text in enumerate(lines_at(self._root, found.place), found.place.line):
            if last.search(text):
                return found.place._replace(line=number)
        return found.place

    def attribute_names(self) -> set[str]:
        names: set[str] = set()
        for scope in self._scopes:
            for declaration in (*scope.module.declarations.values(), *scope.inputs.values()):
                steps = [step for ref in declaration.values for step in ref.steps]
                names.update(step for step in steps if isinstance(step, str))
                names.update(str(step.value) for step in steps if isinstance(step, Literal))
        return names

    def at(self, file: str, line: int) -> list[str]:
        written = self._written.get(self._real(file), ())
        return list(dict.fromkeys(name for place, name in written if place.line <= line <= place.end_line))

    def _block(self, name: str) -> _Block | None:
        if name not in self._declared:
            return None
        scope, local = self._declared[name]
        return _Block(scope, scope.module.declarations[local])

    def _expressions(self, name: str) -> Iterator[tuple[Scope, Declaration, Declaration | None]]:
        """Yield a node's own declaration, then the module arguments and import blocks that feed it.

        Each comes with the scope that it is written in and the block whose `each` it sees.
        """
        if name not in self._declared:
            return
        scope, local = self._declared[name]
        declaration = scope.module.declarations[local]
        yield scope, declaration, declaration
        if scope.parent and local in scope.inputs:
            yield scope.parent, scope.inputs[local], scope.call
        if (child := scope.children.get(local)) and not child.folder:
            yield from ((scope, given, declaration) for given in child.inputs.values())
        yield from ((where, block, block) for where, block in self._imports.get(name, ()))

    @cached_property
    def _declared(self) -> dict[str, tuple[Scope, str]]:
        return {s.prefix + name: (s, name) for s in self._scopes for name in s.module.declarations}

    @cached_property
    def _written(self) -> dict[str, list[tuple[Place, str]]]:
        by_file: dict[str, list[tuple[Place, str]]] = {}
        for name, (scope, local) in self._declared.items():
            for place in self._places(name, scope, local):
                by_file.setdefault(place.file, []).append((place, name))
        by_real_path: dict[str, list[tuple[Place, str]]] = {}
        for file, written in by_file.items():
            by_real_path.setdefault(self._real(file), []).extend(written)
        return by_real_path

    def _places(self, name: str, scope: Scope, local: str) -> Iterator[Place]:
        places = [scope.module.declarations[local].block.place, *scope.module.places.get(local, ())]
        if (child := scope.children.get(local)) and child.folder:
            # The lines of a call's arguments belong to its variables, not to the call.
            given = [
                item.block.place for key, item in child.inputs.items() if key in child.module.declarations
            ]
            places = [part for place in places for part in _without(place, given)]
            if child.call:
                places += [
                    a.place for key, a in child.call.block.attributes.items() if key in ("count", "for_each")
                ]
        yield from places
        if local in scope.inputs:
            yield scope.inputs[local].block.place
        yield from (block.block.place for _, block in self._imports.get(name, ()))

    def _real(self, file: str) -> str:
        """Return a file's absolute path, with links resolved in its folder only.

        The engine spells a module's folder in several ways, but never follows a link to a file.
        """
        path = self._root / file
        return f"{os.path.realpath(path.parent)}/{path.name}"


def _without(place: Place, holes: list[Place]) -> Iterator[Place]:
    line = place.line
    for hole in sorted(holes):
        if hole.file == place.file and place.line <= hole.line <= place.end_line:
            yield Place(place.file, line, hole.line - 1)
            line = hole.end_line + 1
    yield Place(place.file, line, place.end_line)
