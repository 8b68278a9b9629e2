"""How a provider's connection to a new cluster turns into one to the parked cluster before it."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tfstage.engine.plan import decode
from tfstage.engine.state import Instance
from tfstage.graph.model import Kind
from tfstage.planner.facts.inventory import Inventory, attribute

_FIRST = ("name", "id", "arn", "region", "location")  # These win where one value stands in several places.
_LONG = 12  # A value of this length is not part of another by chance.


class Predecessor(NamedTuple):
    """What to put in place of the successor's values."""

    values: Mapping[str, str]  # the old host's value for each of the successor's that differs
    lookups: Mapping[str, Mapping[str, str]]  # by data source: the arguments that make it find the old host
    has_own_credentials: bool  # They are the user's, or come from look-ups, which then give the old host's.

    def value(self, text: str) -> str:
        """Exchange a whole value, such as a name, or a part that cannot be there by chance, such as a URL."""
        if text in self.values:
            return self.values[text]
        parts = [
            new
            for new in self.values
            if len(new) >= _LONG and new in text and text not in self.values.values()
        ]
        return text.replace(new := max(parts, key=len), self.values[new]) if parts else text


def predecessor_for(stored: Inventory, provider: str, old: Instance, new: Instance | None) -> Predecessor:
    """`stored` is the state of the provider's root, which need not be that of the two hosts."""
    values, graph = dict[str, str](), stored.topology.graph
    before, after = decode(old.attributes), decode(new.attributes) if new else {}
    for key in (*_FIRST, *after):
        for theirs, ours in _pairs(after.get(key), before.get(key)):
            values.setdefault(theirs, ours)
    either = {**{ours: ours for ours in values.values()}, **values}
    sources = {name for name in stored.topology.values_in(provider) if graph.nodes[name].kind is Kind.DATA}
    lookups = {}
    for name in sorted(
        sources
        | {read.address.block for read in stored.topology.connection(provider) if not read.address.managed}
    ):
        for result in stored.in_block(name)[:1]:
            given = {key: attribute(result, key) for key in graph.arguments(name) if "." not in key}
            if found := {
                key: either[text] for key, text in given.items() if isinstance(text, str) and text in either
            }:
                lookups[name] = found
    return Predecessor(
        values, lookups, _fit_either_host(stored, provider, is_the_hosts_root=old.address in stored.parked)
    )


def _fit_either_host(stored: Inventory, provider: str, *, is_the_hosts_root: bool) -> bool:
    """Whether a provider's credentials come from look-ups or from the user, and not from the successor.

    In another root, a variable may hold an output of the successor's.
    """
    graph = stored.topology.graph
    sources = [read.address for read in graph.reads(provider) if _is_secret(read.argument)]
    if any("config_path" in argument for argument in graph.arguments(provider)):
        return False
    if any(source.managed or source.type == "terraform_remote_state" for source in sources):
        return False
    return bool(sources) or (is_the_hosts_root and any(map(_is_secret, graph.arguments(provider))))


def _is_secret(argument: str) -> bool:
    return argument.rpartition(".")[2] in ("token", "password", "client_key", "client_certificate")


def _pairs(new: Any, old: Any) -> Iterator[tuple[str, str]]:
    """The texts that differ between two values at the same place, also as they are after base64decode()."""
    if isinstance(new, dict) and isinstance(old, dict):
        yield from (pair for key in new for pair in _pairs(new[key], old.get(key)))
    elif isinstance(new, list) and isinstance(old, list):
        yield from (pair for inner in zip(new, old, strict=False) for pair in _pairs(*inner))
    elif isinstance(new, str) and isinstance(old, str) and new and old and new != old:
        yield new, old
        with suppress(ValueError):
            yield base64.b64decode(new, validate=True).decode(), base64.b64decode(old, validate=True).decode()
