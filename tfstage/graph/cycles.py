"""Finds a dependency cycle that the engine would refuse."""

from graphlib import CycleError, TopologicalSorter

from tfstage.graph.model import Graph


def find_cycle(graph: Graph) -> list[str] | None:
    """Return the nodes of a dependency cycle, or None if there is no cycle.

    Each node waits for the next, and the last is the first again. Nodes whose edges are over-estimated are
    left out, since a cycle through one may not be real.
    """
    needs = {name: sorted(n.values | n.waits) for name, n in graph.nodes.items() if not n.estimated}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None
