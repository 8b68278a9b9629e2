"""Copies of configuration files in which providers keep the connection that they have today.

Each reference to a resource in a provider block becomes a *pin*. One plan reads the pins' values through an
output. The next gets them back in a variable, as JSON, and so need not wait for any resource.

No file is added, since fileset() would list it. The new blocks go at the end of files that are there.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from tfstage.graph.build.declarations import subject
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Graph, Kind, Place
from tfstage.graph.rewriting import (
    Edit,
    Files,
    line_starts,
    rewritten,
    text_of,
    with_block,
    with_module_argument,
)
from tfstage.graph.syntax.tree import Ref

PINS = "tfstage_pins"  # the name of the output and of the variable

_REFERENCE = re.compile(r'(?<![\w.:-])[A-Za-z_][\w-]*(?:\.[\w-]+|\[(?:\d+|" *")\])+')


class Pins:
    """The pins of some providers, in the modules that hold their blocks and in those that call them."""

    def __init__(self, root: Path, scopes: list[Scope], graph: Graph, providers: Collection[str]) -> None:
        self._root = root
        resources = (name for name, node in graph.nodes.items() if node.provider)
        self._dependent = graph.downstream(resources)
        self._ephemeral = any(node.ephemeral or node.kind is Kind.EPHEMERAL for node in graph.nodes.values())
        self._keys: dict[str, dict[str, str]] = {}  # by folder, then by reference
        self._of_provider: dict[str, tuple[Scope, set[str]]] = {}
        self._calls: dict[str, dict[str, Place]] = {}  # by folder: its calls of modules that have pins
        self._blocks: dict[str, set[Place]] = {}  # by folder: where the providers are written
        self._homes: dict[str, str] = {}  # by folder: the file that gets the new blocks
        for scope in scopes:
            for name in scope.module.declarations:
                if scope.prefix + name in providers:
                    self._add(scope, name)

    def __bool__(self) -> bool:
        return any(self._keys.values())

    def reading_files(self) -> Files:
        """Return the files that make a plan output each pin's value as JSON.

        A pin's output is null if a part of its value is unknown.
        """
        files = Files()
        for folder, file in self._homes.items():
            wrap = "ephemeralasnull({})" if self._ephemeral else "{}"
            parts = [
                f"{key} = jsonencode(try([{wrap.format(ref)}], []))"
                for ref, key in self._keys[folder].items()
            ]
            parts += [f"m_{call} = module.{call}.{PINS}" for call in sorted(self._calls[folder])]
            output: dict[str, str | bool] = {"sensitive": True, "value": f"{{ {', '.join(parts)} }}"}
            files[file] = with_block(text_of(self._root, file, files), file, "output", PINS, output)
        return files

    def pinned_files(self, edited: Files) -> Files:
        """Return the files in which each pin takes its value from the variable.

        A pin without a value stays as written. `edited` are files with other edits, which are kept.
        """
        files = Files(edited)
        for folder, home in self._homes.items():

            def pin(reference: str, keys: Mapping[str, str] = self._keys[folder]) -> str:
                key = keys.get(reference)
                return f"try(jsondecode(var.{PINS}).{key}[0], {reference})" if key else reference

            files = self._with_references(self._blocks.get(folder, ()), pin, files)
            for call, (file, line, _) in sorted(self._calls[folder].items()):
                value = f"jsonencode(try(jsondecode(var.{PINS}).m_{call}, {{}}))"
                text = text_of(self._root, file, files)
                files[file] = with_module_argument(text, file, call, line, PINS, value)
            text = text_of(self._root, home, files)
            # The default serves other calls of the same module. No pin is found in it.
            files[home] = with_block(text, home, "variable", PINS, {"default": False})
        return files

    def variable(self, output: Any) -> tuple[str, set[str]]:
        """Turn the pins' output into the variable's value, and list the providers that lack a pin's value."""
        values: dict[str, Any] = {}
        incomplete = set()
        for provider, (scope, keys) in self._of_provider.items():
            found, target = output or {}, values
            for step in (f"m_{call}" for call in scope.path):
                found, target = found.get(step) or {}, target.setdefault(step, {})
            for key in keys:
                value = json.loads(found.get(key) or "null")
                if value is None or (self._ephemeral and value == [None]):
                    incomplete.add(provider)
                else:
                    target[key] = value
        return json.dumps(values), incomplete

    def _add(self, scope: Scope, provider: str) -> None:
        keys, own = self._keys.setdefault(scope.folder, {}), set[str]()

        def note(reference: str) -> str:
            root, *steps = re.sub(r"\[.*", "", reference).split(".")
            name = subject(Ref(root, tuple(steps)))[0]
            node = scope.children[name].end if name in scope.children else scope.prefix + name
            if node in self._dependent:
                own.add(keys.setdefault(reference, f"p{len(keys)}"))
            return reference

        places = [scope.module.declarations[provider].block.place, *scope.module.places.get(provider, ())]
        self._with_references(places, note, {})
        self._of_provider[scope.prefix + provider] = scope, own
        self._blocks.setdefault(scope.folder, set()).update(places)
        self._homes.setdefault(scope.folder, places[0].file)
        self._calls.setdefault(scope.folder, {})
        while scope.parent and scope.call:
            folder, call = scope.parent.folder, scope.call.block.place
            self._keys.setdefault(folder, {})
            self._homes.setdefault(folder, call.file)
            self._calls.setdefault(folder, {})[scope.path[-1]] = call
            scope = scope.parent

    def _with_references(
        self, places: Collection[Place], replace: Callable[[str], str], edited: Files
    ) -> Files:
        """Return the files of these provider blocks, with `replace` applied to each reference in the blocks.

        In JSON, it is applied to the references of every provider block.
        """
        files = Files(edited)
        for file in {place.file for place in places}:

            def editor(text: str, code: str, file: str = file) -> Iterator[Edit]:
                starts, spans = line_starts(text), {(0, len(text))}
                if not file.endswith(".json"):
                    spans = {(starts[p.line - 1], starts[p.end_line]) for p in places if p.file == file}
                for found in (found for span in spans for found in _REFERENCE.finditer(code, *span)):
                    yield found.start(), found.end(), replace(text[found.start() : found.end()])

            files[file] = rewritten(text_of(self._root, file, files), file, editor, block_type="provider")
        return files
