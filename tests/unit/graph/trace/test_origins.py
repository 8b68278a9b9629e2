"""Which files an argument takes its value from."""

import pytest

from tfstage.graph.load import load_graph

CHILD = 'variable "text" {}\nresource "a_b" "c" { value = [var.text, file("${path.module}/own")] }'
AROUND = """
variable "env" { default = "dev" }
variable "open" {}
locals { pages = { for name in fileset("pages", "*.{md,txt}") : name => file("pages/${name}") } }
resource "a_b" "other" { value = file("other") }
"""


@pytest.mark.parametrize(
    ("value", "patterns"),
    [
        ('yamldecode(file("${path.module}/web.yaml"))', ["web.yaml"]),
        ('templatefile(abspath("t"), { a = filebase64("../a[1]") })', ["../a[[]1]", "t"]),
        ('file("${var.env}.yaml")', ["prod.yaml"]),
        ("local.pages", ["pages/*.md", "pages/*.txt"]),
        ('file("m/${each.key}")', ["m/**"]),
        ('[file(var.open), file("~/.ssh/key"), file("/run/token"), fileexists("a"), a_b.other.value]', []),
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
    (tmp_path / "main.tf").write_text('module "m" {\n  source = "./child"\n  text = file("given")\n}\n')

    assert {read.pattern for read in load_graph(tmp_path).files("module.m.a_b.c", {})} == {
        "child/own",
        "given",
    }
