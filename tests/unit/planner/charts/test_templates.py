import json

import msgspec
import pytest

from tfstage.engine.plan import Change
from tfstage.planner.charts.templates import template_arguments

SHOP = {"name": "shop", "chart": "shop", "repository": "oci://one.test"}


def arguments(before, after, **marks):
    delta = {"before": SHOP | before, "after": after and SHOP | after, **marks}
    change = json.dumps({"address": "helm_release.shop", "change": delta})
    return list(template_arguments(msgspec.json.decode(change, type=Change)))


@pytest.mark.parametrize("side", ["before_sensitive", "after_sensitive"])
@pytest.mark.parametrize("marks", [True, [{"value": True}, {}]])
def test_no_template_gets_a_value_that_either_side_has_as_sensitive(side, marks):
    given = {
        "values": ["a: open", "b: hunter2"],
        "set": [{"name": "c", "value": "hunter2"}, {"name": "d", "value": "false"}],
        "set_list": [{"name": "e", "value": ["hunter2"]}],
        "set_sensitive": [{"name": "f", "value": "hunter3"}],
    }
    old, new = arguments(given, given, **{side: {"values": [False, True], "set": marks, "set_list": marks}})
    assert "hunter" not in str(old) and "hunter" not in str(new) and new["values"] == ["a: open"]
    assert [one["value"][:16] for one in new["set"] if one["name"] != "d"] == ["tfstage-stand-in"] * 2
    assert {"name": "d", "value": "false", "type": "auto"} in new["set"]


def test_a_document_that_moves_keeps_its_own_mark():
    before, after = {"values": ["tag: v1", "a: hunter2"]}, {"values": ["b: 1", "tag: v2", "a: hunter2"]}
    marks = {
        "before_sensitive": {"values": [False, True]},
        "after_sensitive": {"values": [False, False, True]},
    }
    assert [one["values"] for one in arguments(before, after, **marks)] == [["tag: v1"], ["b: 1", "tag: v2"]]


@pytest.mark.parametrize(
    ("after", "passwords"),
    [
        ({"repository_password": "fresh"}, ["fresh", "fresh"]),
        ({"repository_password": "fresh", "repository": "oci://other.test"}, ["stored", "fresh"]),
        ({"repository_password": "fresh", "chart": "oci://other.test/shop"}, ["stored", "fresh"]),
        (None, ["stored"]),
    ],
)
def test_a_repository_gets_its_own_newest_password(after, passwords):
    assert [
        one["repository_password"] for one in arguments({"repository_password": "stored"}, after)
    ] == passwords
