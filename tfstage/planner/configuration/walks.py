"""Walks along references, from a provider or its resources, to what they may live in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from tfstage.catalog import hosts as catalog
from tfstage.catalog.scripts import is_default_kubeconfig, makes_a_cluster, writes_kubeconfig
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph, Kind, Node
from tfstage.planner.configuration.roles import can_hold, is_installer, is_machine, leads_on

Test = Callable[[Node], bool]
_NAME_NO_SERVER = {"config_context", "kubernetes.config_context", "load_config_file"}
_REMOTE = {"provisioner.inline", "provisioner.script", "provisioner.scripts"}


def anything(_: Node) -> bool:
    return True


class ReferenceWalk:
    """The first wanted resource on each path of values. An address also leads to what is attached to it."""

    def __init__(
        self,
        graph: Graph,
        start: Iterable[Address],
        wanted: Test,
        through: Test = anything,
        *,
        credentials: bool = True,
    ) -> None:
        """Walk from `start`. `credentials` says whether to follow the arguments that hold credentials too."""
        self.found, self.passed, self.attachments = set[Address](), set[str](), set[str]()
        seen = set(start)
        queue = list(seen)
        while queue:
            node = graph.nodes.get((address := queue.pop()).block)
            if node and wanted(node):
                self.found.add(address)
            elif node and through(node):
                self.passed.add(node.name)
                reads = (
                    r
                    for r in graph.reads(node.name)
                    if credentials or not catalog.is_credential_argument(r.argument)
                )
                attached = set(_attached_to(graph, node)) if catalog.is_address(node.type) else set()
                self.attachments |= attached
                fresh = {*(read.address for read in reads), *map(parse_address, attached)} - seen
                seen |= fresh
                queue += fresh


def _attached_to(graph: Graph, address: Node) -> Iterator[str]:
    """The assignments, targets and servers that take an address.

    A block that only dials it does not count.
    """
    for node in (graph.nodes[name] for name in graph.downstream([address.name]) - {address.name}):
        if node.kind is Kind.RESOURCE and (
            catalog.is_address(node.type) or catalog.is_machine(node.type) or catalog.host_type(node.type)
        ):
            reads = (read for read in graph.reads(node.name) if read.address.block == address.name)
            if any(not catalog.is_script_argument(read.argument) for read in reads):
                yield node.name


def awaited(graph: Graph, start: Iterable[str], wanted: Test, through: Test = anything) -> set[Address]:
    """The first wanted resource on each path from `start`, along every edge, `depends_on` included.

    These edges do not tell instances apart.
    """
    named = set(start)
    found, seen, queue = set[str](), set(named), list(named)
    while queue:
        node = graph.nodes[queue.pop()]
        if wanted(node):
            found.add(node.name)
        elif through(node):
            fresh = (node.values | node.waits) - seen - {node.provider}
            seen |= fresh
            queue += fresh
    # What another one needs is further away. But workers need the machine that has the cluster's data.
    before = {name for last in found for name in graph.upstream([last]) - {last}} - named
    return {
        parse_address(name)
        for name in found
        if name not in before or catalog.is_machine(graph.nodes[name].type)
    }


def kubeconfig_writers(graph: Graph, provider: Node) -> list[str]:
    """The blocks that write a provider's kubeconfig.

    These are the provisioners that write the file that it names, and the files that take the default one's
    place.
    """
    if not catalog.reads_kubeconfig(provider.type):
        return []
    configured = any(map(catalog.is_endpoint_argument, set(graph.arguments(provider.name)) - _NAME_NO_SERVER))
    paths = graph.paths(provider.name) or ([] if configured else [""])

    def writes(node: Node, path: str) -> bool:
        if node.kind is Kind.RESOURCE and catalog.is_file(node.type) and is_default_kubeconfig(path):
            return any(map(is_default_kubeconfig, graph.paths(node.name)))
        return node.provisioned and writes_kubeconfig(graph.script(node.name), path)

    return [node.name for path in sorted(paths) for node in graph.nodes.values() if writes(node, path)]


def cluster_makers(graph: Graph, provider: Node) -> list[str]:
    """The provisioners that make a cluster, for a provider that takes its own from any kubeconfig."""
    names_a_server = any(argument.rpartition(".")[2] == "host" for argument in graph.arguments(provider.name))
    if names_a_server or not catalog.reads_kubeconfig(provider.type):
        return []
    return [name for name, node in graph.nodes.items() if _makes_a_cluster(graph, node)]


def _makes_a_cluster(graph: Graph, node: Node) -> bool:
    return node.provisioned and not node.volatile and makes_a_cluster(graph.script(node.name))


def set_up_by(graph: Graph, provider: Node, blocks: Iterable[str], *, fetching: bool = False) -> set[Address]:
    """The hosts that these blocks are, or are about. `fetching`: they bring a kubeconfig from somewhere."""

    def installs(node: Node) -> bool:
        """Whether a node installs on a machine that is made elsewhere, for which it then stands."""
        return fetching and not node.volatile and not _REMOTE.isdisjoint(graph.arguments(node.name))

    def is_outside(node: Node) -> bool:
        return leads_on(node) and not (node.provider and catalog.is_hosted(graph.nodes[node.provider].type))

    start, creates = list(blocks), partial(_makes_a_cluster, graph)
    for test in (partial(can_hold, provider_type=provider.type), is_machine, creates, installs):
        if hosts := awaited(graph, start, test, is_outside):
            return hosts
    return set()


def own_installers(graph: Graph, provider: Node, served: Sequence[Node]) -> set[str]:
    """The releases and the like whose name says that they install a provider's server.

    Only those count that come before the provider's resources.
    """
    if not (words := catalog.charts_of(provider.type)):
        return set()
    earlier = graph.upstream(node.name for node in served) - graph.downstream([provider.name])
    before = [name for name in earlier if is_installer(graph.nodes[name])]

    def chart(name: str) -> str:
        return graph.literals(name).get("chart", "").rpartition("/")[2]

    tests = (  # the surest first
        lambda name: chart(name) in words,
        lambda name: catalog.has_word(chart(name) or parse_address(name).resource.partition(".")[2], words),
        lambda name: not chart(name) and catalog.has_word(str(Address(parse_address(name).module)), words),
    )
    for test in tests:
        if installers := set(filter(test, before)):
            return installers
    return set()
