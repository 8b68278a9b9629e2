"""The tree of module calls."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tfstage.errors import TfstageError
from tfstage.graph.address import ModuleCall
from tfstage.graph.build.declarations import CALL_SETTINGS, Declaration, declare_value
from tfstage.graph.build.module import Module, load_module
from tfstage.graph.model import Kind
from tfstage.graph.syntax.files import SourceReader, installed_modules

MAX_MODULE_DEPTH = 64
MAX_NODES = 250_000


@dataclass(eq=False)
class Scope:
    """The root module, or one call of a module."""

    module: Module
    folder: str = "."  # relative to the root module; empty if the module is not on disk
    path: tuple[str, ...] = ()
    prefix: str = ""  # of its nodes' names
    parent: "Scope | None" = None
    call: Declaration | None = None
    children: dict[str, "Scope"] = field(default_factory=dict)  # by "module.NAME"

    @property
    def name(self) -> str:
        """Return the name of the module call's node."""
        return self.prefix[:-1]

    @property
    def steps(self) -> tuple[ModuleCall, ...]:
        return tuple(map(ModuleCall, self.path))

    @property
    def end(self) -> str:
        return f"{self.name} (end)"

    @cached_property
    def inputs(self) -> dict[str, Declaration]:
        """Return the call's arguments by "var.NAME". Their references are to the parent's blocks."""
        return {
            f"var.{name}": declare_value(Kind.VARIABLE, attribute)
            for name, attribute in (self.call.block.attributes if self.call else {}).items()
            if name not in CALL_SETTINGS
        }

    @cached_property
    def outputs(self) -> list[str]:
        return [name for name, item in self.module.declarations.items() if item.kind is Kind.OUTPUT]


def load_scopes(root: Path, data_dir: Path, *, tofu: bool) -> list[Scope]:
    """Load the root module and every module call, each after its parent.

    `root` must have its links resolved.
    """
    installed: dict[str, str] | None = None
    sources = SourceReader(root)
    modules = {".": load_module(root, ".", sources, tofu=tofu), "": Module()}
    local: dict[tuple[str, str], str] = {}
    scopes, todo, size = [], [Scope(modules["."])], 0
    while todo:
        scope = todo.pop()
        scopes.append(scope)
        size += len(scope.module.declarations) + 1
        _check_limits(scope, size)
        for name, call in scope.module.declarations.items():
            if call.kind is not Kind.MODULE:
                continue
            path, source = (*scope.path, call.block.labels[0]), call.block.text("source").replace("\\", "/")
            if source.startswith(("./", "../")):
                if (scope.folder, source) not in local:
                    local[scope.folder, source] = _local_folder(root, scope.folder, source)
                folder = local[scope.folder, source]
            else:
                installed = installed_modules(data_dir) if installed is None else installed
                folder = installed.get(".".join(path), "")
                folder = folder if os.path.isdir(root / folder) else ""  # noqa: PTH112 (never raises)
            if folder not in modules:
                modules[folder] = load_module(root, folder, sources, tofu=tofu)
            scope.children[name] = Scope(modules[folder], folder, path, f"{scope.prefix}{name}.", scope, call)
        todo += reversed(scope.children.values())
    return scopes


def _local_folder(root: Path, parent: str, source: str) -> str:
    """Return the folder of a local module source, or "" if it is missing.

    As in the engine, the paths are joined as text, and only then are links followed.
    """
    joined = root / os.path.normpath(f"{parent}/{source}")
    return os.path.relpath(joined.resolve(), root) if os.path.isdir(joined) else ""  # noqa: PTH112


def _check_limits(scope: Scope, size: int) -> None:
    file, line, _ = scope.call.block.place if scope.call else ("", 0, 0)
    if len(scope.path) > MAX_MODULE_DEPTH:
        raise TfstageError(
            f"Modules are nested more than {MAX_MODULE_DEPTH} deep",
            f'Module "{scope.path[-1]}" probably calls itself. Check its source.',
            file=file,
            line=line,
        )
    if size > MAX_NODES:
        raise TfstageError(
            f"The configuration has more than {MAX_NODES:,} blocks",
            "Each call of a module counts. Use for_each for repeated calls, or split the root module.",
            file=file,
            line=line,
        )
