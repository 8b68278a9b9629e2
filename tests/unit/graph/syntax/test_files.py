"""Files as people save them, JSON syntax, overrides, and files that cannot be read or parsed."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tfstage.errors import TfstageError
from tfstage.graph.load import load_graph
from tfstage.graph.model import Backend
from tfstage.graph.syntax import files
from tfstage.graph.syntax.repair import Unparsable

DECLARED = 'resource "x" "a" {}\nresource "x" "b" {}\n'
CLEAN = '# é\nresource "x" "café" {}\nresource "y" "r" {\n  v = <<E\né ${x.café.id}\nE\n}\n'


@pytest.mark.parametrize("text", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n")])
def test_a_bom_or_crlf_changes_nothing(load, text):
    graph = load(text, folder="dossier d'été")
    assert graph == load(CLEAN)
    assert graph.nodes["y.r"].values == {"x.café"}


def test_links_are_followed(load, tmp_path):
    main = 'module "m" { source = "./linked" }'
    load(files={"shared.tf": CLEAN, "m/main.tf": 'module "n" { source = "../" }'}, folder="real")
    (tmp_path / "root").mkdir()
    (tmp_path / "root/shared.tf").symlink_to("../real/shared.tf")
    (tmp_path / "root/linked").symlink_to("../real/m")
    graph = load(main)
    assert graph.nodes["module.m.module.n.y.r"].place.file == "../real/shared.tf"
    assert [node.name for node in graph.at("shared.tf", 3)] == ["y.r"]


def test_the_digest_covers_child_modules(load):
    main = 'module "m" { source = "./m" }'
    assert load(main, {"m/a.tf": "# one"}).digest != load(main, {"m/a.tf": "# two"}).digest


@pytest.mark.parametrize(
    ("tofu", "expected"), [(False, {"a.tf", "b.tf", "c.tf.json"}), (True, {"a.tofu", "b.tf", "c.tofu.json"})]
)
def test_which_files_are_read(load, tofu, expected):
    names = ["a.tf", "a.tofu", "b.tf", "c.tf.json", "c.tofu.json", ".h.tf", "b.tf~", "#b.tf#", "d.tf/e.tf"]
    texts = {
        name: json.dumps({"locals": {f"l{n}": 1}}) if name.endswith("json") else f"locals {{ l{n} = 1 }}"
        for n, name in enumerate(names)
    }
    assert {node.place.file for node in load(files=texts, tofu=tofu).nodes.values()} == expected


def test_overrides(load):
    main = """
        terraform {
          backend "s3" {}
        }
        locals { l = x.a.id }
        resource "y" "r" {
          replaced = x.a.id
          kept     = local.l
          dynamic "rule" { for_each = x.a.rules }
          lifecycle { prevent_destroy = true }
        }
    """
    override = """resource "y" "r" {
          replaced = 1
          rule { v = x.b.id }
          lifecycle { create_before_destroy = true }
        }
        terraform {
          backend "local" { path = "s" }
        }
    """
    graph = load(
        main + DECLARED, {"a_override.tf": override, "override.tf.json": '{"locals": {"l": "${x.b}"}}'}
    )
    node = graph.nodes["y.r"]
    assert (node.values, graph.nodes["local.l"].values) == ({"local.l", "x.b"}, {"x.b"})
    assert node.prevent_destroy and node.create_before_destroy
    assert graph.backend == Backend("local", {"path": "s"})
    assert graph.at("a_override.tf", 2) == [node]


def test_json_syntax(load):
    document = {
        "//": "${x.a.id}",
        "provider": {"y": [{"host": "h"}, {"alias": "b", "exec": [{"args": ['say "${x.a["k"]}"\n\\']}]}]},
        "variable": {"v": {"default": "${x.a.id}"}},
        "module": {"m": {"source": "./m", "providers": {"y": "y.b"}}},
        "resource": {
            "y": {
                "r": {
                    "//": "${x.a.id}",
                    "provider": "y.b",
                    "depends_on": ["x.a"],
                    "tags": {"${var.v}": "$${x.a.id} %{ if x.b.ok }y%{ endif }"},
                    "lifecycle": {"prevent_destroy": True},
                    "provisioner": [{"local-exec": {"when": "destroy"}}],
                }
            }
        },
    }
    text = json.dumps(document, indent=1)
    graph = load(DECLARED, {"a.tf.json": text, "m/main.tf": 'resource "y" "r" {}'})
    node = graph.nodes["y.r"]
    assert (node.values, node.waits) == ({"var.v", "x.b"}, {"x.a", "provider.y.b"})
    assert node.prevent_destroy and node.destroy_provisioned
    assert text.splitlines()[node.place.line - 1].strip() == '"r": {'
    assert [(read.attribute, read.argument) for read in graph.reads("provider.y.b")] == [("k", "exec.args")]
    assert graph.nodes["module.m.y.r"].provider == "provider.y.b"
    assert not graph.nodes["var.v"].values
    assert not graph.unparsed


@pytest.mark.parametrize(
    "value",
    ["x.a.n * 1e3", "x.a[ * ].n", "[for v in x.a.n : {\na = v # note\n(v) = 2E-1\n}]"],
)
def test_valid_syntax_that_the_grammar_lacks_is_exact(load, value):
    graph = load(f'resource "y" "r" {{\nv = {value}\ns = "1e3 [ * ] x.b.id"\n}}\n{DECLARED}')
    assert {(str(read.address), read.attribute) for read in graph.reads("y.r")} == {("x.a", "n")}
    assert graph.literals("y.r") == {"s": "1e3 [ * ] x.b.id"}
    assert graph.nodes["x.a"].place.line == 5 + value.count("\n")
    assert not graph.unparsed


def between_blocks(body):
    return f'{DECLARED}resource "y" "r" {{\n{body}\nresource "y" "next" {{\nv = x.b.id\n}}\n'


@pytest.mark.parametrize("value", ["x.a.id +", "x.a.id ?? 1", "[\n1,\nx . a . id @ 2\n]", '"${x.a.id @}"'])
def test_an_expression_that_the_grammar_rejects_loses_no_edge_and_no_setting(load, value):
    graph = load(between_blocks(f"inner {{ v = {value} }}\nlifecycle {{ prevent_destroy = true }}\n}}"))
    node = graph.nodes["y.r"]
    assert (node.values, node.estimated, node.prevent_destroy) == ({"x.a"}, True, True)
    assert (graph.nodes["y.next"].values, graph.nodes["y.next"].estimated) == ({"x.b"}, False)
    assert graph.nodes["y.next"].place.line == 7 + value.count("\n")
    assert [str(place) for place in graph.unparsed] == ["main.tf:4"]


@pytest.mark.parametrize(
    "body",
    ['v = "${x.a.id\n}', "v = x.a.id", "v = <<E\n${x.a.id}\n}", "v x.a.id\n}", "}\nv = x.a.id\n}"],
)
def test_a_file_whose_blocks_cannot_be_told_apart_is_not_guessed_at(load, body):
    with pytest.raises(Unparsable, match=r"Cannot parse main\.tf"):
        load(between_blocks(body))


def test_json_may_end_its_lines_in_cr_alone(load):
    assert "local.l" in load(files={"a.tf.json": '{\r"locals":\r{"l": 1}}'}).nodes


PIECES = [
    'resource "x" "a" {',
    'module "m" {',
    "locals {",
    "}",
    "\n",
    "\n",
    "v = ",
    "x.a",
    "providers = ",
    '"',
]
PIECES += [
    "${",
    "%{",
    "[",
    "]",
    "(",
    ")",
    "{",
    "<<E\n",
    "\nE\n",
    ".*",
    "/*",
    "#",
    "for v in ",
    ":",
    "1e3",
    "é",
]


@settings(
    derandomize=True,
    max_examples=200,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_loads_or_is_named_as_unparsable(load, text):
    try:
        graph = load(text, {"a.tf.json": json.dumps({"locals": {"l": text}})})
    except Unparsable as error:
        assert (error.file, error.line > 0) == ("main.tf", True)
        graph = load("")
    assert "local.l" in graph.nodes
    for name in graph.nodes:
        assert {read.address.block for read in graph.reads(name)} <= graph.upstream([name])


@pytest.mark.parametrize(
    ("written", "summary", "line"),
    [
        ({"notes.md": ""}, "No configuration files", 0),
        ({"main.tofu": ""}, "Only .tofu files", 0),
        ({}, "Cannot read the folder", 0),
        ({"main.tf": b"\n# caf\xe9"}, "main.tf is not UTF-8", 2),
        ({"main.tf": CLEAN.replace("\n", "\r")}, "A line of main.tf ends in CR alone", 1),
        ({"main.tf": DECLARED + "# more\r" + DECLARED}, "ends in CR alone", 3),
        ({"main.tf": "#" * 10_001}, "main.tf is larger than", 0),
        ({"main.tf": "a {\n" * 102 + "}\n" * 102}, "nested more than", 101),
        ({"a.tf.json": '{\n"a": }'}, "a.tf.json is not valid JSON", 2),
        ({"a.tf.json": "3"}, "does not hold a JSON object", 1),
        (
            {"a.tf": 'module "m" {}', ".terraform/modules/modules.json": "[]"},
            "not a valid list of modules",
            0,
        ),
    ],
)
def test_bad_input(load, monkeypatch, written, summary, line):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(TfstageError, match=summary) as caught:
        load(files=written)
    assert caught.value.line == line
    assert caught.value.detail


def test_a_broken_link_is_named(tmp_path):
    (tmp_path / "main.tf").symlink_to("gone.tf")
    with pytest.raises(TfstageError, match=r"Cannot read main\.tf"):
        load_graph(tmp_path)


def test_threads_do_not_disturb_each_other(load, tmp_path):
    expected = load(files={f"f{n}.tf": CLEAN.replace("café", f"n{n}") for n in range(20)})
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(load_graph, [tmp_path / "root"] * 8)) == [expected] * 8
