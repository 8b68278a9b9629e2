import pytest

from tfstage.graph.load import load_graph
from tfstage.planner.configuration.declared import build_topology
from tfstage.settings.model import Settings


@pytest.fixture
def topology(tmp_path):
    """Write main.tf, and NAME/main.tf for each module, and work out the hosts and layers."""

    def build(main, hosts=None, folder=".", **modules):
        for name, text in {".": main, **modules}.items():
            (tmp_path / folder / name).mkdir(exist_ok=True)
            (tmp_path / folder / name / "main.tf").write_text(text)
        graph = load_graph(tmp_path / folder)
        assert not graph.unparsed
        return build_topology(graph, Settings(hosts=hosts or {}))

    return build
