"""Replacements of hosts that only an unknown value forces, which may turn out to be what it was.

A module's depends_on puts off all its data sources, and an update leaves computed attributes unknown.
"""

import re
from collections.abc import Iterable, Mapping, Set
from typing import Any

from msgspec import Raw, structs

from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Change, decode, dig, leaves
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.unsettled import locate, name_of


def doubtful_replacements(facts: Facts, reread: Mapping[str, Raw]) -> dict[str, str]:
    """The blocks to plan again after an earlier stage, with the reason.

    They are such hosts, and what those stand on that is replaced likewise. `reread` has what the data
    sources that were put off give today.
    """
    graph, replaced = facts.graph, [entry for entry in facts.probe.pending if entry[1].action == "replace"]
    hosts = [address.block for address, _ in replaced if facts.topology.is_host(address)]
    if not hosts or facts.request.mode != "normal":
        return {}
    below, found = graph.upstream(hosts), set[str]()
    candidates = [entry for entry in replaced if entry[0].block in below]
    while True:  # A block may stay if those that it takes its unknown values from may.
        going = {a.block for a, change in candidates if not _may_stay(facts, a, change, found, reread)}
        if not (more := {a.block for a, _ in candidates} - going - found):
            break
        found |= more
    why = "may only seem to be replaced, for a value that is known after apply"
    kept = found & graph.upstream(found.intersection(hosts))
    return {name: f"{name_of(graph.nodes[name])}, {why}" for name in sorted(kept)}


def deferred_reads(facts: Facts, blocks: Iterable[str]) -> set[str]:
    """The data sources that these blocks need, and that the probe has not read."""
    needed = facts.graph.upstream(blocks)
    return {
        a.block for a, change in facts.probe.changes.items() if change.action == "read" and a.block in needed
    }


def without_doubts(facts: Facts, seen: Observation) -> Observation:
    """A plan without the changes that may come only of a doubtful replacement. Those are then unknown."""
    if not (doubted := facts.graph.readers(facts.doubtful)):
        return seen
    behind = facts.graph.downstream(doubted)

    def is_in_doubt(change: Change) -> bool:
        block = parse_address(change.address).block
        is_triggered = change.action_reason == "replace_by_triggers" and block in behind
        return change.action in ("update", "replace") and (block in doubted or is_triggered)

    changes = [change for change in seen.plan.resource_changes if not is_in_doubt(change)]
    return Observation(structs.replace(seen.plan, resource_changes=changes), seen.errors, seen.refreshed)


def is_false_refusal(facts: Facts, error: Diagnostic) -> bool:
    """Whether prevent_destroy objects to a replacement that is in doubt. The next plan checks that again."""
    return error.is_prevent_destroy and any(
        node.name in facts.graph.readers(facts.doubtful) for node in locate(facts, error)
    )


def _may_stay(
    facts: Facts, address: Address, change: Change, staying: Set[str], reread: Mapping[str, Raw]
) -> bool:
    """Whether each value that forces a replacement is unknown, and may come out as it was."""
    paths = change.change.replace_paths
    if (
        not paths
        or change.action_reason not in ("", "replace_because_cannot_update")
        or change.is_for_a_taint
    ):
        return False
    for path in paths:
        blocks = facts.graph.origins(address.block, path).blocks - {address.block}
        sources = [c for block in blocks for _, c in facts.probe.in_block(block) if c.action != "no-op"]
        old = leaves(dig(decode(change.change.before), path))
        if (
            not (sources and change.leaves_unknown(path))
            or leaves(dig(decode(change.change.after), path)) - old
        ):
            return False
        if not all(_may_give_again(facts, source, old, staying, reread) for source in sources):
            return False
    return True


def _may_give_again(
    facts: Facts, source: Change, old: Set[str], staying: Set[str], reread: Mapping[str, Raw]
) -> bool:
    address = parse_address(source.address)
    if source.action == "update":
        before, after = decode(source.change.before), decode(source.change.after)
        return not _loses(
            old, {key: before[key] for key in before if not source.leaves_unknown([key])}, after
        )
    if source.action == "read":
        stored = facts.stored.everything.get(address)
        if not (stored and source.address in reread):
            return True
        return not _loses(old, decode(stored.attributes), decode(reread[source.address]))
    return source.action == "replace" and address.block in staying


def _loses(old: Set[str], before: Any, after: Any) -> bool:
    """Whether an object had one of these texts, or a part of one, and has it no more."""
    kept = leaves(after)
    gone = leaves(before) - kept

    def has(texts: Set[str], wanted: str) -> bool:
        return any(_is_part(wanted, text) or _is_part(text, wanted) for text in texts)

    return any(has(gone, one) and not has(kept, one) for one in old)


def _is_part(part: str, whole: str) -> bool:
    return part in whole and bool(re.search(rf"(?<![^\W_]){re.escape(part.strip())}(?![^\W_])", whole))
