"""Copies of configuration files in which providers keep the connection that they have today.

Each reference to a resource in a provider block becomes a *pin*. One plan reads the pins' values through an
output. The next gets them back in a variable, as JSON, and so need not wait for any resource.
"""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from tfstage.graph.address import quote
from tfstage.graph.build.declarations import subject
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Graph, Kind, Place
from tfstage.graph.syntax.files import configuration_files
from tfstage.graph.syntax.lexer import mask
from tfstage.graph.syntax.tree import Ref

PINS = "tfstage_pins"  # the name of the output and of the variable
Files = dict[str, str]  # by their path from the root module
Span = tuple[int, int]
Replace = Callable[[str], str]  # gives what is to stand for a reference

_REFERENCE = re.compile(r'(?<![\w.:-])[A-Za-z_][\w-]*(?:\.[\w-]+|\[(?:\d+|" *")\])+')
_SEES_THE_SHADOW = re.compile(r"(?<![\w.:-])(?:core::)?(abspath|fileset) *\(")
_VARIABLE = f'variable "{PINS}" {{\n  type    = string\n  default = "{{}}"\n}}\n'


class Pins:
    """The pins of some providers, in the modules that hold their blocks and in those that call them."""

    def __init__(
        self, root: Path, scopes: list[Scope], graph: Graph, providers: Collection[str], *, tofu: bool
    ) -> None:
        self._root, self._scopes, self._providers, self._tofu = root, scopes, providers, tofu
        resources = (name for name, node in graph.nodes.items() if node.provider)
        self._dependent = graph.downstream(resources)
        self._ephemeral = any(node.ephemeral or node.kind is Kind.EPHEMERAL for node in graph.nodes.values())
        self._keys: dict[str, dict[str, str]] = {}  # by folder, then by reference
        self._of_provider: dict[str, tuple[Scope, set[str]]] = {}
        self._calls: dict[str, set[str]] = {}  # by folder: its calls of modules that have pins
        for scope in scopes:
            for name in scope.module.declarations:
                if scope.prefix + name in providers:
                    self._add(scope, name)

    def __bool__(self) -> bool:
        return any(self._keys.values())

    def reading_files(self, shadow: Path) -> Files:
        """Return the files that make a plan output each pin's value as JSON.

        A pin's output is null if a part of its value is unknown.
        """
        files = self._rewritten(shadow, pinned=False)
        for folder, calls in self._calls.items():
            wrap = "ephemeralasnull({})" if self._ephemeral else "{}"
            lines = [
                f"{key} = jsonencode(try([{wrap.format(ref)}], []))"
                for ref, key in self._keys[folder].items()
            ]
            lines += [f"m_{call} = module.{call}.{PINS}" for call in sorted(calls)]
            value = "".join(f"    {line}\n" for line in lines)
            files[f"{folder}/{PINS}.tf"] = (
                f'output "{PINS}" {{\n  sensitive = true\n  value = {{\n{value}  }}\n}}\n'
            )
        return files

    def pinned_files(self, shadow: Path) -> Files:
        """Return the files in which each pin takes its value from the variable.

        A pin without a value stays as written.
        """
        files = self._rewritten(shadow, pinned=True)
        for folder, calls in self._calls.items():
            files[f"{folder}/{PINS}.tf"] = _VARIABLE
            files[f"{folder}/{PINS}_override.tf"] = "".join(
                f'module "{call}" {{\n  {PINS} = jsonencode(try(jsondecode(var.{PINS}).m_{call}, {{}}))\n}}\n'
                for call in sorted(calls)
            )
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

        for file in {place.file for place in _places(scope, provider)}:
            _edited(self._text(file), file, _lines(scope, [provider], file), note, None)
        self._of_provider[scope.prefix + provider] = scope, own
        self._calls.setdefault(scope.folder, set())
        while scope.parent:
            self._keys.setdefault(scope.parent.folder, {})
            self._calls.setdefault(scope.parent.folder, set()).add(scope.path[-1])
            scope = scope.parent

    def _rewritten(self, shadow: Path, *, pinned: bool) -> Files:
        files = {}
        for folder, scope in {scope.folder: scope for scope in self._scopes if scope.folder}.items():
            keys = self._keys.get(folder, {}) if pinned else {}
            alike = [other.prefix for other in self._scopes if other.folder == folder]
            providers = [n for n in scope.module.declarations if any(p + n in self._providers for p in alike)]

            def pin(reference: str, keys: Mapping[str, str] = keys) -> str:
                key = keys.get(reference)
                return f"try(jsondecode(var.{PINS}).{key}[0], {reference})" if key else reference

            for name in configuration_files(self._root / folder, tofu=self._tofu):
                file = name if folder == "." else f"{folder}/{name}"
                text, lines = self._text(file), _lines(scope, providers, file)
                if not (lines or _SEES_THE_SHADOW.search(text)):
                    continue
                edited = _edited(text, file, lines, pin, shadow)
                if edited != text:
                    files[file] = edited
        return files

    def _text(self, file: str) -> str:
        """Read a file with its own line ends, which a heredoc's value keeps."""
        return (self._root / file).read_bytes().decode("utf-8-sig")


