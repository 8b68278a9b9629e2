"""What -target needs: short lists that select exactly what is meant, and no pending move outside them."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from tfstage.errors import NeedsPerson, TfstageError
from tfstage.graph.address import Address, ModuleCall, parse_address
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.moves import still_declared

ARGUMENT_BYTES = 100_000  # well under the smallest limit on a command line, macOS's 256 KiB
_FEW = 20  # a module is planned whole, which costs time, so a short list is left as it is


def collapse(wanted: Iterable[Address], unwanted: Collection[Address]) -> list[str]:
    """Targets that cover `wanted` and nothing of `unwanted`, in which a missing key means any."""
    closed: set[str] = set()
    for address in unwanted:
        closed.update((*address.modules, address.block))
    found = dict.fromkeys(a if a.block in closed else a._replace(key=None) for a in wanted)
    if len(found) > _FEW:
        found = dict.fromkeys(_widest(address, closed) for address in found)
    return [str(address) for address in found]


def targets_of(stored: Inventory, blocks: Iterable[str]) -> tuple[str, ...]:
    """The targets that reach these blocks in a plan that is only read.

    They include both ends of each pending move, as the engine wants. There are none at all if they are too
    many.
    """
    nodes, found = stored.topology.graph.nodes, list[Address]()
    for name in sorted(blocks):
        address = parse_address(name)
        modules = (Address(address.module[: depth + 1]) for depth in range(len(address.module)))
        if name in nodes:  # without its keys, only a whole module can be targeted
            found.append(next((module for module in modules if nodes[module.block].repetition), address))
        else:
            found += (instance.address for instance in stored.in_block(name))
    found += (end for move in stored.moves.items() for end in move)
    fitting = list(batches(dict.fromkeys(map(str, found))))
    return fitting[0] if len(fitting) == 1 else ()


def batches(arguments: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """Split arguments into parts that each fit on a command line."""
    batch: list[str] = []
    size = 0
    for argument in arguments:
        cost = len(argument.encode()) + 20
        if batch and size + cost > ARGUMENT_BYTES:
            yield tuple(batch)
            batch, size = [], 0
        batch.append(argument)
        size += cost
    if batch:
        yield tuple(batch)


def _widest(address: Address, closed: set[str]) -> Address:
    for depth, step in enumerate(address.module):
        module = Address((*address.module[:depth], ModuleCall(step.name)))
        if module.block not in closed:
            return module
    return address


def needs_moves_first(stored: Inventory, targets: Sequence[str], parks: Collection[Address] = ()) -> bool:
    """Whether the pending moves must be made in the state before a plan with these targets.

    The engine refuses a targeted plan unless it covers both ends of every pending move. An object is parked
    from its new address. If one move must be made first, all are: the engine does not finish a `moved` block
    that is half done.
    """
    parsed = [parse_address(target) for target in targets]
    outside = [
        move
        for move in stored.moves.items()
        if any(end in parks or not any(target.contains(end) for target in parsed) for end in move)
    ]
    if not (targets and outside):
        return False
    for old, new in outside:
        if old.type != new.type:
            raise NeedsPerson(
                f"The move from {old} to {new} cannot be staged",
                "Only its provider can change an object's type, and that provider has to wait for an earlier "
                "stage. Apply the move by itself first, then the other changes.",
            )
    if rejection := next(rejected_moves(stored), None):
        raise rejection
    return True


def rejected_moves(stored: Inventory) -> Iterator[TfstageError]:
    """The errors for pending moves that the engine would reject, or that it reads otherwise than tfstage.

    The engine checks a `moved` block only in a plan that reaches its source, which may be too late.
    """
    if source := still_declared(stored.topology.graph, stored.moves):
        yield NeedsPerson(
            "Moved object still exists",
            f"A `moved` block moves {source}, but that is still declared. Remove one of the two.",
        )
    for old, new in stored.planned_moves.items():
        if old in stored.addresses and stored.foreseen_moves.get(old) != new:
            yield NeedsPerson(
                f"The move from {old} to {new} cannot be staged",
                "tfstage reads the `moved` blocks differently. Apply the move by itself first.",
            )
