"""When a run waits for a host's `ready` check."""

from collections.abc import Sequence

from tfstage.changes import Item, address_of
from tfstage.run.checks import await_ready
from tfstage.run.root import Root


def wait_for_changed_hosts(root: Root, items: Sequence[Item]) -> None:
    """After a stage, and before anything is planned through the hosts that it changed."""
    for host, given in root.topology.settings.items():
        if given.ready and any(
            host.matches(address_of(i)) for i in items if i.action in ("create", "replace", "update")
        ):
            root.progress.ready.discard(host)
            await_ready(root, host, given.ready)
            root.progress.ready.add(host)


def wait_for_used_hosts(root: Root, items: Sequence[Item]) -> None:
    """Before putting anything into a host that an earlier run made, and may have stopped waiting for."""
    topology = root.topology
    built = {address_of(item) for item in items if item.action in ("create", "replace")}
    providers = {node.provider for address in built if (node := topology.graph.nodes.get(address.block))}
    used = [(root, host) for name in providers & topology.links.keys() for host in topology.links[name].hosts]
    used += [(root.peers[root.home[0]], root.home[1])] if root.home and built else []
    for owner, pattern in used:
        for host, given in owner.topology.settings.items():
            if (
                given.ready
                and host not in owner.progress.ready
                and (host.matches(pattern) or pattern.matches(host))
            ):
                await_ready(owner, host, given.ready)
                owner.progress.ready.add(host)
