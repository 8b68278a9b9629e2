"""A root module's folder -> its graph."""

import hashlib
import os
from collections.abc import Collection
from pathlib import Path

from tfstage.graph.build import records
from tfstage.graph.build.declarations import Declaration, declare_import
from tfstage.graph.build.nodes import build_nodes, link
from tfstage.graph.build.scopes import Scope, load_scopes
from tfstage.graph.model import Graph, Node
from tfstage.graph.pinning import Pins
from tfstage.graph.provider_output import output_files
from tfstage.graph.real_paths import with_real_paths
from tfstage.graph.rewriting import Files
from tfstage.graph.syntax.arguments import flatten
from tfstage.graph.syntax.files import require_configuration
from tfstage.graph.syntax.tree import Ref, uses
from tfstage.graph.trace.kubeconfig import link_files
from tfstage.graph.trace.lookup import Lookup


def load_graph(folder: Path, *, data_dir: Path | None = None, tofu: bool = False) -> Graph:
    """Read a root module and the modules that it calls. Starts no process and needs no `init`.

    `data_dir` is TF_DATA_DIR; a relative one is taken from `folder`, as the engine takes it.
    """
    require_configuration(folder, tofu=tofu)
    root = Path(os.path.realpath(folder))
    scopes = load_scopes(root, root / (data_dir or ".terraform"), tofu=tofu)
    nodes = build_nodes(scopes, tofu=tofu)
    imports = _link_imports(nodes, scopes)
    file_reads = link_files(nodes, scopes, root)
    digests = "\n".join(sorted(f"{scope.name} {scope.module.digest}" for scope in scopes))
    return Graph(
        nodes,
        moves=tuple(move for scope in scopes for move in records.moves(scope)),
        imports=tuple(found for scope in scopes for found in records.imports(scope)),
        forgotten=tuple(address for scope in scopes for address in records.forgotten(scope, tofu=tofu)),
        backend=records.backend(scopes[0].module),
        remote_states=dict(item for scope in scopes for item in records.remote_states(scope)),
        encrypted=bool(scopes[0].module.blocks("encryption")),
        key_sources=_key_sources(scopes[0]),
        digest=hashlib.sha256(digests.encode(errors="replace")).hexdigest(),
        unparsed=tuple(sorted({place for scope in scopes for place in scope.module.unparsed})),
        missing_modules=tuple(scope.name for scope in scopes if not scope.folder),
        source=Lookup(root, scopes, imports, file_reads),
    )


def load_pins(folder: Path, graph: Graph, providers: Collection[str], *, data_dir: Path, tofu: bool) -> Pins:
    root = Path(os.path.realpath(folder))
    return Pins(root, load_scopes(root, root / data_dir, tofu=tofu), graph, providers)


def load_provider_output(folder: Path, provider: str, *, data_dir: Path, tofu: bool) -> dict[str, str]:
    root = Path(os.path.realpath(folder))
    return output_files(root, load_scopes(root, root / data_dir, tofu=tofu), provider)


def load_real_paths(
    folder: Path, files: Files, top: Path, spelt: Path, *, data_dir: Path, tofu: bool
) -> Files:
    root = Path(os.path.realpath(folder))
    return with_real_paths(root, load_scopes(root, root / data_dir, tofu=tofu), files, top, spelt, tofu=tofu)


def _key_sources(root: Scope) -> frozenset[str]:
    values = (value for block in root.module.blocks("encryption") for _, value in flatten(block))
    found: set[str] = set()
    link(root, (use for value in values for use in uses(value) if isinstance(use, Ref)), found, found)
    return frozenset(found)


def _link_imports(nodes: dict[str, Node], scopes: list[Scope]) -> dict[str, list[tuple[Scope, Declaration]]]:
    """Make each imported resource wait for what its `import` blocks refer to, and list those by resource."""
    imports: dict[str, list[tuple[Scope, Declaration]]] = {}
    for scope in scopes:
        for block in scope.module.blocks("import"):
            if not (target := records.address_in(block, "to")):
                continue
            name, declaration = scope.prefix + target.block, declare_import(block)
            imports.setdefault(name, []).append((scope, declaration))
            if node := nodes.get(name):
                waits: set[str] = set()
                link(scope, declaration.values, waits, waits)
                node.waits |= waits - node.values - {name}
    return imports
