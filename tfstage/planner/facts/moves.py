"""The moves that the next plan will make. A failed plan lists only those that it got to.

The engine takes one `moved` block at a time, each after those that it follows from, and moves nothing to an
address that is taken at that moment.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from tfstage.graph.address import Address, Key, ModuleCall
from tfstage.graph.model import Graph, Move

_ANY = -1  # a key that stands for every key


class _Statement(NamedTuple):
    """A move with its ends as addresses from the root module."""

    source: Address
    target: Address


def pending_moves(graph: Graph, stored: Collection[Address]) -> dict[Address, Address]:
    """New addresses by old ones, after the engine's one pass over the moves."""
    explicit = list(dict.fromkeys(map(_statement, graph.moves)))
    if not (statements := _in_order([*explicit, *_implied(graph, stored, explicit)])):
        return {}
    origins: dict[str, dict[Address, Address]] = defaultdict(dict)  # by block, then by present address
    for address in stored:
        origins[address.block][address] = address
    for source, target in statements:
        inside = [
            a for block in _blocks_under(source, origins) for a in origins[block] if _overlaps(source, a)
        ]
        if not inside:
            continue
        others = (a for block in _blocks_under(target, origins) for a in origins[block])
        taken = {_unit(target, address) for address in others}
        for old in inside:
            if _unit(target, new := _destination(source, target, old)) not in taken:
                origins[new.block][new] = origins[old.block].pop(old)
    return {old: new for block in origins.values() for new, old in block.items() if old != new}


def settled_moves(graph: Graph, stored: Collection[Address]) -> dict[Address, Address]:
    """New addresses by old ones, after as many passes as it takes until no move is pending.

    A move that was blocked finds its address free next time. A move to another type is left out, since only
    the provider can make it.
    """
    origins = {address: address for address in stored}
    for _ in range(len(graph.moves) + 2):
        moves = {old: new for old, new in pending_moves(graph, origins).items() if old.type == new.type}
        if not moves:
            break
        origins = {moves.get(now, now): origin for now, origin in origins.items()}
    return {old: new for new, old in origins.items() if old != new}


def left_behind(graph: Graph, addresses: Iterable[Address]) -> set[Address]:
    """Objects that could not move. Their address is not declared any more, so the engine destroys them."""
    sources = defaultdict(list)
    for source, _ in map(_statement, graph.moves):
        sources[source.block].append(source)
    return {a for a in addresses if any(_overlaps(source, a) for source in sources.get(a.block, ()))}


def still_declared(graph: Graph, moving: Collection[Address]) -> Address | None:
    """The source of a `moved` block that the engine will reject, as far as the files alone tell."""
    for move in graph.moves:
        source = _statement(move).source
        own = [
            Address(source.module[: depth + 1]).block for depth in range(len(move.module), len(source.module))
        ]
        path = [*own, source.block] if source.resource else own
        keys = [*(call.key for call in source.module[len(move.module) :]), source.key]
        declared = all(
            name in graph.nodes and (key == _ANY or (key is None and not graph.nodes[name].repetition))
            for name, key in zip(path, keys, strict=False)
        )
        if declared and any(_overlaps(source, address) for address in moving):
            return move.source
    return None


def _statement(move: Move) -> _Statement:
    outer = tuple(ModuleCall(name, _ANY) for name in move.module)
    ends = [end._replace(module=outer + end.module) for end in (move.source, move.target)]
    whole = all(_last_key(end) is None for end in ends)
    return _Statement(*(_with_last_key(end, _ANY) if whole else end for end in ends))


def _implied(graph: Graph, stored: Iterable[Address], explicit: Sequence[_Statement]) -> Iterator[_Statement]:
    """The moves that adding or removing `count` implies.

    That keeps the first instance, unless a `moved` block names the resource.
    """
    named = [end._replace(key=_ANY) for statement in explicit for end in statement if end.resource]
    for address in stored:
        node = graph.nodes.get(address.block)
        changes = node and (node.repetition, address.key) in (("count", None), ("", 0))
        if changes and not any(_overlaps(end, address) for end in named):
            yield _Statement(address, address._replace(key=0 if address.key is None else None))


def _in_order(statements: Sequence[_Statement]) -> list[_Statement]:
    """Sort moves so that each comes after those that it follows from.

    The list is empty if they form a cycle, which the engine reports.
    """
    nested = [one for one in statements if not one.source.resource]
    by_block = defaultdict(list)
    for one in statements:
        for block in {one.source.block, one.target.block}:
            by_block[block].append(one)

    def earlier(one: _Statement) -> list[_Statement]:
        near = [*by_block[one.source.block], *by_block[one.target.block], *nested]
        return [o for o in (near if one.source.resource else statements) if o != one and _follows(one, o)]

    try:
        return list(TopologicalSorter({one: earlier(one) for one in statements}).static_order())
    except CycleError:
        return []


def _follows(later: _Statement, earlier: _Statement) -> bool:
    if _same_level(later.source, earlier.target) and _overlaps(earlier.target, later.source):
        return True
    pairs = [*((earlier.target, end) for end in later), *((later.source, end) for end in earlier)]
    if not any(_encloses(outer, inner) for outer, inner in pairs):
        return False
    # A module that only gets other keys is moved before what moves inside it.
    rekeyed = not later.source.resource and later.source.block == later.target.block
    return not (rekeyed and len(later.target.module) < len(earlier.target.module))


def _same_level(one: Address, other: Address) -> bool:
    alike = not one.resource or (one.key == _ANY) == (other.key == _ANY)
    return one.block == other.block and alike


def _encloses(outer: Address, inner: Address) -> bool:
    wider = _last_key(outer) == _ANY and _last_key(inner) != _ANY
    return _overlaps(outer, inner) and (outer.block != inner.block or wider)


def _overlaps(outer: Address, inner: Address) -> bool:
    """Whether some of `inner` is `outer` or lies in it."""
    if outer.resource and (outer.block != inner.block or not _agree(outer.key, inner.key)):
        return False
    return len(outer.module) <= len(inner.module) and all(
        ours.name == theirs.name and _agree(ours.key, theirs.key)
        for ours, theirs in zip(outer.module, inner.module, strict=False)
    )


def _agree(one: Key, other: Key) -> bool:
    return one == other or _ANY in (one, other)


def _blocks_under(end: Address, blocks: Iterable[str]) -> list[str]:
    return [end.block] if end.resource else [name for name in blocks if name.startswith(f"{end.block}.")]


def _destination(source: Address, target: Address, address: Address) -> Address:
    kept = iter(
        [old.key for old, call in zip(address.module, source.module, strict=False) if call.key == _ANY]
    )
    module = tuple(
        ModuleCall(call.name, next(kept) if call.key == _ANY else call.key) for call in target.module
    )
    if not source.resource:
        return address._replace(module=module + address.module[len(source.module) :])
    return Address(module, target.resource, address.key if target.key == _ANY else target.key)


def _unit(end: Address, address: Address) -> Address:
    """What a move to this end needs to find free: a module instance, a resource or one instance."""
    if not end.resource:
        return Address(address.module)
    if end.key == _ANY:
        return address._replace(key=None)
    return address


def _last_key(end: Address) -> Key:
    return end.key if end.resource else end.module[-1].key


def _with_last_key(end: Address, key: Key) -> Address:
    if end.resource:
        return end._replace(key=key)
    return Address((*end.module[:-1], end.module[-1]._replace(key=key)))
