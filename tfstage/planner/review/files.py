"""Which files a saved plan is held to, since its preview does not hold the values that come from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tfstage.changes import Item, address_of
from tfstage.engine.plan import Change
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import FileRead
from tfstage.planner.facts.topology import Topology
from tfstage.planner.review.differences import UNKNOWN, Difference, Masked, after, differences
from tfstage.planner.review.holding import HeldValues, Reviewed


def files_to_hold(
    items: Iterable[Item], reviewed: Reviewed, topology: Topology, variables: Mapping[str, Any]
) -> Iterator[tuple[Address, FileRead]]:
    objects = defaultdict[str, dict[Address, Change | None]](dict)
    for address, change in ((parse_address(name), change) for name, change in reviewed.changes.items()):
        objects[address.block][address] = change
    for item in (item for item in items if item.action not in ("delete", "forget")):
        address = address_of(item)
        objects[address.block].setdefault(address, None)
    for block, changes in objects.items():
        for read in sorted(topology.graph.files(block, variables)):
            for address, shown in changes.items():
                if _is_unheld(read, shown, HeldValues(address, reviewed, topology)):
                    yield address, read


def _is_unheld(read: FileRead, shown: Change | None, held: HeldValues) -> bool:
    """A secret that a plan sets may be a short-lived one, read from a file. A document is not that."""
    if not shown:
        return read.content != "secret"

    def counts(found: Difference) -> bool:
        hidden = isinstance(found.new, Masked) and (read.content == "document" or shown.action == "no-op")
        return found.touches([read.argument]) and (found.new is UNKNOWN or hidden or held.may_differ(found))

    return any(differences(None, after(shown), counts))
