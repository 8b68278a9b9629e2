"""The partial evaluator, and where it finds definitions."""

import pytest

from tfstage.graph.build.scopes import load_scopes
from tfstage.graph.syntax.hcl import parse_expression
from tfstage.graph.trace.definitions import definition_of, outputs_meant
from tfstage.graph.trace.evaluate import (
    MAX_STEPS,
    checkout_text,
    constant,
    holds,
    instances_of,
    likely_path,
    likely_text,
)

ROOT = """
variable "env" { default = "dev" }
variable "open" {}
variable "shape" { default = { name = "x" } }
variable "size" { type = number }
variable "locked" { type = bool }
variable "pair" { type = object({ a = string, b = optional(string) }) }
variable "flags" { type = map(object({ on = optional(string) })) }
locals {
  config = { name = "web", ports = [80, 443], keep = true, zones = ["a", "b"] }
  key    = "name"
  loop   = [local.loop, local.loop]
  echo   = "${local.echo}${local.echo}"
  index  = local.config[local.index]
}
resource "t" "other" {}
module "one" {
  source = "./m"
  given  = local.config.name
}
module "passed" {
  source = "./m"
  given  = var.env
}
module "many" {
  source   = "./m"
  for_each = { x = t.other.id, y = 2 }
  given    = each.key
}
"""
CHILD = """
variable "given" {}
variable "spare" { default = "own" }
output "given" { value = var.given }
output "spare" { value = var.spare }
resource "t" "a" { count = 2 }
"""


@pytest.fixture
def scope(tmp_path):
    def scope(more=""):
        (tmp_path / "m").mkdir()
        (tmp_path / "m/main.tf").write_text(CHILD)
        (tmp_path / "main.tf").write_text(ROOT + more)
        return load_scopes(tmp_path, tmp_path / ".terraform", tofu=False)[0]

    return scope


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("local.config.ports[1]", 443),
        ("local.config[local.key]", "web"),
        ('"${local.config.name}-${local.config.ports[0]}"', "web-80"),
        ('["a", "b"][1]', "b"),
        ("module.one.given", "web"),
        ("module.one.spare", "own"),
        ('module.many["x"].spare', None),
        ("local.config.keep", None),
        ("local.config.ports", None),
        ("local.config.ports[2]", None),
        ("local.config.ports[*]", None),
        ('{ name = "a", (var.open) = "b" }["name"]', None),
        ("t.other.id", None),
        ("path.module", None),
        ("local.missing", None),
    ],
)
def test_a_constant_is_decided_by_the_files_alone(scope, expression, expected):
    assert constant(parse_expression(expression), scope()) == expected


@pytest.mark.parametrize("expression", ["var.env", "var.shape.name", '"a-${var.env}"', "module.passed.given"])
def test_only_a_guess_uses_the_default_of_a_root_variable(scope, tmp_path, expression):
    expr, root = parse_expression(expression), scope()

    assert constant(expr, root) is None
    assert holds(parse_expression(f'{expression} == "dev"'), root, {}) is None
    assert likely_text(expr, root, tmp_path) in ("dev", "x", "a-dev")


def test_a_guess_prefers_the_given_value_and_chooses_no_branch(scope):
    root = scope()

    assert checkout_text(parse_expression('"${var.env}.yaml"'), root, {"env": "prod"}) == "prod.yaml"
    assert checkout_text(parse_expression('"${var.open}.yaml"'), root, {}) == ""
    assert checkout_text(parse_expression('var.env == "dev" ? "a" : "b"'), root, {}) == ""


def test_paths_from_the_same_unknown_variable_are_equal(scope, tmp_path):
    root = scope()
    texts = ('"${path.module}/${var.open}"', "abspath(var.open)", "var.size")
    one, same, other = (likely_path(parse_expression(text), root, tmp_path) for text in texts)

    assert one == same != other


