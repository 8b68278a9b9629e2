"""Changes that come back in every plan, and the runs that they would keep from ending."""

from tfstage.catalog.hosts import is_token
from tfstage.engine.plan import Change
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address
from tfstage.graph.model import Kind
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.repeats import is_already_done, is_volatile
from tfstage.planner.review.differences import changed_arguments
from tfstage.planner.schedule.order import OnePass
from tfstage.planner.schedule.steps import Schedule
from tfstage.words import listed


def repeated_blocks(order: OnePass) -> set[str]:
    """The blocks that this run has changed, and that change again only for a value that is new each time."""
    facts = order.facts
    written = {address for address, action in facts.done if action in ("create", "update", "replace")}
    if not written:
        return set()

    def changes_again(address: Address, change: Change) -> bool:
        is_owed = str(address) in facts.request.replaces or change.is_for_a_taint
        return change.action in ("update", "replace") and str(address) in written and not is_owed

    restless = {
        address.block
        for address, change in order.ready
        if changes_again(address, change)
        if is_volatile(facts, address.block) or _was_read_again(facts, address.block, change)
    }
    unfinished = {address.block for address, change in order.ready if not changes_again(address, change)}
    return (order.pulling_in(restless) & order.blocks) - unfinished


def _was_read_again(facts: Facts, block: str, change: Change) -> bool:
    """Whether all the arguments that change come from data sources, which one pass would read only once."""
    changed = changed_arguments(change, facts.graph)
    read = {read.argument.partition(".")[0] for read in facts.graph.reads(block) if not read.address.managed}
    return bool(changed) and read.issuperset(changed)


def volatile_blocks(order: OnePass) -> set[str]:
    """The blocks that timestamp() or a token would change in every stage, and that wait unless needed."""
    graph = order.facts.graph
    changing = {address.block: change for address, change in order.ready if address.block in graph.nodes}
    found = {block for block in token_readers(order) if changing[block].action == "update"}
    restless = [name for name, node in graph.nodes.items() if node.volatile]
    for block in graph.downstream(restless) & changing.keys():
        scripted = graph.nodes[block].type in ("null_resource", "terraform_data")
        # Tags with a timestamp must not hold back a node pool, so other types wait only if unneeded.
        idle = changing[block].action != "create" and len(graph.downstream([block]) & changing.keys()) == 1
        if (scripted or idle) and is_volatile(order.facts, block):
            found.add(block)
    return found


def token_readers(order: OnePass) -> set[str]:
    """The changing blocks that store a token. What only a provisioner reads is not stored."""
    graph = order.facts.graph
    tokens = {name for name, node in graph.nodes.items() if node.kind is Kind.DATA and is_token(node.type)}
    return {
        block
        for block in graph.downstream(tokens) & order.blocks
        for read in graph.reads(block)
        if read.address.block in tokens and not read.argument.startswith(("provisioner", "connection"))
    }


def standstill(facts: Facts, schedule: Schedule) -> NeedsPerson | None:
    """The error to raise if a schedule can make no progress, or None.

    That is so if it has no step, or if the later stages wait only for changes that this run has already made.
    """
    if not schedule.steps:
        return NeedsPerson(
            "No stage can make progress",
            f"{listed(schedule.blockers.values())}\n\nNo change would end that. Look for timestamp().",
        )
    if schedule.awaited and all(is_already_done(facts, *change) for change in schedule.awaited):
        return NeedsPerson(
            "A change never settles",
            f"{listed(address for address, _ in schedule.awaited)}\n\nEvery plan changes this again, so what "
            "depends on it can never be planned. Remove its timestamp() or uuid(), or the depends_on that "
            "leads to it. Or add the attribute that keeps changing to ignore_changes.",
        )
    return None
