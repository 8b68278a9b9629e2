"""On generated configurations, our graph knows every ordering that the engine's plan graph knows."""

import random
import re
import subprocess

import pytest

from tfstage.graph.cycles import find_cycle
from tfstage.graph.load import load_graph
from tfstage.graph.model import Kind, closure

COMPARED = (Kind.RESOURCE, Kind.DATA, Kind.PROVIDER)
USES = [
    "{}",
    '"a-${{{}}}"',
    "try({}, null)",
    "[for v in [{}] : v]",
    "{{ a = {}, b = 1 }}.a",
    "true ? null : {}",
    '"%{{ if true }}${{{}}}%{{ endif }}"',
]
# How to repeat a block, and ways to pick an instance of it.
REPETITIONS = {
    "": ["", "", "", "[*]"],
    "count = length([{}])": ["[0]", ".0", "[*]", "[0 + 0]"],
    "for_each = {{ a = {} }}": ['["a"]', '[lower("A")]'],
}


class Generator:
    """Writes one module. Each block refers only to earlier ones, so there is no cycle."""

    def __init__(self, rng, folder, depth):
        self.rng, self.folder, self.depth = rng, folder, depth
        self.values = ['"text"', "var.a", "var.b"]
        self.blocks, self.resources, self.aliases = [], [], []
        self.lines = ['variable "a" { default = 1 }', 'variable "b" { default = 1 }']

    def write(self):
        kinds = [self.resource, self.resource, self.null, self.data, self.local]
        kinds += [self.module] * (self.depth < 2) + [self.provider] * (self.depth == 0)
        for number in range((30, 7, 4)[self.depth]):
            self.rng.choice(kinds)(f"n{number}")
        for name in ("a", "b"):
            self.add(f'output "{name}"', f"value = {self.value()}", self.depends_on())
        self.add("terraform", 'required_providers {\nnull = { source = "hashicorp/null" }\n}')
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "main.tf").write_text("\n".join(self.lines) + "\n")

    def add(self, header, *body):
        self.lines += [header + " {", *filter(None, body), "}"]

    def value(self):
        return self.rng.choice(USES).format(self.rng.choice(self.values))

    def sometimes(self, text):
        return text if self.rng.random() < 0.2 else ""

    def depends_on(self):
        return self.sometimes(f"depends_on = [{self.rng.choice(self.blocks)}]") if self.blocks else ""

    def repeatable(self, header, address, attributes, *body):
        repetition = self.rng.choice(["", *REPETITIONS])
        self.add(header, repetition.format(self.value()), self.depends_on(), *body)
        self.values += [f"{address}{self.rng.choice(REPETITIONS[repetition])}{name}" for name in attributes]
        self.blocks.append(address)

    def resource(self, name):
        trigger = f"replace_triggered_by = [{self.rng.choice(self.resources)}]" if self.resources else ""
        check = f'precondition {{\ncondition = ({self.value()}) != path.module\nerror_message = "No."\n}}'
        self.repeatable(
            f'resource "terraform_data" "{name}"',
            f"terraform_data.{name}",
            [".id"],
            f"input = {self.value()}",
            f"lifecycle {{\n{self.sometimes(trigger)}\n{self.sometimes(check)}\n}}",
            self.sometimes(f'provisioner "local-exec" {{\ncommand = <<E\necho ${{{self.value()}}}\nE\n}}'),
        )
        self.resources.append(f"terraform_data.{name}")

    def null(self, name):
        provider = f"provider = {self.rng.choice(['null', *self.aliases])}"
        triggers = f"triggers = {{ v = {self.value()} }}"
        self.repeatable(
            f'resource "null_resource" "{name}"', f"null_resource.{name}", [".id"], provider, triggers
        )

    def data(self, name):
        filename = f"filename = {self.value()}"
        self.repeatable(f'data "local_file" "{name}"', f"data.local_file.{name}", [".content"], filename)

    def local(self, name):
        self.add("locals", f"{name} = [{self.value()}, {self.value()}]")
        self.values.append(f"local.{name}")

    def provider(self, name):
        """The kubernetes provider has arguments to depend on others with; null has none."""
        self.add('provider "null"', f'alias = "{name}"')
        self.aliases.append(f"null.{name}")
        command = f'exec {{\napi_version = "v1"\ncommand = {self.value()}\n}}'
        self.add(
            'provider "kubernetes"', f'alias = "{name}"', f"host = {self.value()}", self.sometimes(command)
        )
        header, address = (
            f'data "kubernetes_all_namespaces" "{name}"',
            f"data.kubernetes_all_namespaces.{name}",
        )
        self.repeatable(header, address, [".id"], f"provider = kubernetes.{name}")

    def module(self, name):
        Generator(self.rng, self.folder / name, self.depth + 1).write()
        self.repeatable(
            f'module "{name}"',
            f"module.{name}",
            [".a", self.rng.choice([".b", ".b", ""])],
            f'source = "./{name}"\na = {self.value()}\nb = {self.value()}',
            f"providers = {{ null = {self.rng.choice(self.aliases)} }}" if self.aliases else "",
        )


