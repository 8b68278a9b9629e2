"""The edges and facts that one module's blocks give."""

import pytest

from tfstage.graph.address import parse_address
from tfstage.graph.model import Backend, Kind, Move, Trigger

DECLARED = """
resource "x" "a" {}
resource "x" "b" {}
data "x" "d" {}
ephemeral "x" "e" {}
variable "v" {}
locals { l = 1 }
"""


def block(body):
    return f'resource "y" "r" {{\n{body}\n}}\n{DECLARED}'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "v = [x.a.id, data.x.d.id, ephemeral.x.e.id, var.v, local.l]",
            "x.a data.x.d ephemeral.x.e var.v local.l",
        ),
        ("v = resource.x.a.id", "x.a"),
        ("v = x.a.0.id", "x.a"),
        ("v = x.a.*.id[x.b.n]", "x.a x.b"),
        ("v = x.a[*].tags[local.l]", "x.a local.l"),
        ("v = -x.a.n + x.b.n * 2 > 1 && !var.v", "x.a x.b var.v"),
        ("v = var.v ? x.a.id : (x.b).id", "var.v x.a x.b"),
        ('v = "x.b.id $${x.b.id} ${x.a.id}" # x.b.id', "x.a"),
        ("v = f(/* x.b.id */ x /* */ . a . id...)", "x.a"),
        ("v = provider::p::f(x.a.id)", "x.a"),
        ("v = { x = 1, (x.a.id) = 2 }", "x.a"),
        ("v = <<-E\n x.b.id ${x.a.id}\n %{ if var.v }${local.l}%{ endif }\n E", "x.a var.v local.l"),
        ('v = "%{ for x in var.v }${x.a}%{ endfor }${x.b.id}"', "var.v x.b"),
        ("v = [for x in x.a.list : x.b if x.b]", "x.a"),
        ("v = {for x, y in var.v : x.a => local.l...}", "var.v local.l"),
        ('dynamic "x" {\nfor_each = x.a.l\nlabels = [var.v]\ncontent { v = x.b }\n}', "x.a var.v"),
        ('dynamic "x" {\nfor_each = var.v\niterator = local\ncontent { v = [x.b, local.l] }\n}', "var.v x.b"),
        ("one {\ntwo { count = x.a.id }\n}", "x.a"),
        ("count = length(x.a)", "x.a"),
        ('provisioner "p" {\nv = [x.a.id, self.id, y.r.id]\nconnection { host = x.b.ip }\n}', "x.a x.b"),
        (
            "lifecycle {\nprecondition { condition = x.a.ok }\npostcondition { condition = x.b.ok }\n}",
            "x.a x.b",
        ),
        ("lifecycle { enabled = var.v }", "var.v"),
        ("lifecycle { ignore_changes = [x.a] }", ""),
        ("provider = x.a", ""),
        ("v = [x.nothing.id, var.nothing, module.nothing.o, path.module, each.key, provider.x]", ""),
    ],
)
def test_value_edges(load, body, expected):
    graph = load(block(body))
    assert graph.nodes["y.r"].values == set(expected.split())
    assert not graph.unparsed


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("depends_on = [x.a, data.x.d, var.v]", "x.a data.x.d var.v"),
        ('depends_on = ["x.a", "x.b[0]"]', "x.a x.b"),
        ("lifecycle { replace_triggered_by = [x.a.id] }", "x.a"),
    ],
)
def test_ordering_edges(load, body, expected):
    node = load(block(body)).nodes["y.r"]
    assert (node.values, node.waits) == (set(), {"provider.y", *expected.split()})


def test_checks_and_gates_only_order_variables_and_outputs(load):
    nodes = load("""
        resource "x" "a" {}
        resource "x" "gate" {}
        check "c" {
          data "x" "probe" { url = x.a.url }
          assert { condition = data.x.probe.ok }
        }
        variable "v" {
          description = "A token"
          sensitive   = true
          ephemeral   = true
          validation { condition = var.v != x.a.id }
        }
        output "o" {
          value      = x.a.id
          depends_on = [x.gate]
          precondition { condition = var.v }
        }
    """).nodes
    variable, output = nodes["var.v"], nodes["output.o"]
    assert (nodes["data.x.probe"].kind, nodes["data.x.probe"].values) == (Kind.DATA, {"x.a"})
    assert (variable.values, variable.waits) == (set(), {"x.a"})
    assert variable.sensitive and variable.ephemeral and variable.required
    assert variable.description == "A token"
    assert (output.values, output.waits) == ({"x.a"}, {"x.gate", "var.v"})


