"""A staged run ends as one apply would, although each stage but the last is made with -target."""

import pytest

from tests.lab.engines import on_engine
from tests.lab.observe import ids, local_state, mode
from tests.lab.reasons import DECLINED
from tests.lab.staged import KEYS, NEW_ZONE, RECORD, WWW, ZONE, deploy_two_stages, logged, two_stages

LATE = f"depends_on = [{RECORD}]"


def test_a_move_outside_the_first_stage_is_made_after_approval_and_a_backup(project):
    deploy_two_stages(project)
    before, state = ids(project), local_state(project)
    project.edit("keys.tf", '"terraform_data" "record"', '"terraform_data" "entry"')
    project.write("extra.tf", f"moved {{\n  from = {RECORD}\n  to = terraform_data.entry\n}}\n")
    project.terraform(
        "plan", NEW_ZONE, f"-target={ZONE}", fails="Moved resource instances excluded by targeting"
    )

    project.tfstage("plan", NEW_ZONE)
    project.tfstage("apply", NEW_ZONE, stdin="no\n", fails=DECLINED)
    assert local_state(project) == state

    project.apply(NEW_ZONE)
    assert ids(project)['terraform_data.entry["www"]'] == before[WWW]
    assert project.log("events") == ["destroy zone", "create zone"]
    first, *_ = backups = sorted(project.dir.glob(".tfstage/backups/*.tfstate"))
    assert before[ZONE] in first.read_text()
    assert {mode(path) for path in backups} == {0o600}


def test_a_new_count_outside_the_first_stage_keeps_the_object(project):
    deploy_two_stages(project, logged("late", LATE))
    before = ids(project)
    project.edit("extra.tf", LATE, f"{LATE}\n  count = 1")
    project.apply(NEW_ZONE)
    assert ids(project)["terraform_data.late[0]"] == before["terraform_data.late"]
    project.converged(NEW_ZONE)


def test_create_before_destroy_outlives_its_waiting_consumer(project):
    # A deposed object runs no destroy-time provisioner, so a file shows how long it lives.
    certificate = """
        resource "local_file" "certificate" {
          filename = "${var.generation}.pem"
          content  = "certificate"
          lifecycle { create_before_destroy = true }
        }
    """
    look = "ls *.pem > $LAB_LOGS/certificates"
    listener = logged("listener", LATE, "triggers_replace = local_file.certificate.filename", run=look)
    deploy_two_stages(project, certificate, listener)
    project.apply(NEW_ZONE)
    assert project.log("certificates") == ["1.pem", "2.pem"]
    assert not (project.dir / "1.pem").exists()
    project.converged(NEW_ZONE)


def test_replace_triggered_by_fires_once_for_an_update_in_an_earlier_stage(project):
    trigger = f"lifecycle {{ replace_triggered_by = [{ZONE}] }}"
    deploy_two_stages(project, logged("early", trigger), logged("late", LATE, trigger))
    project.apply("-var=records=www,api")
    assert sorted(project.log("events")) == [
        "create early", "create late", "create record", "destroy early", "destroy late",
    ]  # fmt: skip


def test_each_replace_acts_once_in_the_stage_that_owns_it(project):
    deploy_two_stages(project)
    project.apply(f"-replace={ZONE}", f"-replace={WWW}")
    assert sorted(project.log("events")) == ["create record", "create zone", "destroy record", "destroy zone"]
    project.converged()


def test_import_and_removed_act_in_a_staged_run(project):
    deploy_two_stages(project, logged("dropped", LATE))
    project.write(
        "extra.tf",
        f"""
        resource "terraform_data" "early" {{}}
        resource "terraform_data" "late" {{ {LATE} }}
        import {{
          to = terraform_data.early
          id = "first"
        }}
        import {{
          to = terraform_data.late
          id = "second"
        }}
        removed {{
          from = terraform_data.dropped
          lifecycle {{ destroy = false }}
        }}
        """,
    )
    output = project.apply("-no-color", NEW_ZONE)
    after = ids(project)
    assert (after["terraform_data.early"], after["terraform_data.late"]) == ("first", "second")
    assert "terraform_data.dropped" not in after
    assert "2 imported" in output.partition("Apply complete!")[2]
    project.converged(NEW_ZONE)


@pytest.mark.parametrize("function", ["timestamp()", "uuid()"])
def test_a_trigger_that_always_fires_fires_once(project, function):
    two_stages(project, logged("always", f"triggers_replace = {function}"))
    project.apply()
    assert sorted(project.log("events")) == ["create always", "create record", "create zone"]


def test_a_change_that_never_settles_is_named_and_not_repeated(project):
    two_stages(project)
    project.edit("keys.tf", "triggers_replace = var.generation", "triggers_replace = timestamp()")
    assert ZONE in project.apply(fails="A change never settles")
    assert project.log("events").count("create zone") <= 1
    assert WWW not in ids(project)


@pytest.mark.parametrize(
    ("target", "created"),
    [(RECORD, {ZONE, WWW}), (ZONE, {ZONE}), ("terraform_data.other", {"terraform_data.other"})],
    ids=["late", "early", "unrelated"],
)
def test_the_users_target_bounds_every_stage(project, target, created):
    two_stages(project, logged("other"), logged("late", LATE))
    project.apply(f"-target={target}")
    assert set(ids(project)) == created


def test_a_target_with_a_key_leaves_the_other_instances_alone(project):
    two_stages(project, logged("other", "count = 2"))
    project.apply(f"-target={RECORD}", "-target=terraform_data.other[1]")
    assert set(ids(project)) == {ZONE, WWW, "terraform_data.other[1]"}


@on_engine("tofu")
def test_the_users_exclude_bounds_every_stage(project):
    two_stages(project, logged("other"), logged("follower", "input = terraform_data.other.id"))
    project.apply("-exclude=terraform_data.other")
    assert set(ids(project)) == {ZONE, WWW}


def test_stages_reach_into_modules_with_keys(project):
    project.write("dns/main.tf", KEYS)
    project.write("site/main.tf", 'module "dns" {\n  source = "../dns"\n  count = 1\n}\n')
    project.write("main.tf", 'module "site" {\n  source = "./site"\n  for_each = toset(["a.b", "c d"])\n}\n')
    project.init()
    project.apply()
    assert project.log("events") == ["create zone"] * 2 + ["create record"] * 2
    assert f'module.site["c d"].module.dns[0].{WWW}' in ids(project)
    project.converged()


def test_a_module_whose_own_keys_are_unknown_waits(project):
    project.write("child/main.tf", logged("inner"))
    two_stages(project, 'module "each" {\n  source = "./child"\n  for_each = local.names\n}')
    project.apply()
    assert 'module.each["www"].terraform_data.inner' in ids(project)


def test_a_deletion_waits_until_its_dependent_has_let_go(project):
    deploy_two_stages(
        project,
        logged("old", 'count = var.generation == "1" ? 1 : 0'),
        logged("user", LATE, "triggers_replace = terraform_data.old[*].id"),
    )
    project.apply(NEW_ZONE)
    events = project.log("events")
    assert events.index("destroy user") < events.index("destroy old")
    project.converged(NEW_ZONE)


def test_a_failed_precondition_ends_the_run_before_the_first_stage(project):
    condition = 'precondition {\n condition = var.ttl == "0"\n error_message = "frozen-for-audit"\n}'
    two_stages(project, logged("guarded", f"lifecycle {{\n{condition}\n}}"))
    project.apply(fails="frozen-for-audit")
    assert project.log("events") == []
