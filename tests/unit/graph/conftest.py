import pytest

from tfstage.graph.load import load_graph


@pytest.fixture
def load(tmp_path):
    """Write main.tf and any other files, and load them. Checks that every edge leads to a node."""

    def load(main=None, files=None, *, folder="root", **options):
        for name, content in {**({} if main is None else {"main.tf": main}), **(files or {})}.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        graph = load_graph(tmp_path / folder, **options)
        for name, node in graph.nodes.items():
            assert node.name == name
            assert node.values | node.waits <= graph.nodes.keys()
        return graph

    return load
