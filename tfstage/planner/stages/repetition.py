"""Changes that come back in every plan, and so in every stage that holds them."""

from collections.abc import Iterator

from tfstage.catalog.hosts import is_token
from tfstage.engine.plan import Change
from tfstage.graph.address import parse_address
from tfstage.graph.model import Kind, Node
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.stages.order import OnePass


def is_repeated(inputs: PlanningInputs, address: str, action: str) -> bool:
    """Whether this run has made that change already."""
    made = (address, "create") in inputs.done or (address, "replace") in inputs.done
    return (address, action) in inputs.done or (
        made and (action in ("create", "replace") or is_volatile(inputs, parse_address(address).block))
    )


def repeated_blocks(order: OnePass) -> set[str]:
    """Those that this run has changed, and that change again only since a value differs in every plan."""
    inputs = order.inputs
    written = {address for address, action in inputs.done if action in ("create", "update", "replace")}
    again = [(a, c) for a, c in order.ready if c.action in ("update", "replace") and str(a) in written]
    if not again:
        return set()
    restless = {
        a.block for a, c in again if is_volatile(inputs, a.block) or _was_read_again(inputs, a.block, c)
    }
    repeated = {id(change) for _, change in again}
    unfinished = {
        address.block
        for address, change in order.ready
        if id(change) not in repeated or str(address) in inputs.request.replaces or change.is_for_a_taint
    }
    return (order.pulling_in(restless) & order.blocks) - unfinished


def _was_read_again(inputs: PlanningInputs, block: str, change: Change) -> bool:
    """Whether all the arguments that change come from data sources, which one pass would read only once."""
    arguments = {path.partition(".")[0] for path in inputs.graph.arguments(block)}
    changed = {name for name in arguments if change.alters([name])}
    read = {read.argument.partition(".")[0] for read in inputs.graph.reads(block) if not read.address.managed}
    return bool(changed) and changed <= read


def volatile_blocks(order: OnePass) -> set[str]:
    """Those that timestamp(), a token or the like would change in every stage."""
    graph = order.inputs.graph
    restless = [name for name, node in graph.nodes.items() if _varies(node)]
    if not restless:
        return set()
    changing = {address.block: change for address, change in order.ready if address.block in graph.nodes}
    found = set()
    for block in graph.downstream(restless) & changing.keys():
        scripted = graph.nodes[block].type in ("null_resource", "terraform_data")
        # Tags with a timestamp must not hold back a node pool, so other types wait only if unneeded.
        idle = changing[block].action != "create" and len(graph.downstream([block]) & changing.keys()) == 1
        if (scripted or idle) and is_volatile(order.inputs, block):
            found.add(block)
    return found


def is_volatile(inputs: PlanningInputs, block: str) -> bool:
    """Whether its own expressions, or the locals and variables in them, differ in every plan."""
    return any(map(_varies, _values_in(inputs, block)))


def reads_a_token(inputs: PlanningInputs, block: str) -> bool:
    return any(map(_is_token, _values_in(inputs, block)))


def _values_in(inputs: PlanningInputs, block: str) -> Iterator[Node]:
    """A block, and all that its expressions use other than through another resource."""
    nodes, seen, queue = inputs.graph.nodes, {block}, [block] if block in inputs.graph.nodes else []
    while queue:
        yield (node := nodes[queue.pop()])
        fresh = {name for name in node.values if nodes[name].kind is not Kind.RESOURCE} - seen
        seen |= fresh
        queue += fresh


def _varies(node: Node) -> bool:
    return node.volatile or _is_token(node)


def _is_token(node: Node) -> bool:
    return node.kind is Kind.DATA and is_token(node.type)
