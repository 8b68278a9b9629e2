"""Finds a dependency cycle that the engine would refuse."""

from collections.abc import Iterator

from tfstage.graph.model import Graph


def find_cycle(graph: Graph) -> list[str] | None:
    """A path on which each node waits for the next and the last is the first again, or None.

    Nodes whose edges are over-estimated are left out, since a cycle through one may not be real.
    """
    done = {name for name, node in graph.nodes.items() if node.estimated}
    path: dict[str, Iterator[str]] = {"": iter(graph.nodes)}
    while path:
        name = next(next(reversed(path.values())), None)
        if name is None:
            done.add(path.popitem()[0])
        elif name in path:
            names = list(path)
            return [*names[names.index(name) :], name]
        elif name not in done:
            node = graph.nodes[name]
            path[name] = iter(sorted(node.values | node.waits))
    return None
