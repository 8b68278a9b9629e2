import json
import shutil

from tests.lab.project import PARTS

CLUSTER = """
resource "aws_eks_cluster" "main" {}
locals { access = { host = aws_eks_cluster.main.endpoint, token = "", cluster_ca_certificate = "" } }
"""


def test_layers_needs_no_init_state_or_engine(tfstage, tmp_path):
    for part in ("app.tf", "bootstrap.tf"):
        shutil.copy(PARTS / part, tmp_path)
    (tmp_path / "cluster.tf").write_text(CLUSTER)
    before = set(tmp_path.iterdir())

    document = json.loads(tfstage("layers", "--format", "json"))
    (root,) = document["roots"]
    inside = {"kubernetes_namespace_v1.app", "kubernetes_config_map_v1.settings"}
    assert (document["format_version"], root["name"]) == ("1.0", ".")
    assert [(layer["name"], set(layer["resources"])) for layer in root["layers"]] == [
        ("infrastructure", {"aws_eks_cluster.main"}),
        ("in-cluster", {*inside, "terraform_data.bootstrap"}),
    ]
    (host,) = root["hosts"]
    assert (host["address"], host["providers"]) == ("aws_eks_cluster.main", ["kubernetes"])
    assert inside <= set(host["resources"])

    text, mermaid, dot = (tfstage("layers", f"--format={form}") for form in ("text", "mermaid", "dot"))
    assert tfstage("layers") == text
    assert "app.tf:1" in text
    assert mermaid.split()[0] in ("flowchart", "graph")
    assert dot.split()[0] == "digraph"
    assert all("aws_eks_cluster.main" in output for output in (text, mermaid, dot))
    assert set(tmp_path.iterdir()) == before
