"""Which attribute of which instance a block reads. `*` stands for the whole object."""

import pytest

FILES = {
    "m/main.tf": """
        variable "in" {}
        resource "x" "c" {}
        output "url" { value = x.c.url }
        output "whole" { value = x.c }
        output "echo" { value = var.in }
    """,
    "declared.tf": """
        resource "x" "one" {}
        resource "x" "list" { count = 2 }
        resource "x" "map" { for_each = var.names }
        resource "x" "late" { for_each = toset(x.one.zones) }
        data "x" "d" { name = x.one.name }
        variable "names" {}
        variable "key" { default = "a" }
        module "single" {
          source = "./m"
          in     = x.one
        }
        module "many" {
          source   = "./m"
          for_each = x.map
          in       = { value = each.value, keyed = x.map[each.key].ca }
        }
        locals {
          key     = "a"
          all     = x.map
          cluster = { host = x.one.url, token = data.x.d.token, inner = { ca = x.one.ca } }
          urls    = { for k, c in module.many : k => c.url }
          loop    = [local.loop.a, local.loop.b, x.one.url]
        }
    """,
}


def shown(reads):
    return {f"{read.address}:{read.attribute or '*'}" for read in reads}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x.one.config[0].host", "x.one:config"),
        ('x.one["url"]', "x.one:url"),
        ("x.one", "x.one:*"),
        ("jsonencode(x.one).url", "x.one:*"),
        ("x.one[*].url", "x.one:url"),
        ("data.x.d.token", "data.x.d:token"),
        ("x.list[1].url", "x.list[1]:url"),
        ("x.list.1.url", "x.list[1]:url"),
        ('x.list["1"].url', "x.list[1]:url"),
        ("x.list[x.one.n].url", "x.list:url x.one:n"),
        ("x.list.*.url[0]", "x.list:url"),
        ("one(x.list[*].url)", "x.list:url"),
        ("one(x.list).url", "x.list:url"),
        ("element(concat(x.list, [x.one]), 5).url", "x.list:url x.one:url"),
        ("values(x.map)[*].url", "x.map:url"),
        ("x.map.a.url", 'x.map["a"]:url'),
        ("x.map[local.key].url", 'x.map["a"]:url'),
        ('x.map["${local.key}-1"].url', 'x.map["a-1"]:url'),
        ("x.map[var.key].url", "x.map:url"),
        ('local.all["a"].url', 'x.map["a"]:url'),
        ('lookup(local.all, "a", x.one).url', 'x.map["a"]:url x.one:url'),
        ("local.cluster.host", "x.one:url"),
        ('local.cluster["inner"].ca', "x.one:ca"),
        ("local.cluster[var.key]", "x.one:url x.one:ca data.x.d:token"),
        ("merge(local.cluster, { host = x.list[0].url }).host", "x.one:url x.list[0]:url"),
        ("merge([local.cluster]...).host", "x.one:url"),
        ("{ (var.key) = x.one.url, b = x.one.ca }.a", "x.one:url"),
        ("[x.one, data.x.d][1].url", "data.x.d:url"),
        ("(x.one.ok ? x.list[0] : data.x.d).url", "x.one:ok x.list[0]:url data.x.d:url"),
        ("coalesce(x.one, data.x.d).url", "x.one:url data.x.d:url"),
        ('try(x.list[0].url, "")', "x.list[0]:url"),
        # try() gives an unknown value while any attribute of its argument is unknown.
        ("try(x.list[0], null).url", "x.list[0]:url x.list[0]:*"),
        ("[for c in x.list : c.url if c.ok]", "x.list:url x.list:ok"),
        ("[for k, _ in x.late : k]", "x.one:zones"),
        ("[for local in var.names : x.map[local.key].url]", "x.map:url"),
        ('{ for k, c in x.map : c.name => c }["a"].url', "x.map:name x.map:url"),
        ('{ for k, c in x.map : k => c... }["a"][0].url', 'x.map["a"]:*'),
        ('local.urls["a"]', 'module.many["a"].x.c:url'),
        ("module.single.whole.ca", "module.single.x.c:ca"),
        ("module.single.echo.url", "x.one:url"),
        ("module.single", "module.single.x.c:url module.single.x.c:* x.one:*"),
        ('module.many["a"].url', 'module.many["a"].x.c:url'),
        ("module.many[var.key].url", "module.many.x.c:url"),
        ('module.many["b"].echo.value.url', 'x.map["b"]:url'),
        ('module.many["b"].echo.keyed', 'x.map["b"]:ca'),
        ("local.loop", "x.one:url"),
    ],
)
def test_reads(load, expression, expected):
    graph = load(f'provider "k" {{ host = {expression} }}', FILES)
    assert shown(graph.reads("provider.k")) == set(expected.split())


