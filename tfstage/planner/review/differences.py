"""Compares the values of plan JSON leaf by leaf, and tells changes of the code from drift."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from tfstage.changes import DELETED_OUTSIDE
from tfstage.engine.plan import Change, Plan, decode, dig
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph

Steps = tuple[str | int, ...]
UNKNOWN = object()  # a value that is known only after apply


class Masked(NamedTuple):
    """A sensitive value."""

    value: Any


class Difference(NamedTuple):
    """A place where two values differ, or may."""

    path: Steps
    old: Any
    new: Any

    @property
    def attribute(self) -> str:
        """The dotted path without list indexes, as the graph has arguments."""
        return ".".join(step for step in self.path if isinstance(step, str))

    def is_under(self, paths: Iterable[str]) -> bool:
        """Whether the difference is at one of these dotted paths or below. "" is the whole object."""
        spellings = f"{self.attribute}.", "".join(f"{step}." for step in self.path)
        return any(not path or spelt.startswith(f"{path}.") for path in paths for spelt in spellings)

    def touches(self, paths: Iterable[str]) -> bool:
        """Whether the difference is under one of these paths, or has one of them inside it.

        The latter happens where it is a whole structure, masked or unknown.
        """
        return any(self.is_under([path]) or path.startswith(f"{self.attribute}.") for path in paths)


def before(change: Change) -> Any:
    return _marked(decode(change.change.before), None, decode(change.change.before_sensitive))


def after(change: Change) -> Any:
    delta = change.change
    return _marked(decode(delta.after), decode(delta.after_unknown), decode(delta.after_sensitive))


def invoked(change: Change) -> dict[Address, Any]:
    """The `config` block of each action that a change triggers."""
    parts = ("config_values", "config_unknown", "config_sensitive")
    return {parse_address(one["address"]): _marked(*map(one.get, parts)) for one in change.invocations}


def looked_up(plan: Plan) -> dict[Address, Any]:
    """The value of each data source that a plan has read."""
    return {
        parse_address(address): _marked(decode(values), None, decode(sensitive))
        for address, values, sensitive in plan.data_sources()
    }


def plain(value: Any) -> Any:
    """A value without its mask, and None for an empty one.

    Providers store an empty value and null for each other, so the two count as one.
    """
    value = value.value if isinstance(value, Masked) else value
    return None if value in ("", [], {}) else value


def differences(
    old: Any, new: Any, counts: Callable[[Difference], bool] = bool, path: Steps = ()
) -> Iterator[Difference]:
    """The differences between two values for which `counts` holds."""
    if old == new:
        return
    kinds = {type(value) for value in (old, new) if value is not None}
    if kinds == {dict}:
        for key in sorted({*(old or ()), *(new or ())}):
            yield from differences(dig(old, [key]), dig(new, [key]), counts, (*path, key))
    elif kinds == {list}:
        yield from _in_lists(old or [], new or [], counts, path)
    elif plain(old) != plain(new) and counts(found := Difference(path, old, new)):
        # One sensitive element masks a whole set. Its keys must not be named, so it differs as a whole.
        newly_masked = isinstance(old, dict | list) and isinstance(new, Masked)
        if not newly_masked or any(differences(old, new.value, counts, path)):
            yield found


def _in_lists(
    old: list[Any], new: list[Any], counts: Callable[[Difference], bool], path: Steps
) -> list[Difference]:
    """The differences between two lists, or none if they are one set in another order.

    Plan JSON sorts a set by its values. So a value that does not count, such as an unknown, can reorder it.
    """

    def in_order(rule: Callable[[Difference], bool]) -> list[Difference]:
        places = range(max(len(old), len(new)))
        return [d for at in places for d in differences(dig(old, [at]), dig(new, [at]), rule, (*path, at))]

    found = in_order(counts)
    may_be_a_set = 0 < len(new) <= len(old) and _is_sorted(old) and _is_sorted(new)
    if not (found and may_be_a_set) or all(map(counts, in_order(bool))):
        return found
    alike = [
        [not any(differences(one, other, counts, (*path, at))) for other in new] for at, one in enumerate(old)
    ]
    return [] if all(map(any, alike)) and _each_has_its_own(alike) else found


def _is_sorted(values: list[Any]) -> bool:
    """Whether a list is sorted as a set would be. Only the order of strings is plain to see."""
    return all(one < other for one, other in pairwise(value for value in values if isinstance(value, str)))


def _each_has_its_own(alike: list[list[bool]]) -> bool:
    """Whether each column can be paired with another row."""
    paired: dict[int, int] = {}

    def pair(column: int, tried: set[int]) -> bool:
        for row in sorted((r for r, cells in enumerate(alike) if cells[column]), key=paired.__contains__):
            if row not in tried:
                tried.add(row)
                if row not in paired or pair(paired[row], tried):
                    paired[row] = column
                    return True
        return False

    return all(pair(column, set()) for column in range(len(alike[0])))


def _marked(value: Any, unknown: Any, sensitive: Any) -> Any:
    if unknown is True:
        return UNKNOWN
    if sensitive is True:
        return Masked(value)
    if not (unknown or sensitive):
        return value

    def inner(step: str | int) -> Any:
        return _marked(dig(value, [step]), dig(unknown, [step]), dig(sensitive, [step]))

    if isinstance(value, dict):
        marked = (*(unknown or ()), *(key for key in sensitive or () if key in value))
        return value | {key: inner(key) for key in marked}
    return list(map(inner, range(len(value)))) if isinstance(value, list) else value


def code_changes(change: Change, graph: Graph) -> list[Difference]:
    """The arguments that get another known value."""
    arguments = graph.arguments(parse_address(change.address).block)
    return list(
        differences(before(change), after(change), lambda d: d.new is not UNKNOWN and d.touches(arguments))
    )


def changed_arguments(change: Change, graph: Graph) -> list[str]:
    """The names of the top-level arguments whose value changes or is left unknown."""
    names = {path.partition(".")[0] for path in graph.arguments(parse_address(change.address).block)}
    return sorted(name for name in names if change.alters([name]))


def changed_by_the_code(change: Change, drift: Change | None, graph: Graph) -> list[str]:
    """The names of the arguments that get another known value than they had before any drift."""
    changing = {found.path for found in code_changes(change, graph)}
    since_applied = differences(before(drift or change), after(change), lambda found: found.path in changing)
    return sorted({str(found.path[0]) for found in since_applied})


def drift_behind(change: Change, drift: Change, graph: Graph) -> str:
    """What a plan puts right, or "" if it has nothing to do with the drift. Map keys may be sensitive."""
    if drift.action == "delete":
        return DELETED_OUTSIDE
    outside = {str(found.path[0]) for found in differences(before(drift), after(drift)) if found.path}
    planned = differences(before(change), after(change), lambda found: found.new is not UNKNOWN)
    undone = sorted({str(found.path[0]) for found in planned if found.path} & outside)
    if not undone or change.action not in ("update", "replace"):
        return ""
    coded = changed_by_the_code(change, drift, graph)
    return f"{', '.join(undone)} changed outside Terraform" + (
        f", and the code changes {', '.join(coded)}" if coded else ""
    )
