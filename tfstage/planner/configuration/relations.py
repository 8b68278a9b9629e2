"""How root modules depend on each other."""

import os
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from tfstage.catalog.hosts import host_type, is_installer
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address
from tfstage.graph.model import Backend, Kind, closure
from tfstage.planner.configuration.declared import resolve
from tfstage.planner.configuration.roles import stands_in
from tfstage.planner.configuration.topology import Topology
from tfstage.settings.model import RootSettings, Settings

# The settings that name a state. A backend that is not listed is compared by all that it sets.
_IDENTITY = {
    "s3": ("bucket", "key"),
    "gcs": ("bucket", "prefix"),
    "azurerm": ("storage_account_name", "container_name", "key"),
    "http": ("address",),
    "consul": ("path",),
    "kubernetes": ("secret_suffix",),
    "remote": ("organization", "workspaces.name"),
    "oss": ("bucket", "prefix", "key"),
    "cos": ("bucket", "prefix", "key"),
}
_OPTIONAL = ("prefix",)


class Home(NamedTuple):
    """The host that a whole root lives in."""

    root: str
    host: Address  # a missing key means any


class Relations(NamedTuple):
    """How one root depends on the others."""

    needs: frozenset[str] = frozenset()
    after: frozenset[str] = frozenset()  # those, and all that they need in turn
    reads_state_of: frozenset[str] = frozenset()
    home: Home | None = None


class RootFiles(NamedTuple):
    """One root, as its files and stages.yaml show it."""

    settings: RootSettings
    topology: Topology
    backend: Backend  # with `backend_config` and the workspace
    relations: Relations = Relations()


def relate(settings: Settings, roots: Mapping[str, RootFiles]) -> dict[str, Relations]:
    """Work out how the roots depend on each other. Each root comes after those that it needs."""
    owners: dict[tuple[str, ...], str] = {}
    for name, root in roots.items():
        identity = _identity(root.backend, root.settings.path)
        if identity and owners.setdefault(identity, name) != name:
            raise settings.error(
                ("roots", name),
                f'The roots "{owners[identity]}" and "{name}" use one state',
                "Give one of them another backend key, `backend_config` or `workspace`.",
            )
    needs, readers, homes = {}, {}, {}
    for name, root in roots.items():
        given = settings.roots[name]
        _check_inputs(settings, name, roots)
        remote = (
            _identity(backend, root.settings.path) for backend in root.topology.graph.remote_states.values()
        )
        readers[name] = {owners[identity] for identity in remote if identity in owners} - {name}
        needs[name] = _stated_needs(given) | readers[name]
        if given.lives_in:
            homes[name] = Home(
                given.lives_in.root, _home(settings, name, roots[given.lives_in.root].topology)
            )
    return {
        name: Relations(
            frozenset(needs[name]),
            frozenset(closure(needs[name], needs)),
            frozenset(readers[name]),
            homes.get(name),
        )
        for name in _ordered(settings, needs)
    }


def check_order(settings: Settings) -> None:
    """Raise for a cycle among the roots that stages.yaml alone shows."""
    _ordered(settings, {name: _stated_needs(given) for name, given in settings.roots.items()})


def secret_inputs(given: RootSettings, roots: Mapping[str, Topology]) -> list[str]:
    """A root's variables that get an output which is declared sensitive."""
    return [
        variable
        for variable, source in given.inputs.items()
        if roots[source.root].graph.nodes[f"output.{source.output}"].sensitive
    ]


