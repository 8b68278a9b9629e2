"""Which files an argument takes its value from."""

import pytest

from tfstage.graph.load import load_graph

CHILD = 'variable "text" {}\nresource "a_b" "c" { value = [var.text, file("${path.module}/own")] }'
AROUND = """
variable "env" { default = "dev" }
variable "tier" { default = "web" }
variable "open" {}
locals { either = var.open ? "a" : "b" }
data "a_b" "split" { content = file("whole") }
locals { pages = { for name in fileset("pages", "*.{md,txt}") : name => file("pages/${name}") } }
resource "a_b" "other" { value = file("other") }
"""


@pytest.mark.parametrize(
    ("value", "patterns"),
    [
        ('yamldecode(file("${path.module}/web.yaml"))', ["web.yaml"]),
        ('templatefile(abspath("t"), { a = filebase64("../a[1]") })', ["../a[[]1]", "t"]),
        ('file("${var.env}.yaml")', ["prod.yaml"]),
        ('file("${var.tier}.yaml")', ["*.yaml", "web.yaml"]),
        ("local.pages", ["pages/*", "pages/*.md", "pages/*.txt"]),
        ('file("m/${each.key}")', ["m/*", "m/**"]),
        ('file(format("%s/%s.yaml", path.module, var.env))', ["prod.yaml"]),
        ("file(local.either)", ["a", "b"]),
        ('file("${terraform.workspace}${var.open}.yaml")', ["*.yaml"]),
        ('[data.a_b.split.documents, fileexists("extra")]', ["extra", "whole"]),
        ('[file(var.open), fileset(path.module, "**"), file("~/key"), file("/key"), a_b.other.value]', []),
    ],
)
def test_files_of_the_checkout_are_found_where_their_path_is_known(tmp_path, value, patterns):
    block = f'resource "a_b" "c" {{\n  for_each = fileset("m", "**")\n  value = {value}\n}}\n'
    (tmp_path / "main.tf").write_text(AROUND + block)

    found = load_graph(tmp_path).files("a_b.c", {"env": "prod"})

    assert sorted(read.pattern for read in found if read.argument == "value") == patterns


def test_a_module_reads_its_own_files_and_those_that_it_is_given(tmp_path):
    (tmp_path / "child").mkdir()
    (tmp_path / "child/main.tf").write_text(CHILD)
    given = 'for_each = toset(yamldecode(file("keys")))\ntext = file("given")'
    (tmp_path / "main.tf").write_text(f'module "m" {{\nsource = "./child"\n{given}\n}}\n')

    assert {read.pattern for read in load_graph(tmp_path).files("module.m.a_b.c", {})} == {
        "child/own",
        "given",
        "keys",
    }


def test_literal_keys_name_their_files_and_no_others(tmp_path):
    block = 'resource "a_b" "c" {\n  for_each = toset(["x", "y"])\n  value = file("${each.key}.yaml")\n}\n'
    (tmp_path / "main.tf").write_text(block)

    assert {read.pattern for read in load_graph(tmp_path).files("a_b.c", {})} == {"x.yaml", "y.yaml"}
