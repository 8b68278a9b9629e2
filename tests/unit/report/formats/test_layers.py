import json

from tfstage.layering import Dependence, Host, Layer, RootLayers
from tfstage.report.formats.layers import render_layers

CLUSTER, APP = "aws_eks_cluster.main", "helm_release.app"


def root(name="."):
    helm = Dependence("helm", "main.tf", 7, "in-cluster", [CLUSTER], [CLUSTER, "data.t.token"])
    layers = [Layer("infrastructure", [CLUSTER]), Layer("in-cluster", [APP])]
    return RootLayers(name, layers, [Host(CLUSTER, ["helm"], [APP])], [helm], [], [])


def flat(name, *resources, needs=(), warnings=()):
    return RootLayers(name, [Layer("infrastructure", list(resources))], [], [], list(needs), list(warnings))


def test_text_says_what_each_provider_waits_for():
    assert render_layers([root()], "text").split("\n") == [
        "Layer 1: infrastructure (1 resource)",
        f"  {CLUSTER}",
        "",
        "Layer 2: in-cluster (1 resource)",
        f'  # provider "helm", main.tf:7, waits for {CLUSTER}, through data.t.token',
        f"  {APP}",
    ]


def test_text_for_a_root_that_needs_no_stages():
    shown = render_layers([flat("apps", needs=["platform"], warnings=["odd\x07"])], "text")

    assert shown.startswith("== Root apps == after platform\n")
    assert shown.endswith("No provider depends on a resource of this root module.\n\nWarning: odd\\x07")


def test_json_has_the_promised_keys():
    document = json.loads(render_layers([root()], "json"))

    (found,) = document["roots"]
    assert (document["format_version"], found["name"]) == ("1.0", ".")
    assert found["layers"][0] == {"name": "infrastructure", "resources": [CLUSTER]}
    assert found["hosts"] == [{"address": CLUSTER, "providers": ["helm"], "resources": [APP]}]


def test_mermaid_links_a_host_to_its_layer_and_a_root_to_the_next():
    lines = render_layers([root("platform"), flat("apps", APP, needs=["platform"])], "mermaid").split("\n")

    assert lines[:3] == ["flowchart LR", '  subgraph n0["platform: infrastructure"]', f'    n1["{CLUSTER}"]']
    assert lines[-2:] == ['  n1 -- "helm" --> n2', '  n2 -- "needs" --> n4']
    assert {f'    n3["{APP}"]', f'    n5["{APP}"]'} < set(lines)


def test_dot_has_the_same_edge():
    assert render_layers([root()], "dot").endswith('  n1 -> n2 [label="helm"]\n}')


def test_names_cannot_break_out_of_a_label():
    roots = [flat(".", 'a"]')]

    assert '["a#34;#93;"]' in render_layers(roots, "mermaid")
    assert r'[label="a\"]"]' in render_layers(roots, "dot")