def require_sensitive(given: RootSettings, root: Topology, secret: Collection[str]) -> None:
    """Raise unless each of these variables, which get a secret from another root, is sensitive.

    Only the engine can hide such a value in all that is derived from it. `ephemeral` is not enough, since an
    error may quote an ephemeral value.
    """
    exposed = [name for name in secret if not root.variables[name].sensitive]
    if not exposed:
        return
    places = {name: root.variables[name].place for name in exposed}
    files = {name: os.path.relpath(given.path / place.file) for name, place in places.items()}
    lines = "".join(
        f'  variable "{name}" ({files[name]} line {places[name].line}), '
        f"which gets {given.inputs[name].root}.{given.inputs[name].output}\n"
        for name in exposed
    )
    is_json = all(file.endswith(".json") for file in files.values())
    line = '"sensitive": true' if is_json else "sensitive = true"
    raise NeedsPerson(
        f'The root "{root.root}" takes a sensitive output in a variable that is not sensitive',
        f"Its plans would print the value. Add the line `{line}` to:\n\n{lines}\n"
        "If the root is deployed, then apply it, even before a destroy. That marks the value in its state.",
    )


def _stated_needs(given: RootSettings) -> set[str]:
    home = [given.lives_in.root] if given.lives_in else []
    return {*given.needs, *home, *(source.root for source in given.inputs.values())}


def _ordered(settings: Settings, needs: Mapping[str, set[str]]) -> list[str]:
    sorter, order = TopologicalSorter(needs), []
    try:
        sorter.prepare()
    except CycleError as error:
        path: Sequence[str] = error.args[1][::-1]
        raise settings.error(
            ("roots", path[0]), "The roots form a cycle", f"{' -> '.join(path)}\nRemove one of these needs."
        ) from None
    while ready := sorter.get_ready():
        order += [name for name in needs if name in ready]
        sorter.done(*ready)
    return order


def _check_inputs(settings: Settings, name: str, roots: Mapping[str, RootFiles]) -> None:
    def declared(root: str, prefix: str) -> list[str]:
        return [
            node.removeprefix(prefix) for node in roots[root].topology.graph.nodes if node.startswith(prefix)
        ]

    for variable, source in settings.roots[name].inputs.items():
        keys = ("roots", name, "inputs", variable)
        if variable not in (variables := declared(name, "var.")):
            raise settings.unknown(keys, "variable", variable, variables)
        if source.output not in (outputs := declared(source.root, "output.")):
            raise settings.unknown(keys, "output", source.output, outputs)


def _home(settings: Settings, name: str, owner: Topology) -> Address:
    given, keys = settings.roots[name].lives_in, ("roots", name, "lives_in")
    assert given
    if given.address:
        return resolve(owner.graph, settings, keys, given.address)
    nodes = [node for node in owner.graph.nodes.values() if node.kind is Kind.RESOURCE]
    # A server that a chart installs is no place for another root.
    hosts = [host for host in owner.hosts if host in owner.settings or not is_installer(host.type)]
    candidates = (
        list(dict.fromkeys([*(host.block for host in hosts), *(n.name for n in nodes if host_type(n.type))]))
        or [node.name for node in nodes if stands_in(node) and node.provisioned]
        or [node.name for node in nodes]
    )
    if len(candidates) == 1:
        return resolve(owner.graph, settings, keys, candidates[0])
    if owner.graph.missing_modules:
        return Address()
    raise settings.error(
        keys,
        f'Cannot tell which resource of "{given.root}" the root "{name}" lives in',
        f"Write `lives_in: {given.root}:ADDRESS`. Candidates: {', '.join(candidates[:12]) or 'none'}.",
    )


def _identity(backend: Backend, folder: Path) -> tuple[str, ...]:
    """A key that is equal for two backends with the same state, and empty where the files do not tell."""
    kind = "remote" if backend.type == "cloud" else backend.type
    workspace = backend.workspace or "default"
    if kind == "local":
        path = backend.settings.get("path", "terraform.tfstate")
        if workspace != "default":
            parent = backend.settings.get("workspace_dir", "terraform.tfstate.d")
            path = f"{parent}/{workspace}/terraform.tfstate"
        return kind, os.path.realpath(folder / path)
    keys = _IDENTITY.get(kind, sorted(backend.settings))
    if not keys or any(key not in backend.settings and key not in _OPTIONAL for key in keys):
        return ()
    return kind, workspace, *(backend.settings.get(key, "") for key in keys)
