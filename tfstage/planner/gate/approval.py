"""What has been approved, and what a later plan holds beyond that."""

from collections import defaultdict
from collections.abc import Iterable

from tfstage.catalog.hosts import is_file
from tfstage.changes import DESTRUCTIVE, REPLACING, Item, address_of, is_deposed
from tfstage.graph.address import Address, parse_address
from tfstage.planner.history import Adopted, Applied, Approved, Edited, Permitted, RunEvent, Scanned
from tfstage.planner.review.holding import Reviewed
from tfstage.planner.roots import Manner
from tfstage.remains import ClusterObject, deleted_first


class Approval:
    """The changes to one root that a person has agreed to.

    It is worked out from the history, and never set.
    """

    def __init__(self, manner: Manner, events: Iterable[RunEvent], reviewed: Reviewed | None = None) -> None:
        """Work out the approval from a root's events.

        `reviewed` has the values that the preview showed, if later plans are held to any.
        """
        self.manner, self.reviewed = manner, reviewed
        self._is_given = manner != "prompt"
        self._is_replanning = False  # The next plan stands in for one that was approved, as in a retry.
        self._shown: dict[str, set[str]] = defaultdict(set)
        self._blocks: dict[str, set[str]] = defaultdict(set)
        self._half_made, self._adopted = set[Address](), set[Address]()
        self._objects = set[ClusterObject]()
        for event in events:
            self._take_in(event)

    def excess(self, items: Iterable[Item], *, tearing_down: bool = False) -> list[Item]:
        """The items that need a new approval. -auto-approve covers each stage's first plan."""
        unshown = [item for item in items if not (self._is_given and self._covers(item, tearing_down))]
        if self.manner != "auto":
            return unshown
        return [
            item
            for item in unshown
            if item.action in DESTRUCTIVE and address_of(item) not in self._half_made
            if self._is_replanning or address_of(item) in self._adopted
        ]

    def excess_objects(self, objects: Iterable[ClusterObject]) -> list[ClusterObject]:
        """The load balancers, ingresses and gateways that were not shown as deleted first."""
        return [one for one in objects if one not in self._objects]

    def shows_the_end_of(self, address: Address) -> bool:
        return not self._shown.get(str(address), set()).isdisjoint(DESTRUCTIVE)

    def was_half_made(self, address: Address) -> bool:
        """Whether this run began to create an object and failed. The engine then replaces that object."""
        return address in self._half_made

    def _take_in(self, event: RunEvent) -> None:
        match event:
            case Approved(items, objects, values):
                self._is_given = True
                self._show(items)
                self._objects.update(objects)
                if self.reviewed:
                    seen = {
                        change.address: change for change in values if change.pending and not change.deposed
                    }
                    self.reviewed = self.reviewed._replace(changes={**self.reviewed.changes, **seen})
            case Permitted(items):
                self._show(items)
            case Scanned(scan) if self.manner == "auto":
                self._objects.update(deleted_first([scan.remains]))
            case Edited(change, "prepare", renamed):
                self._is_replanning |= bool(change.moves or change.parks)
                self._shown |= {str(new): self._shown.get(str(old), set()) for old, new in renamed.items()}
            case Applied():
                self._is_replanning = bool(event.log.errors)
                self._half_made.update(map(parse_address, event.unfinished("create")))
            case Adopted(addresses, is_own_work=True):  # Replacing these is the create that was approved.
                self._half_made |= addresses
                self._shown |= {str(address): {"create", "replace"} for address in addresses}
            case Adopted(addresses):  # These are somebody's real objects, so nothing approved holds for them.
                self._adopted |= addresses
                self._half_made -= addresses
                self._shown |= {str(address): {"create"} for address in addresses}

    def _show(self, items: Iterable[Item]) -> None:
        for item in items:
            self._shown[item.address].add(item.action)
            self._blocks[address_of(item).block].add(item.action)

    def _covers(self, item: Item, tearing_down: bool) -> bool:
        address = address_of(item)
        shown = self._shown.get(item.address, set())
        if is_deposed(item):
            return bool(shown) or self.shows_the_end_of(address)
        if item.action == "delete" and not tearing_down:  # a replacement was meant to come back
            return "delete" in shown
        if (
            self.reviewed
            and item.action in ("update", *REPLACING)
            and shown
            and shown <= {"delete", "forget"}
        ):
            return False  # it would stay, with values that nobody has seen
        if item.action in DESTRUCTIVE:
            return not shown.isdisjoint(DESTRUCTIVE)
        if item.action == "forget":
            return not shown.isdisjoint(("forget", *DESTRUCTIVE))
        in_block = self._blocks.get(address.block, set())
        if item.action == "create":
            # Where a preview has no values, nobody can tell which keys a block will have.
            near = (shown | (in_block & {"unknown"})) if self.reviewed else in_block
            return self.manner != "saved" or is_file(address.type) or not near.issubset(("delete", "forget"))
        if item.action == "update":
            listed = self.manner == "saved" and (bool(shown) or "unknown" in in_block)
            return listed or not shown.isdisjoint(("create", "update", *REPLACING))
        return True