def _places(scope: Scope, name: str) -> list[Place]:
    return [scope.module.declarations[name].block.place, *scope.module.places.get(name, ())]


def _lines(scope: Scope, providers: list[str], file: str) -> list[Span]:
    return [(p.line, p.end_line) for name in providers for p in _places(scope, name) if p.file == file]


def _edited(text: str, file: str, lines: list[Span], replace: Replace, shadow: Path | None) -> str:
    """Return a file's text with `replace` applied to the references in these lines.

    In JSON, `replace` is applied to the references of every provider block.
    """
    if not file.endswith(".json"):
        starts = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]
        spans = [(starts[first - 1], starts[last]) for first, last in lines]
        return _edited_code(text, mask(text.replace("\r\n", "\n ")), spans, replace, shadow)

    def written(value: Any, inside: bool | None) -> str:
        if isinstance(value, tuple):  # an object, in which a key may repeat
            pairs = []
            for key, inner in value:
                in_provider = key == "provider" if inside is None else inside
                pairs.append(f"{json.dumps(key)}:{written(inner, in_provider)}")
            return f"{{{','.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{','.join(written(inner, inside) for inner in value)}]"
        if isinstance(value, str):
            spans = [(0, len(value))] if inside else []
            value = _edited_code(value, mask(value, template=True), spans, replace, shadow)
        return json.dumps(value)

    return written(json.loads(text, object_pairs_hook=tuple), None)


def _edited_code(text: str, code: str, spans: list[Span], replace: Replace, shadow: Path | None) -> str:
    """Replace the references in these spans, and hide the shadow from functions that would see it.

    `code` is `text` with its comments and string contents masked.
    """
    edits = [
        (found.start(), found.end(), replace(text[found.start() : found.end()]))
        for span in spans
        for found in _REFERENCE.finditer(code, *span)
    ]
    if shadow:
        edits += _unshadowed(code, shadow)
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _unshadowed(code: str, shadow: Path) -> Iterator[tuple[int, int, str]]:
    """Yield the edits that make abspath() and fileset() answer as they would outside the shadow.

    A shadow mirrors the whole file system. Without its prefix and its added files, it is the real one.
    """
    around = {
        "abspath": ("trimprefix(", f", {quote(os.fspath(shadow))})"),
        "fileset": ("toset([for name in ", f' : name if !strcontains(name, "{PINS}")])'),
    }
    for call in _SEES_THE_SHADOW.finditer(code):
        depth, (before, after) = 1, around[call[1]]
        for bracket in re.compile("[()]").finditer(code, call.end()):
            depth += 1 if bracket[0] == "(" else -1
            if not depth:
                yield call.start(), call.start(), before
                yield bracket.end(), bracket.end(), after
                break
