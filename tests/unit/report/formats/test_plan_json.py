from tfstage.changes import Item, Stage
from tfstage.report.formats.plan_json import merged, whole_plan


def entry(address, *actions, **change):
    return {"address": address, "change": {"actions": list(actions), "after": {}, **change}}


def plan(*entries, prior=()):
    values = {"root_module": {"child_modules": [{"resources": list(prior)}]}}
    return {"format_version": "1.2", "resource_changes": list(entries), "prior_state": {"values": values}}


def whole(items, *plans, trusts=lambda role, address: True):
    by_role = dict(zip(("probe", "pinned", "first"), plans, strict=False))
    return whole_plan([Stage("any", "waiting", [item]) for item in items], by_role, trusts, lambda _: False)


def changes(items, *plans):
    return {change["address"]: change for change in whole(items, *plans)["resource_changes"]}


def test_the_first_stages_own_entry_wins_over_the_probes():
    real, probed = entry("t.host", "create", "delete"), entry("t.host", "delete", "create")

    assert changes([Item("t.host", "replace")], plan(probed), plan(), plan(real)) == {"t.host": real}


def test_what_goes_with_its_host_is_a_replacement_that_keeps_its_sensitive_marks():
    address = 'module.m.t.app["x"]'
    prior = {"address": address, "values": {"key": "s"}, "sensitive_values": {"key": True}}

    found = changes([Item(address, "recreate")], plan(prior=[prior]))[address]

    assert (found["module_address"], found["type"], found["name"], found["index"]) == (
        "module.m",
        "t",
        "app",
        "x",
    )
    change = found["change"]
    assert (change["actions"], change["before"]) == (["delete", "create"], {"key": "s"})
    assert change["before_sensitive"] == {"key": True}


def test_a_tear_down_and_a_later_create_are_one_replacement():
    found = changes([Item("t.pool", "delete"), Item("t.pool", "create")], plan())

    assert found["t.pool"]["change"]["actions"] == ["delete", "create"]


def test_every_unplanned_block_is_there_and_marked():
    found = changes([Item("t.new", "unknown"), Item("t.old", "unknown")], plan(prior=[{"address": "t.old"}]))

    assert {address: one["change"]["actions"] for address, one in found.items()} == {
        "t.new": ["create"],
        "t.old": ["update"],
    }
    assert all(one["unknown"] and one["change"]["after_unknown"] is True for one in found.values())


def test_planned_values_have_every_stage_in_its_module():
    host, app = (
        entry("t.host", "update", after={"size": 2}),
        entry("module.m.t.app", "update", after={"tag": 7}),
    )
    items = [Item("t.host", "update"), Item("module.m.t.app", "update"), Item("t.gone", "delete")]

    root = whole(items, plan(host), plan(app))["planned_values"]["root_module"]

    assert [(one["address"], one["values"]) for one in root["resources"]] == [("t.host", {"size": 2})]
    (child,) = root["child_modules"]
    assert (child["address"], child["resources"][0]["values"]) == ("module.m", {"tag": 7})


def test_drift_that_an_unconfigured_provider_reported_is_left_out():
    probe = plan(entry("t.app", "create")) | {"resource_drift": [entry("t.app", "delete")]}

    found = whole([], probe, plan(entry("t.app", "no-op")), trusts=lambda role, _: role == "pinned")

    assert (found["resource_drift"], found["resource_changes"]) == ([], [entry("t.app", "no-op")])


def test_a_change_that_only_the_probe_believes_in_is_left_out():
    assert list(changes([], plan(entry("t.unreached", "create"), entry("t.same", "no-op")))) == ["t.same"]


def test_a_failed_probe_does_not_mark_the_run_as_errored():
    found = whole([], plan() | {"errored": True})

    assert (found["errored"], found["applyable"], found["complete"]) == (False, True, False)


def test_several_roots_become_modules_and_a_lone_one_stays_as_it_is():
    inner = entry("module.m.t.a", "no-op") | {"module_address": "module.m", "previous_address": "t.a"}

    first, second = merged({"net": plan(entry("t.a", "create")), "apps": plan(inner)})["resource_changes"]

    assert (first["address"], first["module_address"]) == ("module.net.t.a", "module.net")
    assert (second["module_address"], second["previous_address"]) == (
        "module.apps.module.m",
        "module.apps.t.a",
    )
    assert merged({".": plan(inner)}) == plan(inner)
