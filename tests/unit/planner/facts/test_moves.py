import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph, Move
from tfstage.planner.facts.moves import pending_moves, settled_moves, still_declared

SEEDED = settings(derandomize=True, deadline=None, max_examples=80, database=None)


def moved(*pairs):
    return "".join(f"moved {{\n from = {old}\n to = {new}\n}}\n" for old, new in pairs)


CHAIN = moved(('t.a["b"]', 't.a["c"]'), ('t.a["a"]', 't.a["b"]'))


def moves(graph, stored):
    return {str(old): str(new) for old, new in pending_moves(graph, list(map(parse_address, stored))).items()}


@pytest.mark.parametrize(
    ("text", "stored", "expected"),
    [
        (moved(("t.a", "t.b")), ["t.a[0]", "t.c"], {"t.a[0]": "t.b[0]"}),
        (moved(("t.a[0]", 't.a["x"]')), ["t.a[0]", "t.a[1]"], {"t.a[0]": 't.a["x"]'}),
        (moved(("t.a", "t.b")), ["t.a", "t.b"], {}),
        (moved(("t.a", "module.m.t.a")), ["t.a"], {"t.a": "module.m.t.a"}),
        (moved(("module.a", "module.b")), ["module.a[1].t.r"], {"module.a[1].t.r": "module.b[1].t.r"}),
        (moved(("module.a", "module.a[0]")), ["module.a.t.r"], {"module.a.t.r": "module.a[0].t.r"}),
        (moved(("module.a", "module.b")), ["module.ab.t.r"], {}),
        ('resource "t" "a" { count = 2 }', ["t.a"], {"t.a": "t.a[0]"}),
        ('resource "t" "a" {}', ["t.a[0]", "t.a[1]"], {"t.a[0]": "t.a"}),
        ('resource "t" "a" { for_each = {} }', ["t.a", "t.a[0]"], {}),
        ('resource "t" "a" { count = 2 }\n' + moved(("t.a", "t.a[1]")), ["t.a"], {"t.a": "t.a[1]"}),
        (CHAIN, ['t.a["a"]', 't.a["b"]'], {'t.a["b"]': 't.a["c"]'}),
        (CHAIN, ['t.a["a"]', 't.a["c"]'], {'t.a["a"]': 't.a["b"]'}),
        (moved(("t.a", "t.b"), ("t.b", "t.a")), ["t.a"], {}),
    ],
)
def test_pending_moves(topology, text, stored, expected):
    assert moves(topology(text).graph, stored) == expected


def test_a_move_in_a_module_applies_to_each_instance_under_its_new_name(topology):
    main = 'module "new" {\n source = "./m"\n count = 2\n}\n' + moved(("module.old", "module.new"))
    graph = topology(main, m=moved(("t.a", "t.b"))).graph

    assert moves(graph, ["module.old[0].t.a", "module.new[1].t.a"]) == {
        "module.old[0].t.a": "module.new[0].t.b",
        "module.new[1].t.a": "module.new[1].t.b",
    }


@SEEDED
@given(st.permutations(range(4)), st.sets(st.integers(0, 5)), st.integers(0, 4))
def test_a_chain_in_any_order_takes_each_instance_to_its_end_once(order, keys, start):
    graph = Graph({}, tuple(Move((), Address((), f"t.r{n}"), Address((), f"t.r{n + 1}")) for n in order))
    stored = [Address((), f"t.r{start}", key) for key in keys]

    found = pending_moves(graph, stored)

    after = [found.get(address, address) for address in stored]
    assert after == [Address((), "t.r4", key) for key in keys]
    assert pending_moves(graph, after) == {}


def test_a_whole_resource_does_not_move_onto_one_that_has_any_instance():
    graph = Graph({}, (Move((), Address((), "t.old"), Address((), "t.new")),))

    assert pending_moves(graph, [Address((), "t.old", 0), Address((), "t.new", 1)]) == {}


ENDS = [
    f"{module}t.{name}{key}" for module in ("", "module.m.") for name in "ab" for key in ("", "[0]", "[1]")
]


@SEEDED
@given(st.permutations(ENDS), st.sets(st.integers(0, 10)), st.sets(st.sampled_from(ENDS)))
def test_settled_moves_put_no_two_objects_together_and_leave_none_pending(ends, links, texts):
    graph = Graph({}, tuple(Move((), parse_address(ends[at]), parse_address(ends[at + 1])) for at in links))
    stored = set(map(parse_address, texts))

    found = settled_moves(graph, stored)

    after = {found.get(address, address) for address in stored}
    assert len(after) == len(stored)
    assert pending_moves(graph, after) == {}


@pytest.mark.parametrize(
    ("declared", "source", "stored", "rejected"),
    [
        ('resource "t" "a" {}', "t.a", "t.a", True),
        ('resource "t" "a" { count = 1 }', "t.a", "t.a[0]", True),
        ('resource "t" "a" {}', "t.a[0]", "t.a[0]", False),
        ('resource "t" "a" { count = var.n }', "t.a[1]", "t.a[1]", False),  # only the engine can tell
        ("", "t.a", "t.a", False),
        ('module "m" { source = "./m" }', "module.m", "module.m.t.a", True),
        ('module "m" { source = "./m" }', "module.m.t.a", "module.m.t.a", True),
        ('module "m" { source = "./m" }', "module.m.t.gone", "module.m.t.gone", False),
    ],
)
def test_a_source_that_is_still_declared(topology, declared, source, stored, rejected):
    target = "module.z" if source == "module.m" else "t.z"
    graph = topology(f"{declared}\n{moved((source, target))}", m='resource "t" "a" {}').graph

    assert still_declared(graph, [parse_address(stored)]) == (parse_address(source) if rejected else None)
