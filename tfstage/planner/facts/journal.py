"""What an unfinished run still owes, as the marks in a state tell it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import get_args

from tfstage.engine.journal import MarkKind
from tfstage.engine.state import Instance, State
from tfstage.graph.address import RETIRED, Address
from tfstage.graph.model import Graph
from tfstage.planner.facts.moves import settled_moves
from tfstage.planner.facts.phase import Rest, rest_from


@dataclass(frozen=True)
class Journal:
    """The marks of one state. It is false if the state has no journal and nothing parked."""

    parked: Mapping[Address, Address]  # each with the address of its successor, which may not exist
    leftovers: Set[Address]  # where successors that were never finished wait as deposed objects
    causes: Mapping[str, Address]  # by token: the objects that others wait for, and that are still unchanged
    replacements: Mapping[Address, Set[str]]  # each with the tokens of its causes
    taints: Mapping[Address, Set[str]]  # tfstage's own, likewise
    has_stop: bool = False
    is_inferred: bool = False  # the objects were parked by a release that wrote no journal
    rests: Mapping[Address, Rest] = field(default_factory=dict)  # by old host, also one that was put back
    # The parked hosts that a rollback has given up, each with the rest that a second one brings back.
    abandoned: Mapping[Address, Rest | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.has_stop or self.parked or self.causes or self.replacements or self.taints)

    @property
    def needs_stop(self) -> bool:
        return bool(self.parked or self.replacements)

    @property
    def taint_tokens(self) -> set[str]:
        """The tokens of the causes for which tfstage has tainted something."""
        return {token for tokens in self.taints.values() for token in tokens}

    def owed(self) -> list[Address]:
        """The objects to replace, because one of their causes has changed."""
        return [address for address, tokens in self.replacements.items() if not tokens <= self.causes.keys()]


def read_journal(graph: Graph, state: State, objects: Mapping[Address, Instance]) -> Journal:
    """Read the marks of a state. `objects` are its current ones, at the addresses that they are moving to."""
    tokens = {kind: defaultdict[Address, set[str]](set) for kind in get_args(MarkKind)}
    for address, instance in objects.items():
        for mark in instance.marks:
            tokens[mark.kind][address].add(mark.token)
    has_retired = any(resource.module.startswith(RETIRED) for resource in state.resources)
    leftovers, is_inferred = state.parked_deposed() if has_retired else set(), False
    parked = _with_successors(graph, [address for address in tokens["parked"] if address != address.unparked])
    if has_retired and not (state.has_stop or leftovers or any(tokens.values())):
        parked, leftovers = _parked_without_a_journal(graph, state, objects)
        is_inferred = bool(parked)
    causes = {
        token: address
        for address, found in tokens["cause"].items()
        if address not in parked or parked[address] not in objects  # Otherwise it has been replaced.
        for token in found
    }
    taints = {address: found for address, found in tokens["tainted"].items() if objects[address].tainted}
    replacements = {address: found for address, found in tokens["replace"].items() if address not in parked}
    rests = {address: min(map(rest_from, found)) for address, found in tokens["rest"].items()}
    given_up = {address: min(found) for address, found in tokens["abandoned"].items() if address in parked}
    abandoned = {address: rest_from(token) if token else None for address, token in given_up.items()}
    return Journal(
        parked, leftovers, causes, replacements, taints, state.has_stop, is_inferred, rests, abandoned
    )


def _parked_without_a_journal(
    graph: Graph, state: State, objects: Mapping[Address, Instance]
) -> tuple[dict[Address, Address], set[Address]]:
    """Tell the objects that cef065a parked, and its leftovers, from a user's own under module.retired."""
    if naming_the_parking_module(graph):
        return {}, set()
    deposed = {address for address, _ in state.deposed()}
    found = _with_successors(graph, [a for a in (*objects, *deposed) if a != a.unparked])
    succeeded = {old: new for old, new in found.items() if new in objects}
    return {old: new for old, new in succeeded.items() if old in objects}, deposed & succeeded.keys()


def _with_successors(graph: Graph, parked: Sequence[Address]) -> dict[Address, Address]:
    moves = settled_moves(graph, [address.unparked for address in parked]) if parked else {}
    return {address: moves.get(address.unparked, address.unparked) for address in parked}


def naming_the_parking_module(graph: Graph) -> str:
    """The kind of block by which the configuration names module.retired, or "" if none does."""
    if RETIRED in graph.nodes:
        return "module"
    ends = (end for move in graph.moves if not move.module for end in (move.source, move.target))
    if any(end != end.unparked for end in ends):
        return "moved"
    return "removed" if any(pattern != pattern.unparked for pattern in graph.forgotten) else ""
