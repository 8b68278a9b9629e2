"""Module calls, and which provider serves what is inside them."""

import json

import pytest

from tfstage.errors import TfstageError
from tfstage.graph.build import scopes
from tfstage.graph.cycles import find_cycle

CHILD = """
variable "in" {}
resource "x" "host" {}
resource "x" "app" { v = var.in }
output "url" { value = x.host.url }
output "app" { value = x.app.id }
"""


def call(body="", name="m", source="./m"):
    return f'module "{name}" {{\nsource = "{source}"\n{body}\n}}\n'


def requires(name, source):
    return f'terraform {{\nrequired_providers {{\n{name} = {{ source = "{source}" }}\n}}\n}}\n'


@pytest.mark.parametrize(
    ("repetition", "reference", "outputs", "whole"),
    [
        ("", "module.m.url", "url", False),
        ("count = 1", "module.m[0].url", "url", False),
        ("for_each = {}", 'module.m["a"].url', "url", False),
        ("for_each = {}", "module.m[local.key].url", "url", True),
        ("for_each = {}", "module.m.a.url", "url", True),
        ("count = 1", "module.m[*].url", "url", True),
        ("count = 1", "module.m[0]", "url app", True),
        ("", "module.m", "url app", True),
    ],
)
def test_a_reference_to_a_module(load, repetition, reference, outputs, whole):
    graph = load(call(repetition) + f"locals {{ l = {reference} }}", {"m/main.tf": CHILD})
    assert graph.nodes["local.l"].values == {f"module.m.output.{name}" for name in outputs.split()}
    assert ("module.m.x.app" in graph.upstream(["local.l"])) is whole


def test_depends_on_reaches_everything_inside(load):
    main = call() + call("depends_on = [module.m]", "n")
    graph = load(main, {"m/main.tf": call(source="../leaf"), "leaf/main.tf": CHILD})
    assert "module.m.module.m.x.app" in graph.upstream(["module.n.module.m.x.host"])
    assert str(graph.nodes["module.n.module.m.x.host"].place) == "leaf/main.tf:3"


def test_a_module_may_feed_its_own_provider_and_input(load):
    main = call("in = module.m.url") + 'provider "k" { host = module.m.url }'
    graph = load(main, {"m/main.tf": CHILD + 'resource "k_ns" "n" {}'})
    assert find_cycle(graph) is None
    assert graph.downstream(["provider.k"]) == {"provider.k", "module.m.k_ns.n", "module.m (end)"}


@pytest.mark.parametrize(
    ("main", "cycle"),
    [
        ("locals {\na = local.b\nb = local.a.x\nc = local.a\n}", ["local.a", "local.b", "local.a"]),
        ('provider "k" { v = k_a.b.id }\nresource "k_a" "b" {}', ["provider.k", "k_a.b", "provider.k"]),
        (call("v = module.b.o", "a", "x/y/z") + call("v = module.a.o", "b", "x/y/z"), None),
        ('resource "x" "a" { v = "x.b.id" ?? }\nresource "x" "b" { v = x.a.id }', None),
    ],
)
def test_cycles(load, main, cycle):
    assert find_cycle(load(main)) == cycle


@pytest.mark.parametrize("source", ["corp/eks/aws", "./absent"])
def test_a_missing_module_passes_every_argument_to_every_output(load, source):
    graph = load(call("v = x.a.id", source=source) + 'resource "x" "a" {}\nlocals { l = module.m.url }')
    assert graph.missing_modules == ("module.m",)
    assert "x.a" in graph.upstream(["local.l"])
    assert {str(read.address) for read in graph.reads("local.l")} == {"x.a"}


@pytest.mark.parametrize("data", [".terraform", "elsewhere"])
def test_a_downloaded_module(load, tmp_path, data):
    files = {
        f"{data}/modules/modules.json": json.dumps({"Modules": [{"Key": "m", "Dir": f"{data}/modules/m"}]}),
        f"{data}/modules/m/main.tf": call(name="n", source="./sub"),
        f"{data}/modules/m/sub/main.tf": CHILD,
    }
    graph = load(
        call(source="corp/eks/aws"), files, data_dir=tmp_path / "root" / data if data[0] != "." else None
    )
    assert not graph.missing_modules
    assert graph.nodes["module.m.module.n.x.host"].place.file == f"{data}/modules/m/sub/main.tf"


@pytest.mark.parametrize(
    ("file", "line", "expected"),
    [
        ("main.tf", 3, ["module.m"]),
        ("main.tf", 5, ["module.m.var.in"]),
        ("m/main.tf", 3, ["module.m.x.host", "module.n.x.host"]),
        ("./m/main.tf", 1, []),
        ("other.tf", 1, []),
    ],
)
def test_at(load, file, line, expected):
    graph = load(call("count = 1\nin = [\n1]") + call(name="n"), {"m/main.tf": CHILD})
    assert [node.name for node in graph.at(file, line)] == expected


def test_a_module_that_calls_itself_is_refused(load):
    with pytest.raises(TfstageError, match="nested more than") as caught:
        load(call(source="./") + call(name="n", source="./"))
    assert (caught.value.file, caught.value.line) == ("main.tf", 1)