@pytest.mark.parametrize(
    ("body", "volatile"),
    [
        ("t = { at = timestamp() }", True),
        ('t = "a-${uuid()}"', True),
        ("t = [bcrypt(var.v), plantimestamp()]", True),
        ('t = uuidv5("dns", "timestamp()")', False),
        ('provisioner "p" { command = timestamp() }', False),
        ("t = timestamp()\nlifecycle { ignore_changes = all }", False),
        ('t = timestamp()\nlifecycle { ignore_changes = ["t"] }', False),
        ("tags = timestamp()\nlifecycle { ignore_changes = [t] }", True),
        ('t = merge(var.v, { at = timestamp() })\nlifecycle { ignore_changes = [t["at"]] }', False),
        ('t = { at = timestamp(), id = uuid() }\nlifecycle { ignore_changes = [t["at"]] }', True),
        ("meta { at = timestamp() }\nlifecycle { ignore_changes = [meta[0].at] }", False),
    ],
)
def test_volatile(load, body, volatile):
    assert load(block(body)).nodes["y.r"].volatile is volatile


@pytest.mark.parametrize(
    ("body", "field", "expected"),
    [
        ("lifecycle { prevent_destroy = true }", "prevent_destroy", True),
        ("lifecycle { prevent_destroy = false }", "prevent_destroy", False),
        ("lifecycle { create_before_destroy = true }", "create_before_destroy", True),
        ('provisioner "p" {}', "provisioned", True),
        ('provisioner "p" { when = destroy }', "provisioned", False),
        ('provisioner "p" { when = "destroy" }', "destroy_provisioned", True),
        ("for_each = var.v", "repetition", "for_each"),
    ],
)
def test_resource_facts(load, body, field, expected):
    assert getattr(load(block(body)).nodes["y.r"], field) == expected


def test_triggers(load):
    child = block('lifecycle { replace_triggered_by = [x.a, x.b[each.key].id, x.a[1].tags["k"]] }')
    graph = load('module "m" { source = "./m" }', {"m/main.tf": child})
    assert graph.nodes["module.m.y.r"].triggers == (
        Trigger(parse_address("module.m.x.a"), False, ()),
        Trigger(parse_address("module.m.x.b"), True, ("id",)),
        Trigger(parse_address("module.m.x.a[1]"), False, ("tags", "k")),
    )


def test_an_import_orders_its_target(load):
    main = "import {\nfor_each = var.v\nto = module.m.x.a[each.key]\nid = x.b.id\n}\n"
    graph = load(main + 'module "m" { source = "./m" }' + DECLARED, {"m/main.tf": DECLARED})
    assert [(item.block, str(item.place)) for item in graph.imports] == [("module.m.x.a", "main.tf:1")]
    assert {"var.v", "x.b"} <= graph.nodes["module.m.x.a"].waits
    assert [node.name for node in graph.at("main.tf", 4)] == ["module.m.x.a"]


@pytest.mark.parametrize(("tofu", "forgotten"), [(False, ["x.kept"]), (True, ["x.kept", "x.plain"])])
def test_moved_and_removed(load, tofu, forgotten):
    child = """
        moved {
          from = x.old
          to   = module.n["k"].x.new[0]
        }
        removed {
          from = x.kept
          lifecycle { destroy = false }
        }
        removed {
          from = x.gone
          lifecycle { destroy = true }
        }
        removed { from = x.plain }
    """
    graph = load('module "m" { source = "./m" }', {"m/main.tf": child}, tofu=tofu)
    assert graph.moves == (Move(("m",), parse_address("x.old"), parse_address('module.n["k"].x.new[0]')),)
    assert [str(address) for address in graph.forgotten] == [f"module.m.{name}" for name in forgotten]


def test_backends(load):
    graph = load("""
        terraform {
          cloud {
            workspaces { name = "prod" }
          }
          encryption {}
        }
        data "terraform_remote_state" "net" {
          backend   = "s3"
          workspace = "blue"
          config    = { bucket = "b", key = var.key }
        }
    """)
    assert graph.backend == Backend("cloud", {"workspaces.name": "prod"})
    assert graph.remote_states == {"data.terraform_remote_state.net": Backend("s3", {"bucket": "b"}, "blue")}
    assert graph.encrypted


def test_literals(load):
    body = 'chart = " a\\"b $${c} "\nn = 1\nv = "${var.v}"\nk = { host = "h" }\nexec { command = "aws" }'
    assert load(block(body)).literals("y.r") == {"chart": ' a"b ${c} ', "k.host": "h", "exec.command": "aws"}
