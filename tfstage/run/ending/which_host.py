"""Says which host a command in the catalog's advice is meant for.

A bare `helm uninstall` acts on whichever cluster the person's kubeconfig selects. So such a command has a
placeholder for its host, and fails if it is pasted as it stands.
"""

from contextlib import suppress

from tfstage.errors import TfstageError
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.inventory import attribute
from tfstage.run.roots.root import OpenRoots, Root

_PLACEHOLDERS = {"CONTEXT": "your kubeconfig's context for", "SERVER_URL": "the address of"}


def with_its_host(run: OpenRoots, root: Root, address: str, advice: str) -> str:
    """Add what a placeholder in the advice stands for. `address` is the object that it is about, or ""."""
    for placeholder, meaning in _PLACEHOLDERS.items():
        if placeholder in advice:
            return f"{advice}\n{placeholder} is {meaning} {_host_of(run, root, address)}."
    return advice


def _host_of(run: OpenRoots, root: Root, address: str) -> str:
    nodes = root.topology.graph.nodes
    node = (
        nodes.get(parse_address(address).block) if address and not address.startswith("provider[") else None
    )
    if not (node and node.provider in nodes):
        return f"the server that the provider of {address or 'the failed object'} connects to"
    link, home = root.topology.links.get(node.provider), root.relations.home
    provider, place = node.provider.removeprefix("provider."), nodes[node.provider].place
    reached = f'the server that the provider "{provider}" connects to' + (f" ({place})" if place.file else "")
    if link and link.certain and (names := _named(root, *link.hosts)):
        return f"{reached}: {names}"
    if home and (names := _named(run.roots[home.root], home.host)):
        return f'{reached}. This root lives in {names} of the root "{home.root}"'
    return reached


def _named(root: Root, *hosts: Address) -> str:
    """The hosts' addresses, each with its name. During an upgrade two clusters have had one address."""
    with suppress(TfstageError):
        stored = root.stored()
        names = {one.address: attribute(one, "name") for host in hosts for one in stored.matching(host)}
        return " or ".join(f'{at} (named "{name}")' if name else str(at) for at, name in names.items())
    return ""