def test_too_many_blocks_are_refused(load, monkeypatch):
    monkeypatch.setattr(scopes, "MAX_NODES", 10)
    with pytest.raises(TfstageError, match="more than 10 blocks"):
        load(call() + call(name="n"), {"m/main.tf": CHILD})


ROOT_PROVIDERS = 'provider "k" { v = 1 }\nprovider "k" { alias = "b" }\n'


@pytest.mark.parametrize(
    ("root", "passed", "child", "argument", "expected"),
    [
        ("", "", "", "", "provider.k"),
        (ROOT_PROVIDERS, "", "", "", "provider.k"),
        (ROOT_PROVIDERS, "k = k.b", "", "", "provider.k.b"),
        (ROOT_PROVIDERS, '"k" = "k.b"', "", "", "provider.k.b"),
        (ROOT_PROVIDERS, "k = k.b[each.key]", "", "", "provider.k.b"),
        (ROOT_PROVIDERS, "k.in = k.b", "", "provider = k.in", "provider.k.b"),
        (ROOT_PROVIDERS, "k.in = k.b", "", 'provider = "k.in"', "provider.k.b"),
        (ROOT_PROVIDERS, "k.in = k.b", "", "", "provider.k"),
        (ROOT_PROVIDERS, "k.in = k.b", 'provider "k" { alias = "in" }', "provider = k.in[0]", "provider.k.b"),
        (ROOT_PROVIDERS, "k = k.b", 'provider "k" {}', "", "provider.k.b"),
        (ROOT_PROVIDERS, "", 'provider "k" {}', "", "module.m.provider.k"),
        (ROOT_PROVIDERS, "", 'provider "k" { v = 2 }', "", "module.m.provider.k"),
        (ROOT_PROVIDERS, "", requires("kube", "hashicorp/k"), "provider = kube", "provider.k"),
        (ROOT_PROVIDERS, "", requires("k", "corp/k"), "", "provider.corp/k"),
        (
            requires("z", "Corp/K") + 'provider "z" {}',
            "",
            requires("k", "registry.terraform.io/corp/k"),
            "",
            "provider.z",
        ),
    ],
)
def test_which_provider_serves_a_resource(load, root, passed, child, argument, expected):
    main = call(f"providers = {{ {passed} }}") + root
    graph = load(main, {"m/main.tf": f'{child}\nresource "k_ns" "n" {{ {argument} }}'})
    node = graph.nodes["module.m.k_ns.n"]
    assert node.provider == expected
    assert expected in node.waits
    assert graph.nodes[expected].type == "k"


def test_a_passed_provider_is_inherited_further_down(load):
    files = {"m/main.tf": call(), "m/m/main.tf": 'data "k_ns" "n" {}'}
    graph = load(ROOT_PROVIDERS + call("providers = { k = k.b }"), files)
    assert graph.nodes["module.m.module.m.data.k_ns.n"].provider == "provider.k.b"


@pytest.mark.parametrize("tofu", [False, True])
def test_only_opentofu_configures_a_provider_for_its_functions(load, tofu):
    graph = load(ROOT_PROVIDERS + "locals { l = provider::k::b::decode(1) }", tofu=tofu)
    assert graph.nodes["local.l"].waits == ({"provider.k.b"} if tofu else set())


@pytest.mark.parametrize(
    ("passed", "argument", "expected"),
    [
        ("null = null.b", "", "provider.null.b"),
        ("null = null.b[each.key]", "provider = null", "provider.null.b"),
        ("null.in = null", "provider = null.in", "provider.null"),
    ],
)
def test_null_is_also_the_name_of_a_provider(load, passed, argument, expected):
    main = call(f"providers = {{ {passed} }}") + ROOT_PROVIDERS.replace('"k"', '"null"')
    graph = load(main, {"m/main.tf": f'resource "null_resource" "n" {{ {argument} }}'})
    assert graph.nodes["module.m.null_resource.n"].provider == expected


def test_modules_may_nest_as_deep_as_the_limit(load):
    depth = scopes.MAX_MODULE_DEPTH
    relay = 'variable "in" {}\noutput "url" { value = module.m.url }\n' + call("in = var.in")
    files = {"m/" * level + "main.tf": relay for level in range(1, depth)}
    files["m/" * depth + "main.tf"] = 'variable "in" {}\noutput "url" { value = var.in }'
    graph = load(call("in = x.a.id") + 'resource "x" "a" {}\nprovider "k" { host = module.m.url }', files)
    assert {str(read.address) for read in graph.reads("provider.k")} == {"x.a"}
    assert find_cycle(graph) is None


def test_a_cycle_is_found_at_the_end_of_a_long_chain(load):
    links = "".join(f"l{n} = local.l{n + 1}\n" for n in range(5000))
    graph = load(f"locals {{\n{links}l5000 = local.l4999\n}}")
    assert len(graph.upstream(["local.l0"])) == 5001
    assert find_cycle(graph) == ["local.l4999", "local.l5000", "local.l4999"]
