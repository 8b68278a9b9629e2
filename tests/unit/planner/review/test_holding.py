"""Which differences from the review stop a stage."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.changes import Item
from tfstage.engine.plan import parse_plan
from tfstage.graph.load import load_graph
from tfstage.planner.configuration.declared import build_topology
from tfstage.planner.review.differences import differences, drift_behind
from tfstage.planner.review.holding import Reviewed, compare
from tfstage.planner.review.unshown import files_to_hold
from tfstage.planner.review.variation import moves_between
from tfstage.planner.review.wording import described, ignore_lines
from tfstage.settings.model import ReviewSettings, Settings
from tfstage.settings.values import Exemption

APP = "helm_release.app"
EARLY, LATE = "2030-01-01T10:00:00Z", "2030-01-02T11:30:00Z"
CONFIGURATION = """
data "registry_token" "main" {}
data "team" "own" {}
locals {
  stamp  = plantimestamp()
  common = { at = local.stamp, image = var.image }
}
resource "helm_release" "app" {
  values   = [file("web.yaml"), "at: ${local.stamp}"]
  chart    = abspath("chart")
  password = data.registry_token.main.value
  key      = sensitive(file("key"))
  labels   = { team = data.team.own.name, built = local.stamp }
  args     = ["--tls", var.tls, data.team.own.name]
  notes    = templatefile("notes", {})
  command  = "run ${var.image} in ${abspath(".")} at ${local.stamp}"
  nested   = { args = [var.image, abspath("../chart")] }
  hashed   = "${var.image} ${sha1(path.cwd)}"
  day      = formatdate("DD", local.stamp)
  metadata { annotations = merge(local.common, {}) }
  dynamic "set" {
    for_each = var.settings
    content {
      name  = set.key
      value = set.value
    }
  }
}
"""


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("held")
    (folder / "main.tf").write_text(CONFIGURATION)
    (folder / "notes").write_text("at ${plantimestamp()}")
    return load_graph(folder)


def change(action, after, before=None, unknown=None, sensitive=None):
    delta = {"actions": [action], "before": before, "after": after, "after_unknown": unknown}
    delta |= {"before_sensitive": sensitive, "after_sensitive": sensitive}
    return parse_plan(
        json.dumps({"resource_changes": [{"address": APP, "change": delta}]}).encode()
    ).resource_changes[0]


def compared(graph, shown, real, *, ignore=(), unsure=(), moves=None):
    review = ReviewSettings(tuple(Exemption("", APP, attribute) for attribute in ignore))
    return compare(
        Reviewed({APP: shown}, {APP: unsure}, moves), [real], build_topology(graph, Settings(review=review))
    )


def named(*args, **options):
    return [found.attribute for found in compared(*args, **options).departures.get(APP, ())]


def pairs(*values):
    return {"set": [{"name": name, "value": value} for name, value in values]}


@pytest.mark.parametrize(
    ("shown", "real", "attributes"),
    [
        ({"values": ["a", f"at: {EARLY}"]}, {"values": ["b", f"at: {LATE}"]}, ["values"]),
        ({"values": ["a", f"at: {EARLY}"]}, {"values": ["a", f"at: {LATE}"]}, []),
        (
            {"labels": {"team": "a", "built": EARLY}},
            {"labels": {"team": "b", "built": LATE}},
            ["labels.team"],
        ),
        ({"labels": {"team": "a"}}, {"labels": None}, ["labels.team"]),
        ({"chart": "/one/chart"}, {"chart": "/two/chart"}, []),
        ({"version": "1.0", "uid": "a"}, {"version": "1.1", "uid": "b"}, []),
        ({"notes": f"at {EARLY}"}, {"notes": f"at {LATE}"}, []),
        (
            {"metadata": [{"annotations": {"at": EARLY, "image": "a"}}]},
            {"metadata": [{"annotations": {"at": LATE, "image": "b"}}]},
            ["metadata.annotations.image"],
        ),
        ({"set": None}, {"set": []}, []),
        (pairs(), pairs(("a", "1")), ["set.name", "set.value"]),
        (pairs(("a", "1"), ("b", "2")), pairs(("a", "2"), ("b", "1")), ["set.value", "set.value"]),
    ],
)
def test_a_create_is_held_to_what_the_configuration_sets(graph, shown, real, attributes):
    assert named(graph, change("create", shown), change("create", real)) == attributes


@pytest.mark.parametrize(
    ("checkout", "shown", "real", "is_stopped"),
    [
        (
            "/b/2/x",
            {"command": f"run a in /a/x at {EARLY}"},
            {"command": f"run a in /b/2/x at {LATE}"},
            False,
        ),
        ("/b/2/x", {"command": f"run a in /a/x at {EARLY}"}, {"command": f"run b in /b/2/x at {LATE}"}, True),
        ("/b/2/x", {"command": "run /a/bin in /a/x"}, {"command": "run /a/bin in /b/2/x"}, False),
        ("/b/2/x", {"command": "run a in /a/x --dry-run"}, {"command": "run a in /b/2/x"}, True),
        ("/b/2/x", {"nested": {"args": ["a", "/a/chart"]}}, {"nested": {"args": ["a", "/b/2/chart"]}}, False),
        ("/b/2/x", {"nested": {"args": ["a", "/a/chart"]}}, {"nested": {"args": ["b", "/b/2/chart"]}}, True),
        ("/b/2/x", {"hashed": "a 12"}, {"hashed": "a 34"}, False),
        ("/a/x", {"hashed": "a 12"}, {"hashed": "b 12"}, True),
        ("/a/x", {"day": "01"}, {"day": "02"}, False),
    ],
)
def test_only_the_time_and_the_checkouts_path_may_differ(graph, checkout, shown, real, is_stopped):
    moves = moves_between(["/a/x"], [checkout])

    assert bool(named(graph, change("create", shown), change("create", real), moves=moves)) == is_stopped


@pytest.mark.parametrize(("action", "is_held"), [("update", False), ("recreate", True)])
def test_files_are_held_where_a_plan_has_only_the_values_of_the_old_object(graph, action, is_held):
    old = {"key": "a"}
    reviewed = Reviewed({APP: change("update", old, old)})

    held = files_to_hold([Item(APP, action)], reviewed, build_topology(graph, Settings()), {})

    assert ("web.yaml" in {read.pattern for _, read in held}) == is_held


def test_what_was_unknown_or_masked_is_not_held(graph):
    shown = change(
        "create", {"password": "a", "labels": {}}, None, {"labels": {"team": True}}, {"password": True}
    )

    assert named(graph, shown, change("create", {"password": "b", "labels": {"team": "b"}})) == []


def test_a_value_that_was_shown_may_not_become_unknown(graph):
    real = change("create", {"labels": {}}, unknown={"labels": {"team": True}})

    assert named(graph, change("create", {"labels": {"team": "a"}}), real) == ["labels.team"]


def test_a_set_may_be_reordered_by_a_value_that_was_unknown(graph):
    shown = change("create", pairs(("b", "1"), ("a", None)), unknown={"set": [{}, {"value": True}]})

    assert named(graph, shown, change("create", pairs(("a", "x"), ("b", "1")))) == []
    assert named(graph, shown, change("create", pairs(("a", "x"), ("b", "2"))))


@pytest.mark.parametrize(
    ("shown", "real", "differs"),
    [
        (["a", "c", None], ["a", "b", "c"], False),
        (["a", "c", None], ["a", "c"], False),
        (["a", "b", None], ["b", "a", "c"], True),
        (["b", "a", None], ["a", "b", "c"], True),
        (["--tls", "on", "--auth", "on", None], ["--tls", "on", "--auth", "off", "x"], True),
        ([{"a": 1}, {"a": 1}, None], [{"a": 1}, {"a": 2}, {"a": 3}], True),
    ],
)
def test_an_unknown_element_excuses_no_other(graph, shown, real, differs):
    reviewed = change("create", {"args": shown}, unknown={"args": [value is None for value in shown]})

    assert bool(named(graph, reviewed, change("create", {"args": real}))) == differs


@pytest.mark.parametrize(("real", "attributes"), [(["a", "secret"], []), (["b", "secret"], ["args"])])
def test_an_unknown_element_may_turn_out_to_mask_the_rest(graph, real, attributes):
    shown = change("create", {"args": ["a", None]}, unknown={"args": [False, True]})

    assert named(graph, shown, change("create", {"args": real}, sensitive={"args": True})) == attributes


def test_a_value_from_a_lost_host_excuses_no_other_element(graph):
    shown, uid, tls = (change("create", {"args": ["--tls", *rest]}) for rest in ("ab", "ac", "cb"))

    assert named(graph, shown, uid, unsure=["data.team.own"]) == []
    assert named(graph, shown, tls, unsure=["data.team.own"]) == ["args"]


def test_an_update_that_leaves_an_attribute_alone_sets_nothing_there(graph):
    kept = {"labels": {"team": "as the server spells it"}}

    assert named(graph, change("create", {"labels": {"team": "a"}}), change("update", kept, kept)) == []


@pytest.mark.parametrize("way_out", [{"ignore": ["labels"]}, {"ignore": [""]}, {"unsure": ["data.team.own"]}])
def test_an_exempt_attribute_may_differ(graph, way_out):
    shown, real = (change("create", {"labels": {"team": team}}) for team in "ab")

    assert named(graph, shown, real, **way_out) == []
    assert named(graph, shown, real, ignore=["label", "labels.tea"]) == ["labels.team"]


@pytest.mark.parametrize(
    ("new", "attributes"),
    [
        ({"chart": "/two"}, []),
        ({"password": "b"}, []),
        ({"key": "b"}, ["key"]),
        ({"chart": "/two", "labels": {"team": "b"}}, ["labels.team"]),
        ({"version": "2"}, ["version"]),
    ],
)
def test_what_was_shown_as_unchanged_is_updated_only_for_a_token_or_a_path(graph, new, attributes):
    old = {
        "chart": "/one",
        "password": "a",
        "key": "a",
        "labels": {"team": "a"},
        "version": "1",
        "status": "up",
    }
    real = change("update", old | new, old, {"status": True}, {"password": True, "key": True})

    found = compared(graph, change("no-op", old, old), real)

    assert [one.attribute for one in found.departures.get(APP, ())] == attributes
    assert found.excused == (set() if attributes else {APP})


def test_the_message_shows_changed_lines_hides_secrets_and_gives_the_way_out(graph):
    shown = change("create", {"values": ["image: a\nreplicas: 2\n"], "key": "open"})
    real = change("create", {"values": ["image: b\nreplicas: 2\n"], "key": "hidden"}, sensitive={"key": True})

    departures = compared(graph, shown, real).departures

    assert described(departures).splitlines() == [
        f"  {APP}.key: (sensitive value)",
        f"  {APP}.values:",
        "    - image: a",
        "    + image: b",
    ]
    assert ignore_lines(departures, "apps").endswith(f'- "apps:{APP}.key"\n      - "apps:{APP}.values"')


@pytest.mark.parametrize(
    ("planned", "cause"),
    [
        ({"labels": {"team": "a"}, "chart": "x"}, "labels changed outside Terraform"),
        (
            {"labels": {"team": "a"}, "chart": "y"},
            "labels changed outside Terraform, and the code changes chart",
        ),
        ({"labels": {"team": "theirs"}, "chart": "y"}, ""),
    ],
)
def test_drift_is_told_from_a_change_of_code(graph, planned, cause):
    applied, found = {"labels": {"team": "a"}, "chart": "x"}, {"labels": {"team": "theirs"}, "chart": "x"}

    assert drift_behind(change("update", planned, found), change("update", found, applied), graph) == cause


VALUES = st.recursive(
    st.sampled_from(["a", "b", 2]),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(st.sampled_from("xy"), inner, min_size=1),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(VALUES, VALUES)
def test_known_values_differ_exactly_when_they_are_unequal(old, new):
    assert bool(list(differences(old, new))) == (old != new)