def test_each_read_names_the_argument_that_uses_it(load):
    main = """
        provider "k" {
          alias      = "all"
          for_each   = x.map
          kubernetes = { host = each.value.url, exec = { args = [x.one.name] } }
          registry { password = data.x.d.token }
          dynamic "auth" {
            for_each = x.list
            content { ca = auth.value.ca }
          }
        }
    """
    reads = load(main, FILES).reads("provider.k.all")
    assert {(read.argument, *shown([read])) for read in reads} == {
        ("for_each", "x.map:*"),
        ("kubernetes.host", "x.map:url"),
        ("kubernetes.exec.args", "x.one:name"),
        ("registry.password", "data.x.d:token"),
        ("auth.for_each", "x.list:*"),
        ("auth.ca", "x.list:ca"),
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [("module.many", {"x.map:*"}), ("module.single.var.in", {"x.one:*"}), ("provider.x", set())],
)
def test_any_node_has_reads(load, name, expected):
    assert shown(load("", FILES).reads(name)) == expected


def test_a_long_chain(load):
    links = "".join(f"l{n} = local.l{n + 1}\n" for n in range(5000))
    graph = load(f'locals {{\n{links}l5000 = x.one\n}}\nprovider "k" {{ v = x.map[local.l0.id] }}', FILES)
    assert shown(graph.reads("provider.k")) == {"x.map:*", "x.one:id"}


def test_paths_that_multiply_are_widened(load):
    links = "".join(
        f"l{n} = merge({', '.join(f'local.l{n + 1}.{k}' for k in 'abcdefgh')})\n" for n in range(20)
    )
    graph = load(f"locals {{\n{links}l20 = x.one\n}}", FILES)
    assert "x.one:*" in shown(graph.reads("local.l0"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(", ")"),
        ("[", "]"),
        ("{ a = ", " }"),
        ("f(", ")"),
        ("1 + ", ""),
        ("true ? 1 : ", ""),
        ('"a${', '}"'),
    ],
)
def test_deep_nesting(load, before, after):
    graph = load(f'provider "k" {{\nv = {before * 1200}x.one.url{after * 1200}\n}}', FILES)
    assert shown(graph.reads("provider.k")) == {"x.one:url"}


def local_file(filename):
    return f'resource "local_file" "f" {{ filename = {filename} }}'


@pytest.mark.parametrize(
    ("writer", "value", "linked"),
    [
        (local_file('"config"'), '"./config"', True),
        (local_file('"config"'), '"other"', False),
        (local_file('"${path.module}/config"'), 'abspath("${path.root}/config")', True),
        (local_file('pathexpand("~/k")'), '["a", "~/k"]', True),
        (local_file("local.path"), "var.path", True),
        (local_file('"${var.env}.yaml"'), '"./${var.env}.yaml"', True),
        (local_file('"${var.env}.yaml"'), '"prod.yaml"', False),
        (local_file('"config"'), 'var.env == "" ? null : local.path', True),
        (local_file('"config"'), 'yamldecode(file("config")).host', True),
        (local_file('"config"'), "local.parsed.host", True),
        ('resource "local_sensitive_file" "f" { filename = "config" }', '"config"', True),
        ('resource "kind_cluster" "c" {}', '"~/.kube/config"', True),
        ('resource "kind_cluster" "c" { kubeconfig_path = "config" }', '"config"', True),
        ('resource "kind_cluster" "c" { kubeconfig_path = "config" }', '"~/.kube/config"', False),
        ('resource "local_file" "f" {\nfilename = "config"\ncontent = k_ns.n.id\n}', '"config"', False),
    ],
)
def test_a_provider_reads_the_file_that_a_resource_writes(load, writer, value, linked):
    graph = load(f"""
        {writer}
        provider "k" {{ config_path = {value} }}
        resource "k_ns" "n" {{}}
        variable "env" {{}}
        variable "path" {{ default = "config" }}
        locals {{
          path   = "${{path.cwd}}/config"
          parsed = yamldecode(file(local.path))
        }}
    """)
    name = next(iter(graph.nodes))
    assert (name in graph.nodes["provider.k"].values) is linked
    assert shown(graph.reads("provider.k")) == ({f"{name}:*"} if linked else set())


def test_a_file_written_in_a_child_module(load):
    main = 'module "m" { source = "./m" }\nprovider "k" { config_path = "m/config" }'
    graph = load(main, {"m/main.tf": local_file('"${path.module}/config"')})
    assert graph.nodes["provider.k"].values == {"module.m.local_file.f"}