@pytest.mark.parametrize(
    ("expression", "variables", "expected"),
    [
        ("local.config.keep", {}, True),
        ('module.passed.given == "prod"', {"env": "prod"}, True),
        ("contains(local.config.zones, var.env)", {"env": "c"}, False),
        ('contains(["a", var.open], "c")', {}, None),
        ("var.locked == false", {"locked": "false"}, True),
        ('var.locked != "true"', {"locked": "true"}, None),
        ("var.flags.x.on != false", {"flags": {"x": {"on": False}}}, None),
        ('"n${var.size}" == "n1"', {"size": "01"}, None),
    ],
)
def test_a_condition_is_unknown_where_a_type_may_change_it(scope, expression, variables, expected):
    assert holds(parse_expression(expression), scope(), variables) is expected


@pytest.mark.parametrize(
    ("repetition", "variables", "keys"),
    [
        ("", {}, [None]),
        ("count = 0", {}, []),
        ("count = var.size", {"size": 2}, [0, 1]),
        ("count = var.size", {}, None),
        ("count = var.locked ? 1 : 0", {"locked": True}, None),
        ('for_each = toset(["b", "a", "b"])', {}, ["a", "b"]),
        ("for_each = toset(local.config.zones)", {}, ["a", "b"]),
        ("for_each = toset([var.env])", {"env": "prod"}, None),
        ("for_each = toset(var.open)", {"open": ["x"]}, ["x"]),
        ('for_each = toset(["a", t.other.id])', {}, None),
        ("for_each = { a = t.other.id }", {}, ["a"]),
        ("for_each = { (t.other.id) = 1 }", {}, None),
        ("for_each = var.shape", {}, None),
        ("for_each = var.pair", {"pair": {"a": "1", "b": None}}, ["a", "b"]),
        ("for_each = var.pair", {"pair": {"a": "1"}}, None),
    ],
)
def test_instances_are_all_known_or_unknown(scope, repetition, variables, keys):
    found = instances_of(scope(f'resource "t" "a" {{\n{repetition}\n}}'), "t.a", variables)

    assert (found and [address.key for address in found]) == keys


def test_a_block_has_its_instances_in_each_instance_of_its_module(scope):
    found = instances_of(scope().children["module.many"], "t.a", {})

    assert list(map(str, found)) == [f'module.many["{key}"].t.a[{at}]' for key in "xy" for at in (0, 1)]


def test_a_long_literal_collection_is_known(scope):
    names = ", ".join(f'"n{at}"' for at in range(MAX_STEPS * 5))
    root = scope(f'resource "t" "a" {{ for_each = toset([{names}]) }}')

    assert len(instances_of(root, "t.a", {})) == MAX_STEPS * 5


@pytest.mark.parametrize("expression", ["local.loop", "local.echo", "local.index"])
def test_a_value_that_refers_to_itself_runs_out_of_fuel(scope, expression):
    root = scope(f'resource "t" "a" {{ for_each = {expression} }}')

    assert constant(parse_expression(expression), root) is None
    assert holds(parse_expression(expression), root, {}) is None
    assert instances_of(root, "t.a", {}) is None


def test_a_definition_says_where_a_value_is_written(scope):
    root = scope()
    child = root.children["module.one"]

    assert definition_of(root, "local.key")[1:] == (root, None, False)
    assert definition_of(root, "var.env")[1:] == (root, None, True)
    assert definition_of(child, "var.given")[1:] == (root, child.call, False)
    assert definition_of(child, "var.spare")[1:] == (child, None, True)
    assert definition_of(child, "output.spare")[1:] == (child, None, False)
    for name in ("var.open", "t.other", "module.one", "local.missing"):
        assert definition_of(root, name) is None


def test_every_output_is_meant_unless_one_is_named(scope):
    child = scope().children["module.one"]

    assert outputs_meant(child, [0, "spare"]) == ["output.spare"]
    assert outputs_meant(child, ["other"]) == ["output.given", "output.spare"]
