"""The other clusters that a provider may turn to, with the credentials of its own.

A provider whose address is not known yet takes one from a kubeconfig or from the environment. It still sends
the token that it was given. And up to version 2, kubernetes_manifest prefers the environment to any argument.
"""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from tfstage.catalog.hosts import can_be_asked
from tfstage.catalog.variables import FALLBACK_VARIABLES, PROVIDER_VARIABLES
from tfstage.errors import Refused
from tfstage.graph.model import Graph
from tfstage.planner.configuration.topology import Topology, provider_label

# The providers take an empty variable for one that is not set.
_HIDING = dict.fromkeys(FALLBACK_VARIABLES, "") | {"KUBE_LOAD_CONFIG_FILE": "false"}
_CREDENTIALS = {"token", "password", "exec"}
_FILES = {"config_path", "config_paths"}


def at_risk(topology: Topology, env: Mapping[str, str]) -> list[str]:
    """The providers that may send their credentials to another server, each after those that it needs."""
    graph = topology.graph
    found = (
        name
        for name in topology.links
        if can_be_asked(graph.nodes[name].type) and topology.served.get(name)
        if _has_a_fallback(graph, name, env) and _may_have_credentials_alone(graph, name, env)
    )
    return sorted(found, key=lambda name: len(graph.upstream([name])))


def without_fallbacks(
    topology: Topology, provider: str, env: Mapping[str, str], variables: Mapping[str, Any]
) -> Mapping[str, str]:
    """The variables that leave a waiting provider no other server. Raise if there are none such."""
    graph, named = topology.graph, [name for name in FALLBACK_VARIABLES if env.get(name)]
    served = (node for node in topology.providers if topology.served.get(node.name) and node.name != provider)
    others = [
        provider_label(node)
        for node in served
        if can_be_asked(node.type) and _arguments(graph, node.name).isdisjoint({"host", *_FILES})
        if named or node.type == "kubectl"
    ]
    if graph.backend.type == "kubernetes" and named:
        others.append("the backend")
    if "load_config_file" in graph.arguments(provider) and _loads_the_default(graph, provider, variables):
        cure = "Set load_config_file = false in that provider, which has its own host and credentials."
    elif _names_a_file(graph, provider, variables):
        cure = "Remove config_path from that provider, which has its own host and credentials."
    elif others:
        cure = f"Give {others[0]} its connection in its own block, so that the environment need not name one."
    else:
        return _HIDING
    source = " or ".join(named) or "a kubeconfig"
    hosts = " ".join(f"-target={shlex.quote(str(host))}" for host in topology.links[provider].hosts)
    raise Refused(
        f"The {provider_label(graph.nodes[provider])} would send its credentials to another cluster",
        f"Its address is not known yet, so it would take one from {source}. {cure}"
        + (f" Or first apply with {hosts}." if hosts else ""),
    )


def refuse_overridden(topology: Topology, env: Mapping[str, str], lock_file: str) -> None:
    """Raise if a variable would take a manifest to another cluster than its provider's other objects."""
    graph, overriding = topology.graph, PROVIDER_VARIABLES | {"config_paths": "KUBE_CONFIG_PATHS"}
    if not re.search(r'/kubernetes"\s*\{\s*version\s*=\s*"[12]\.', lock_file):
        return
    for provider in topology.providers:
        if not any(node.type == "kubernetes_manifest" for node in topology.served.get(provider.name, ())):
            continue
        for argument in sorted(_arguments(graph, provider.name) & overriding.keys()):
            variable = overriding[argument]
            if env.get(variable) and env[variable] != graph.literals(provider.name).get(argument):
                raise Refused(
                    f"{variable} would override the `{argument}` of {provider_label(provider)}",
                    "Before version 3 of that provider, kubernetes_manifest prefers the variable, and so may "
                    f"reach another cluster. Unset {variable}, or upgrade the provider.",
                )


def _arguments(graph: Graph, provider: str) -> set[str]:
    """The names of a provider's arguments and blocks. Helm has them inside one that is named kubernetes."""
    return {part for argument in graph.arguments(provider) for part in argument.split(".")} | {
        part for read in graph.reads(provider) for part in read.argument.split(".")
    }


def _has_a_fallback(graph: Graph, provider: str, env: Mapping[str, str]) -> bool:
    return (
        any(map(env.get, FALLBACK_VARIABLES))
        or _loads_the_default(graph, provider, {})
        or ("host" in _arguments(graph, provider) and _names_a_file(graph, provider, {}))
    )


def _loads_the_default(graph: Graph, provider: str, variables: Mapping[str, Any]) -> bool:
    if graph.nodes[provider].type != "kubectl" or "exec" in _arguments(graph, provider):
        return False
    return graph.value_of(provider, "load_config_file", variables) not in (False, "false")


def _names_a_file(graph: Graph, provider: str, variables: Mapping[str, Any]) -> bool:
    paths = {*graph.arguments(provider), *(read.argument for read in graph.reads(provider))}
    given = (path for path in paths if not _FILES.isdisjoint(path.split(".")))
    return any(graph.value_of(provider, path, variables) not in (None, "", []) for path in given)


def _may_have_credentials_alone(graph: Graph, provider: str, env: Mapping[str, str]) -> bool:
    """Whether a provider's credentials may be known while its address is not."""
    arguments, reads = _arguments(graph, provider), graph.reads(provider)
    if "kubernetes" in graph.arguments(provider):  # Helm's whole connection is one value.
        return True
    address = {read.address for read in reads if read.argument.rpartition(".")[2] == "host"}
    token = {read.address for read in reads if read.argument.rpartition(".")[2] == "token"}
    credentials = _CREDENTIALS & (
        arguments | {n for n, variable in PROVIDER_VARIABLES.items() if env.get(variable)}
    )
    return bool(address and credentials) and not (credentials == {"token"} and token == address)
