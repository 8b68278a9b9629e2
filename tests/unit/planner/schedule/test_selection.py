"""What a targeted stage holds back or carries over, because -target would get it wrong."""

from dataclasses import replace

import pytest

from tests.unit.planner.rounds import REPLACE, actions, carried, made_up, schedule_of
from tfstage.errors import Refused
from tfstage.graph.address import parse_address
from tfstage.planner.schedule.owed import edit_before
from tfstage.planner.schedule.repetition import standstill

BASE = """
resource "aws_eks_cluster" "main" {}
provider "helm" { kubernetes = { host = aws_eks_cluster.main.endpoint } }
resource "helm_release" "app" {}
"""
MAIN, APP = "aws_eks_cluster.main", "helm_release.app"
FRESH = {MAIN: "create", APP: "create"}


def test_a_node_group_that_the_provider_does_not_need_still_comes_first(topology):
    found = topology(BASE + 'resource "aws_eks_node_group" "main" { cluster_name = aws_eks_cluster.main.id }')

    (step,) = schedule_of(made_up(found, [], FRESH | {"aws_eks_node_group.main": "create"})).steps

    assert step.request.targets == (MAIN, "aws_eks_node_group.main")


def test_a_plain_deletion_waits_for_the_last_stage(topology):
    found = topology(BASE + 'resource "aws_s3_bucket" "old" { count = 0 }')

    plan = schedule_of(made_up(found, ["aws_s3_bucket.old[0]"], FRESH | {"aws_s3_bucket.old[0]": "delete"}))

    assert plan.steps[0].request.targets == (MAIN,)
    assert actions(plan.later[-1])["aws_s3_bucket.old[0]"] == "delete"


def test_a_timestamp_trigger_fires_only_in_the_last_stage(topology):
    found = topology(BASE + 'resource "terraform_data" "always" { triggers_replace = timestamp() }')

    plan = schedule_of(made_up(found, ["terraform_data.always"], FRESH | {"terraform_data.always": REPLACE}))

    assert plan.steps[0].request.targets == (MAIN,)
    assert actions(plan.later[-1])["terraform_data.always"] == "replace"


def test_create_before_destroy_stays_with_its_deferred_consumer(topology):
    found = topology(f"""{BASE}
        resource "aws_acm_certificate" "www" {{}}
        resource "aws_lb_listener" "www" {{ input = [aws_acm_certificate.www.arn, helm_release.app.id] }}
    """)
    stored = [MAIN, APP, "aws_acm_certificate.www", "aws_lb_listener.www"]

    plan = schedule_of(made_up(found, stored, {MAIN: REPLACE, "aws_acm_certificate.www": "create delete"}))

    assert plan.steps[0].request.targets == (MAIN,)
    assert actions(plan.later[-1])["aws_acm_certificate.www"] == "replace"


def test_replace_triggered_by_is_carried_to_the_later_stage(topology):
    found = topology(f"""{BASE}
        resource "random_id" "generation" {{
          depends_on = [helm_release.app]
          lifecycle {{ replace_triggered_by = [aws_eks_cluster.main] }}
        }}
    """)

    (step,) = schedule_of(made_up(found, [MAIN, APP, "random_id.generation"], {MAIN: REPLACE})).steps

    assert carried(step) == ["random_id.generation"]


def test_a_move_outside_the_targets_is_made_in_the_state_first(topology):
    facts = made_up(topology(BASE.replace('"app" {}', '"app" { count = 1 }')), [MAIN, APP], {MAIN: REPLACE})

    (step,) = schedule_of(facts).steps

    edit = edit_before(step, facts.stored)
    assert edit.moves == {parse_address(APP): parse_address(f"{APP}[0]")}


def test_a_stage_is_no_wider_than_the_users_target(topology):
    found = topology(BASE + 'resource "aws_s3_bucket" "it" { count = 2 }')
    facts = made_up(
        found, [], FRESH | {"aws_s3_bucket.it[1]": "create"}, targets=(APP, "aws_s3_bucket.it[1]")
    )

    assert schedule_of(facts).steps[0].request.targets == (MAIN, "aws_s3_bucket.it[1]")


def test_a_drain_that_would_take_a_kept_resource_is_refused(topology):
    found = topology(BASE + 'resource "aws_route53_record" "www" { records = [helm_release.app.id] }')

    with pytest.raises(Refused, match="resources that this run keeps"):
        schedule_of(
            made_up(found, [MAIN, APP, "aws_route53_record.www"], {MAIN: REPLACE}), on_replace="drain"
        )


def test_a_controller_is_drained_after_what_it_serves(topology):
    found = topology(BASE + 'resource "helm_release" "lb" {}')
    stored = {MAIN: {}, "helm_release.lb": {"chart": "aws-load-balancer-controller"}, APP: {}}

    steps = schedule_of(made_up(found, stored, {MAIN: REPLACE}), on_replace="drain").steps

    assert [step.request.targets for step in steps] == [(APP,), ("helm_release.lb",), (MAIN,)]


def test_a_change_that_never_settles_stops_the_loop(topology):
    facts = made_up(topology(BASE), [MAIN, APP], {MAIN: REPLACE})
    plan = schedule_of(facts)

    assert standstill(replace(facts, done={(MAIN, "update")}), plan) is None
    assert standstill(replace(facts, done={(MAIN, "replace")}), plan).summary == "A change never settles"


TOKEN = 'data "aws_ecr_authorization_token" "it" {}\n'
PASSWORD = "data.aws_ecr_authorization_token.it.password"


def test_a_token_that_two_stages_depend_on_is_announced(topology):
    more = f"""resource "x_login" "it" {{ password = {PASSWORD} }}
        resource "helm_release" "private" {{ depends_on = [x_login.it] }}"""
    planned = FRESH | dict.fromkeys(["x_login.it", "helm_release.private"], "create")

    (warning,) = schedule_of(made_up(topology(BASE + TOKEN + more), [], planned)).warnings

    assert warning.summary == "Some objects change in more than one stage"
    assert warning.detail.split()[0] == "x_login.it"


def test_a_script_that_only_runs_with_a_token_is_not_held_back(topology):
    script = f"""resource "null_resource" "login" {{
      provisioner "local-exec" {{ environment = {{ TOKEN = {PASSWORD} }} }}
    }}"""
    plan = schedule_of(
        made_up(topology(BASE + TOKEN + script), [], FRESH | {"null_resource.login": "create"})
    )
    assert (set(plan.steps[0].request.targets), plan.warnings) == ({MAIN, "null_resource.login"}, [])
