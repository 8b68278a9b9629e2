"""The moves that the next plan will make. A failed plan lists only those that it got to."""

from collections.abc import Iterable, Mapping, Sequence

from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address, ModuleCall, parse_address
from tfstage.graph.model import Graph, Move


def pending_moves(graph: Graph, stored: Iterable[Address]) -> dict[Address, Address]:
    """New addresses by old ones. As in the engine, nothing moves to an address that is taken."""
    taken = set(stored)
    explicit = {_resource_of(move, end) for move in graph.moves for end in (move.source, move.target)}
    occupied = (
        {container for address in taken for container in _containers(address)} if graph.moves else set()
    )
    moves = {}
    for old in sorted(taken, key=str) if graph.moves else taken:
        new = _follow(graph.moves, old, occupied)
        if (node := graph.nodes.get(new.block)) and new.managed and new.block not in explicit:
            if node.repetition == "count" and new.key is None:
                new = new._replace(key=0)
            elif not node.repetition and new.key == 0:
                new = new._replace(key=None)
        if new not in taken:
            moves[old] = new
    return moves


def _resource_of(move: Move, end: Address) -> str:
    return Address((*map(ModuleCall, move.module), *end.module), end.resource).block


def _containers(address: Address) -> list[Address]:
    """Its resource, and each module instance that it is in."""
    return [
        address._replace(key=None),
        *(Address(address.module[: n + 1]) for n in range(len(address.module))),
    ]


def _follow(moves: Sequence[Move], address: Address, occupied: set[Address]) -> Address:
    unused = list(moves)
    while step := next(((move, new) for move in unused if (new := _apply(move, address, occupied))), None):
        unused.remove(step[0])
        address = step[1]
    return address


def _apply(move: Move, address: Address, occupied: set[Address]) -> Address | None:
    depth, source, target = len(move.module), move.source, move.target
    outer, inner = address.module[:depth], address.module[depth:]
    if tuple(step.name for step in outer) != move.module:
        return None
    if source.resource:
        whole = source.key is None and target.key is None
        if (inner, address.resource) != (source.module, source.resource):
            return None
        if not whole and address.key != source.key:
            return None
        home = Address(outer + target.module, target.resource)
        return None if whole and home in occupied else home._replace(key=address.key if whole else target.key)
    length = len(source.module)
    if len(inner) < length or inner[: length - 1] != source.module[:-1] or not target.module:
        return None
    call, old, new = inner[length - 1], source.module[-1], target.module[-1]
    whole = old.key is None and new.key is None
    if call.name != old.name or (not whole and call.key != old.key):
        return None
    path = (*outer, *target.module[:-1], ModuleCall(new.name, call.key if whole else new.key))
    return None if Address(path) in occupied else address._replace(module=(*path, *inner[length:]))


def moves_to_make(moves: Mapping[Address, Address], targets: Sequence[str]) -> list[tuple[Address, Address]]:
    """The engine refuses a targeted plan unless it covers both ends of every pending move.

    If one must be made first, all are: the engine does not finish a `moved` block that is half done.
    """
    parsed = [parse_address(target) for target in targets]
    outside = [
        move for move in moves.items() if not all(any(t.contains(end) for t in parsed) for end in move)
    ]
    if not (targets and outside):
        return []
    for old, new in outside:
        if old.type != new.type:
            raise NeedsPerson(
                f"The move from {old} to {new} cannot be staged",
                "Only its provider can change an object's type, and that provider has to wait for an earlier "
                "stage. Apply the move by itself first, then the other changes.",
            )
    return [(old, new) for old, new in moves.items() if old.type == new.type]