def engine_edges(dot):
    """The edges of `graph -type=plan`, with resources and providers named as our nodes are."""
    edges = {}
    for pair in re.findall(r'"\[root\] (.*)" -> "\[root\] (.*)"', dot):
        source, target = (re.sub(r'provider\[\\".*/(\w+)\\"\]', r"provider.\1", name) for name in pair)
        edges.setdefault(source.removesuffix(" (expand)"), []).append(target.removesuffix(" (expand)"))
    return edges


def compare(tools, binary, folder):
    """Assert that both graphs give each resource and provider the same upstream. Returns their names."""
    graph = load_graph(folder, tofu=binary == "tofu")
    for command in (["init"], ["graph", "-type=plan"]):
        argv = [getattr(tools, binary), *command]
        done = subprocess.run(argv, cwd=folder, env=tools.env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
    edges = engine_edges(done.stdout)

    block = r"(module\.\w+\.)*(provider\.\w+|terraform_data|null_resource|data\.\w+)(\.\w+)?"
    theirs = {name for name in closure(edges, edges) if re.fullmatch(block, name)}
    assert theirs <= {name for name, node in graph.nodes.items() if node.kind in COMPARED}
    for name in sorted(theirs):
        assert graph.upstream([name]) & theirs == closure([name], edges) & theirs, name
    assert find_cycle(graph) is None
    assert not graph.unparsed
    return theirs


@pytest.mark.parametrize(
    ("binary", "seed"), [("terraform", 1), ("terraform", 2), ("terraform", 3), ("tofu", 4), ("oldest", 5)]
)
def test_the_orderings_are_the_engines(tools, tmp_path, binary, seed):
    Generator(random.Random(seed), tmp_path, 0).write()
    assert len(compare(tools, binary, tmp_path)) > 20


OPENTOFU = """
resource "terraform_data" "cluster" { for_each = local.regions }
resource "terraform_data" "switch" {}
locals { regions = toset(["a", "b"]) }

provider "kubernetes" {
  alias    = "each"
  for_each = local.regions
  host     = terraform_data.cluster[each.key].id
}
data "kubernetes_all_namespaces" "direct" {
  for_each = toset(["a"])
  provider = kubernetes.each[each.key]
}
module "passed" {
  source    = "./m"
  for_each  = toset(["a"])
  providers = { kubernetes = kubernetes.each[each.key] }
}
module "optional" {
  source    = "./m"
  providers = { kubernetes = kubernetes.each["b"] }
  lifecycle { enabled = terraform_data.switch.input == null }
}
resource "terraform_data" "optional" {
  lifecycle { enabled = module.optional.id != "" }
}
"""


def test_opentofus_own_syntax(tools, tmp_path):
    (tmp_path / "main.tofu").write_text(OPENTOFU)
    (tmp_path / "main.tf").write_text('resource "terraform_data" "shadowed" {}')
    (tmp_path / "m").mkdir()
    (tmp_path / "m/main.tofu").write_text("""
        terraform {
          required_providers { kubernetes = { source = "hashicorp/kubernetes" } }
        }
        data "kubernetes_all_namespaces" "all" {}
        output "id" { value = data.kubernetes_all_namespaces.all.id }
    """)
    assert {"provider.kubernetes.each", "terraform_data.optional"} <= compare(tools, "tofu", tmp_path)
