"""How root modules depend on each other."""

import os
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from tfstage.catalog.hosts import host_type, is_blind, is_file, is_hosted, is_relay
from tfstage.engine.state import State
from tfstage.graph.address import Address
from tfstage.graph.model import Backend, Kind
from tfstage.planner.facts.declared import resolve
from tfstage.planner.facts.host_search import stands_in
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.topology import Topology
from tfstage.planner.hosts.losses import ContentsInRoot, is_blind_node
from tfstage.planner.hosts.reachability import lives_in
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


class Site(NamedTuple):
    """One root, as far as the others are concerned."""

    folder: Path
    topology: Topology
    backend: Backend  # with `backend_config` and the workspace


class Relations(NamedTuple):
    order: list[str]
    needs: dict[str, set[str]]
    reads_state_of: dict[str, set[str]]
    homes: dict[str, tuple[str, Address]]  # the root and the host that each root lives in


def relate(settings: Settings, sites: Mapping[str, Site]) -> Relations:
    owners: dict[tuple[str, ...], str] = {}
    for name, site in sites.items():
        if (identity := _identity(site.backend, site.folder)) and owners.setdefault(identity, name) != name:
            raise settings.error(
                ("roots", name),
                f'The roots "{owners[identity]}" and "{name}" use one state',
                "Give one of them another backend key, `backend_config` or `workspace`.",
            )
    needs, readers, homes = {}, {}, {}
    for name, site in sites.items():
        given = settings.roots[name]
        _check_inputs(settings, name, sites)
        remote = (_identity(backend, site.folder) for backend in site.topology.graph.remote_states.values())
        readers[name] = {owners[identity] for identity in remote if identity in owners} - {name}
        needs[name] = _stated_needs(given) | readers[name]
        if given.lives_in:
            homes[name] = given.lives_in.root, _home(settings, name, sites[given.lives_in.root].topology)
    return Relations(_ordered(settings, needs), needs, readers, homes)


def tenancy(root: str, topology: Topology, state: State, host: Address) -> ContentsInRoot:
    """What a root that lives in a host has in it."""
    stored, nodes = Inventory(topology, state), topology.graph.nodes
    objects = list(stored.objects.values())
    contents = [i for i in objects if is_inside(host, i.address, stored.provider(i).type)]
    blind = [i for i in objects if (node := nodes.get(i.address.block)) and is_blind_node(node)]
    inner = {i.address.block for i in contents}
    behind = [name for name, link in topology.links.items() if any(h.block in inner for h in link.hosts)]
    contents += [i for i in objects if stored.provider(i).name in behind and i.address.block not in inner]
    return ContentsInRoot(root, stored, contents, blind)


def is_inside(host: Address, address: Address, provider_type: str) -> bool:
    """For an object of a root that lives in a host. Of an unknown host, all that has substance counts."""
    if host_type(host.type):
        return lives_in(host, provider_type)
    return (
        is_hosted(provider_type)
        or is_file(address.type)
        or not (is_relay(address.type) or is_blind(address.type))
    )


def check_order(settings: Settings) -> None:
    """Finds a cycle that stages.yaml alone shows."""
    _ordered(settings, {name: _stated_needs(given) for name, given in settings.roots.items()})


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


def _check_inputs(settings: Settings, name: str, sites: Mapping[str, Site]) -> None:
    def declared(root: str, prefix: str) -> list[str]:
        return [
            node.removeprefix(prefix) for node in sites[root].topology.graph.nodes if node.startswith(prefix)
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
    candidates = (
        list(
            dict.fromkeys(
                [*(host.block for host in owner.hosts), *(n.name for n in nodes if host_type(n.type))]
            )
        )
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
    """Equal for the same state; empty where the files do not tell."""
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
