"""Replacements that only an unknown value forces, which may turn out to be what it was.

A module's depends_on puts off all its data sources, and an update leaves computed attributes unknown.
"""

import re
from collections.abc import Iterable, Set

from msgspec import structs

from tfstage.catalog.hosts import has_word
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Change, decode, dig, leaves
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.unsettled import locate


def may_stay(facts: Facts, seen: Observation) -> set[str]:
    """The blocks that a plan replaces only for such values."""
    replaced, found = [entry for entry in seen.pending if entry[1].action == "replace"], set[str]()
    while True:  # A block may stay if those that it takes its unknown values from may.
        going = {a.block for a, change in replaced if not _is_in_doubt(facts, seen, a, change, found)}
        if not (more := {address.block for address, _ in replaced} - going - found):
            return found
        found |= more


def waiting_reads(facts: Facts, blocks: Iterable[str]) -> set[str]:
    """The data sources that these blocks need and that the probe has not read, with their module calls."""
    needed = facts.graph.upstream(blocks)
    unread = [a for a, change in facts.probe.changes.items() if change.action == "read" and a.block in needed]
    return {name for address in unread for name in (address.block, *address.modules)}


def without_doubts(facts: Facts, seen: Observation) -> Observation:
    """A plan without the changes that may come only of a doubtful replacement. Those are then unknown."""
    doubted = {a.block for a, c in seen.pending if c.action == "replace" and a.block in facts.doubtful}
    if not doubted:
        return seen
    readers, behind = facts.graph.readers(doubted), facts.graph.downstream(doubted)

    def is_unsure(change: Change) -> bool:
        block = parse_address(change.address).block
        if change.action_reason == "replace_by_triggers":
            return block in behind
        return block in (
            readers if change.action == "update" else doubted if change.action == "replace" else ()
        )

    changes = [change for change in seen.plan.resource_changes if not is_unsure(change)]
    return Observation(structs.replace(seen.plan, resource_changes=changes), seen.errors, seen.refreshed)


def is_false_refusal(facts: Facts, error: Diagnostic) -> bool:
    """Whether prevent_destroy objects to a replacement that is in doubt. The next plan checks that again."""
    return error.is_prevent_destroy and any(node.name in facts.doubtful for node in locate(facts, error))


def _is_in_doubt(
    facts: Facts, seen: Observation, address: Address, change: Change, staying: Set[str]
) -> bool:
    """Whether each value that forces a replacement is unknown, and may come out as it was."""
    paths = change.change.replace_paths
    if not paths or change.action_reason not in ("", "replace_because_cannot_update"):
        return False
    for path in paths:
        blocks = facts.graph.origins(address.block, path).blocks - {address.block}
        sources = [c for block in blocks for _, c in seen.in_block(block) if c.action != "no-op"]
        old, new = (leaves(dig(decode(side), path)) for side in (change.change.before, change.change.after))
        if not (sources and change.leaves_unknown(path)) or new - old:
            return False
        if not all(_may_give_again(source, old, staying) for source in sources):
            return False
    return True


def _may_give_again(source: Change, old: Set[str], staying: Set[str]) -> bool:
    if source.action == "replace":
        return parse_address(source.address).block in staying
    if source.action == "update":
        had = {
            key: value
            for key, value in decode(source.change.before).items()
            if not source.leaves_unknown([key])
        }
        has = leaves(decode(source.change.after))
        return not any(_holds(leaves(had) - has, one) and not _holds(has, one) for one in old)
    return source.action == "read"


def _holds(texts: Iterable[str], wanted: str) -> bool:
    """Whether one of these texts is the wanted one, a word in it, or has it as a word."""
    return any(has_word(text, [_words(wanted)]) or has_word(wanted, [_words(text)]) for text in texts)


def _words(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
