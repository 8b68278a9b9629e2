"""When a run waits for a host's `ready` check."""

from collections.abc import Sequence

from tfstage.changes import Item, address_of
from tfstage.engine import process
from tfstage.errors import TfstageError
from tfstage.graph.address import Address
from tfstage.planner.history import HostWasReady
from tfstage.run.host_checks import ready_failure
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.settings.model import ReadyCheck
from tfstage.words import duration


def wait_for_changed_hosts(root: Root, items: Sequence[Item]) -> None:
    """Wait for the hosts that a stage has changed, before anything is planned through them."""
    changed = [address_of(item) for item in items if item.action in ("create", "replace", "update")]
    for host, given in root.topology.settings.items():
        if given.ready and any(map(host.matches, changed)):
            _wait(root, host, given.ready)


def wait_for_used_hosts(run: Run, root: Root, items: Sequence[Item]) -> None:
    """Wait for the hosts that a stage puts objects into. An earlier run may have stopped waiting for one."""
    topology, home = root.topology, root.relations.home
    built = {address_of(item) for item in items if item.action in ("create", "replace")}
    providers = {node.provider for address in built if (node := topology.graph.nodes.get(address.block))}
    used = [(root, host) for name in providers & topology.links.keys() for host in topology.links[name].hosts]
    if home and built:
        used.append((run.roots[home.root], home.host))
    for owner, pattern in used:
        for host, given in owner.topology.settings.items():
            same = host.matches(pattern) or pattern.matches(host)
            if given.ready and same and HostWasReady(host) not in owner.history.of(HostWasReady):
                _wait(owner, host, given.ready)


def _wait(root: Root, host: Address, check: ReadyCheck) -> None:
    from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

    root.view.note(f"Waiting up to {duration(check.timeout)} for {host} to be ready...")
    retrying = Retrying(
        retry=retry_if_result(bool),
        stop=stop_after_delay(check.timeout),
        wait=wait_exponential(multiplier=0.25, max=min(10.0, check.timeout)),
        sleep=process.sleep,
        retry_error_callback=lambda state: state.outcome.result() if state.outcome else "",
    )
    if failure := retrying(ready_failure, check, root.folder, root.engine.env, check.timeout):
        raise TfstageError(
            f"{host} was not ready after {duration(check.timeout)}",
            f"Its ready check {failure}\n\nRun the command again once it is, or raise the check's timeout.",
        )
    root.history.add(HostWasReady(host))
