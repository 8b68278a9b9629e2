"""The moves that the next plan will make. A failed plan lists only those that it got to."""

from collections.abc import Iterable, Sequence

from tfstage.graph.address import Address, Step
from tfstage.graph.model import Graph, Move


def pending_moves(graph: Graph, stored: Iterable[Address]) -> dict[Address, Address]:
    """New addresses by old ones. As in the engine, nothing moves to an address that is taken."""
    taken = {address for address in stored if address.managed}
    explicit = {_resource_of(move, end) for move in graph.moves for end in (move.source, move.target)}
    moves = {}
    for old in sorted(taken, key=str) if graph.moves else taken:
        new = _follow(graph.moves, old)
        if (node := graph.nodes.get(new.block)) and new.block not in explicit:
            if node.repetition == "count" and new.key is None:
                new = new._replace(key=0)
            elif not node.repetition and new.key == 0:
                new = new._replace(key=None)
        if new not in taken:
            moves[old] = new
    return moves


def _resource_of(move: Move, end: Address) -> str:
    return Address((*map(Step, move.module), *end.module), end.resource).block


def _follow(moves: Sequence[Move], address: Address) -> Address:
    unused = list(moves)
    while step := next(((move, new) for move in unused if (new := _apply(move, address))), None):
        unused.remove(step[0])
        address = step[1]
    return address


def _apply(move: Move, address: Address) -> Address | None:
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
        return Address(outer + target.module, target.resource, address.key if whole else target.key)
    length = len(source.module)
    if len(inner) < length or inner[: length - 1] != source.module[:-1] or not target.module:
        return None
    call, old, new = inner[length - 1], source.module[-1], target.module[-1]
    whole = old.key is None and new.key is None
    if call.name != old.name or (not whole and call.key != old.key):
        return None
    path = (*outer, *target.module[:-1], Step(new.name, call.key if whole else new.key), *inner[length:])
    return address._replace(module=path)
