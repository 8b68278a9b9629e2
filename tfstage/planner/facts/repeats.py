"""Whether a change of the probe only repeats one that this run has made."""

from tfstage.graph.address import parse_address
from tfstage.graph.model import Kind
from tfstage.planner.facts.facts import Facts


def is_already_done(facts: Facts, address: str, action: str) -> bool:
    """Whether this run has made that change already."""
    made = (address, "create") in facts.done or (address, "replace") in facts.done
    return (address, action) in facts.done or (
        made and (action in ("create", "replace") or is_volatile(facts, parse_address(address).block))
    )


def is_volatile(facts: Facts, block: str) -> bool:
    """Whether a block's own expressions, or the locals and variables in them, differ in every plan."""
    nodes, seen, queue = facts.graph.nodes, {block}, [block]
    while queue:
        node = nodes.get(queue.pop())
        if not node:
            continue
        if node.volatile:
            return True
        fresh = {name for name in node.values if nodes[name].kind is not Kind.RESOURCE} - seen
        seen |= fresh
        queue += fresh
    return False
