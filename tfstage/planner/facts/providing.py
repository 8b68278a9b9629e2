"""Which changes may provide what an error lacks. That is asked of pending changes, and of finished ones."""

import os
import re
from collections.abc import Iterable

from msgspec import Raw

from tfstage.catalog.hosts import gives_access, host_type, is_blind, is_file, is_hosted, needs_crd
from tfstage.catalog.signatures import Lack, Signature
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Change, decode, dig, leaves
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph, Node, Read
from tfstage.planner.configuration.host_search import Link
from tfstage.planner.facts.inventory import Inventory

_EMPTY = re.compile(r"is (empty|null)\b")
_INDEX = re.compile(r'\[(?:"(?:[^"\\]|\\.)*"|[^\]]*)\]')


def giving_access(stored: Inventory, provider: str, changed: Iterable[Address]) -> set[str]:
    """The blocks among these that may let a provider into its host.

    Those are what it needs, what its resources name in depends_on, and the likes of a firewall rule.
    """
    topology = stored.topology
    graph, link = topology.graph, topology.links.get(provider, Link())
    if not (provider in topology.links or is_hosted(graph.nodes[provider].type)):
        return set()
    needed, behind = graph.upstream([provider]), graph.downstream([provider])
    awaited = graph.upstream(name for node in topology.served.get(provider, ()) for name in node.waits)
    removed = (i for i in stored.objects.values() if i.address.block not in graph.nodes)
    awaited |= {block for i in removed if stored.provider(i).name == provider for block in i.dependencies}
    attached = {kind for host in link.hosts if (known := host_type(host.type)) for kind in known.attached}

    def may_give(address: Address) -> bool:
        node = graph.nodes[address.block]
        is_outside = not is_hosted(graph.nodes[node.provider].type)
        return (
            node.name in needed
            or node.type in attached
            or gives_access(node.type)
            or (node.name in awaited and is_outside)
        )

    return {a.block for a in changed if a.block in graph.nodes and a.block not in behind and may_give(a)}


def is_script(node: Node) -> bool:
    """Whether a block runs a program, of which nothing tells what it does."""
    return node.provisioned or is_blind(node.type) or node.type == "shell_script"


def empty_values(graph: Graph, node: Node, error: Diagnostic) -> set[Read]:
    """The computed attributes of objects behind the values that an error calls empty or null."""
    prefix = re.sub(r"^((?:module\.[\w-]+\.)*).*", r"\1", node.name)
    found = set[Read]()
    for value in (error.snippet.values or ()) if error.snippet else ():
        if not _EMPTY.match(value.statement):
            continue
        steps = _INDEX.sub("", value.traversal).split(".")
        size = 3 if steps[0] == "data" else 2
        name, attribute = prefix + ".".join(steps[:size]), "".join(steps[size : size + 1])
        name += f".output.{attribute}" if steps[0] == "module" else ""
        if name in graph.nodes and graph.nodes[name].provider:
            found.add(Read(parse_address(name), attribute, ""))
        elif name == f"{prefix}each.value":
            keys = (read for read in graph.reads(node.name) if read.argument == "for_each")
            found |= {read._replace(attribute=read.attribute or attribute) for read in keys}
        elif name in graph.nodes:
            found |= graph.reads(name)
    return {read for read in found if read.attribute not in _set_in(graph, read.address.block)}


def _set_in(graph: Graph, block: str) -> set[str]:
    return {argument.partition(".")[0] for argument in graph.arguments(block)}


def stays_empty(read: Read, values: Raw) -> bool:
    """Whether an attribute is the address of a Service that is no load balancer."""
    is_an_address = read.address.type.startswith("kubernetes_service") and read.attribute == "status"
    return is_an_address and dig(decode(values), ["spec", 0, "type"]) not in (None, "LoadBalancer")


def provides_a_name(change: Change, lacking: Signature, *, is_awaited: bool) -> bool:
    """Whether a change may make the file or the namespace that an error lacks.

    `is_awaited` says that the failed block depends on it.
    """
    kind, after = parse_address(change.address).type, decode(change.change.after) or {}
    if lacking.lacks is Lack.FILE:
        if not is_file(kind):
            return False
        if lacking.name and after.get("filename"):
            wanted, written = _steps(lacking.name), _steps(after["filename"])
            folders = (written[: at + 1] for at, sign in enumerate(written) if at and sign == "/")
            return wanted in written or any(map(wanted.endswith, folders))
        return is_awaited
    if kind == "helm_release":  # A chart may hold a namespace.
        is_its_own = after.get("create_namespace") and after.get("namespace") == lacking.name
        return bool(is_its_own) or (is_awaited and change.action == "create")
    holds_one = kind.startswith("kubernetes_namespace") or (needs_crd(kind) and "Namespace" in leaves(after))
    return holds_one and lacking.name in leaves(after)


def _steps(path: str) -> str:
    """A path as text that occurs in any longer path to the same place, or to one below it."""
    return "/{}/".format(re.sub(r"^(\.\./|/)+", "", os.path.normpath(path)))
