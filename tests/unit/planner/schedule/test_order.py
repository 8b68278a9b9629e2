"""An early stage keeps the order of one pass, parks what must outlast it, or says that it cannot."""

from dataclasses import replace

import pytest

from tests.unit.planner.rounds import REPLACE, actions, made_up, parks, schedule_of
from tests.unit.planner.world import World
from tfstage.changes import Item
from tfstage.engine.events import Diagnostic
from tfstage.engine.request import Request
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import Refused
from tfstage.graph.address import parse_address
from tfstage.planner.facts.phase import Phase
from tfstage.planner.gate.writes import Edit, Expected, Permit
from tfstage.planner.hosts.parked import attached_to
from tfstage.planner.schedule.owed import edit_before
from tfstage.planner.schedule.repair import unfinished_successors
from tfstage.planner.schedule.rollback import schedule_rollback
from tfstage.planner.schedule.steps import PlanStep

FIRST, KEEP = "create delete", "lifecycle { create_before_destroy = true }"
MAIN, APP, POOL, DNS = (
    "aws_eks_cluster.main",
    "helm_release.app",
    "aws_eks_node_group.main",
    "aws_route53_record.www",
)
ROLE, OLD = "aws_iam_role.nodes", f"module.retired.{MAIN}"
EKS = f"""
resource "aws_iam_role" "nodes" {{}}
resource "aws_eks_cluster" "main" {{
  %(cluster)s
}}
resource "aws_eks_node_group" "main" {{
  cluster_name = {MAIN}.name
  role         = {ROLE}.arn
  %(pool)s
}}
provider "helm" {{ kubernetes = {{ host = {MAIN}.endpoint }} }}
resource "helm_release" "app" {{}}
resource "aws_route53_record" "www" {{ records = [{MAIN}.endpoint] }}
"""
STORED = [ROLE, MAIN, POOL, APP, DNS]
UPGRADE = {MAIN: FIRST, POOL: REPLACE, DNS: "update"}


@pytest.fixture
def eks(topology):
    return lambda more="", cluster=KEEP, pool="": topology(EKS % {"cluster": cluster, "pool": pool} + more)


def deleting(address, facts, **consent):
    """The gate's verdict on a last plan that deletes this object."""
    world = World(facts, **consent).with_steps(PlanStep(".", "last", Request(), []))
    return world.verdict_on_plan(Item(address, "delete"))


def summaries(plan):
    return [warning.summary for warning in plan.warnings]


def test_a_cluster_is_parked_with_its_pool_and_dns_waits_until_it_is_filled(eks):
    plan = schedule_of(made_up(eks(), STORED, UPGRADE))

    (step,) = plan.steps
    assert (parks(step), actions(step)) == ({MAIN, POOL}, {MAIN: "create", POOL: "create"})
    assert step.edit.created_first == {parse_address(MAIN): True}
    assert list(map(actions, plan.later)) == [
        {APP: "recreate"},
        {DNS: "update"},
        {OLD: "delete", f"module.retired.{POOL}": "delete"},
    ]


def test_a_pool_that_waits_for_a_chart_is_not_torn_down_from_a_parked_cluster(eks):
    plan = schedule_of(made_up(eks(pool=f"depends_on = [{APP}]"), STORED, UPGRADE))

    assert [parks(step) for step in plan.steps] == [{MAIN}]
    assert actions(plan.later[-1]) == {OLD: "delete", f"module.retired.{POOL}": "delete"}


def test_a_pool_goes_with_its_cluster_although_a_script_that_waits_uses_it(eks):
    script = f'resource "null_resource" "script" {{ depends_on = [{POOL}, {APP}] }}'
    stored, planned = [*STORED, "null_resource.script"], {MAIN: FIRST, POOL: FIRST}

    (step,) = schedule_of(made_up(eks(script, cluster="", pool=KEEP), stored, planned)).steps

    assert parks(step) == set(step.request.targets) == {MAIN, POOL}


@pytest.mark.parametrize("pool", ["", f"depends_on = [{APP}]"], ids=["early", "waiting"])
def test_what_a_parked_pool_uses_is_not_destroyed_under_it(eks, pool):
    with pytest.raises(Refused, match=f"{ROLE} would be destroyed while {POOL} still uses it") as refusal:
        schedule_of(made_up(eks(pool=pool), STORED, UPGRADE | {ROLE: REPLACE}))
    assert "Give the successor another name" in refusal.value.detail


def test_a_drained_cluster_is_not_parked(eks):
    steps = schedule_of(made_up(eks(), STORED, UPGRADE), on_replace="drain").steps
    assert [parks(step) for step in steps] == [set(), set()]


def test_an_address_that_is_taken_stops_the_run_and_names_rollback(eks):
    with pytest.raises(Refused, match="cannot be kept") as refusal:
        schedule_of(made_up(eks(), [*STORED, OLD], UPGRADE | {OLD: "delete"}))
    assert "tfstage rollback" in refusal.value.detail


def test_while_something_is_parked_contents_come_first_then_the_rest_then_the_deletion(eks):
    left, stored = {APP: "create", DNS: "update", OLD: "delete"}, [ROLE, MAIN, POOL, DNS, OLD]
    for address in (APP, DNS):
        plan = schedule_of(made_up(eks(), stored, left))
        assert (plan.steps[0].request.targets, plan.final) == ((address,), False)
        del left[address]
    assert schedule_of(made_up(eks(), stored, left)).single


def test_a_change_that_comes_back_does_not_keep_the_old_cluster_for_ever(eks):
    facts = made_up(eks(), [*STORED, OLD], {DNS: "update", OLD: "delete"})
    assert schedule_of(replace(facts, done={(DNS, "update")})).final


def test_a_new_record_waits_for_the_contents_but_new_nodes_do_not(eks):
    record, nodes = "aws_route53_record.new", "aws_autoscaling_group.new"
    more = "".join(
        f'resource "{name}" "new" {{ of = {MAIN}.id }}\n'
        for name in ("aws_route53_record", "aws_autoscaling_group")
    )

    plan = schedule_of(made_up(eks(more), STORED, UPGRADE | {record: "create", nodes: "create"}))

    assert actions(plan.steps[0]).keys() == {MAIN, POOL, nodes}
    assert actions(plan.later[1]) == {DNS: "update", record: "create"}


def test_a_record_with_create_before_destroy_is_not_taken_for_nodes(eks):
    record = "aws_route53_record.api"
    more = f'resource "aws_route53_record" "api" {{\nof = {MAIN}.id\n{KEEP}\n}}'
    plan = schedule_of(made_up(eks(more), [*STORED, record], UPGRADE | {record: FIRST}))
    assert record not in actions(plan.steps[0])
    assert actions(plan.later[1])[record] == "replace"


def test_a_record_that_the_contents_need_is_named(eks):
    more = f'resource "helm_release" "ingress" {{ name = {DNS}.fqdn }}'
    plan = schedule_of(made_up(eks(more), [*STORED, "helm_release.ingress"], UPGRADE))
    assert (plan.warnings[-1].summary, plan.warnings[-1].detail.split()[0]) == (
        "Some users may be sent to the new host before it has its contents",
        DNS,
    )


def test_a_removed_record_outlasts_the_roots_that_fill_the_new_cluster(eks):
    gone = "aws_route53_record.gone"
    facts = made_up(eks(), [*STORED, OLD, gone], {gone: "delete", OLD: "delete"})
    facts.state.resources[-1].instances[0].dependencies = (OLD,)

    plan = schedule_of(replace(facts, roots_follow=True, until=Phase.FILL))

    assert (plan.steps[0].items, actions(plan.later[0])) == ((), {gone: "delete"})


def test_a_record_of_the_old_cluster_is_not_deleted_early_to_free_its_name(eks):
    old, new = "aws_route53_record.old", "aws_route53_record.new"
    more = (
        f'resource "aws_route53_record" "old" {{ of = {MAIN}.id }}\nresource "aws_route53_record" "new" {{}}'
    )
    plan = schedule_of(made_up(eks(more), [*STORED, old], UPGRADE | {old: "delete", new: "create"}))
    assert actions(plan.steps[0]).keys() == {MAIN, POOL, new}


@pytest.mark.parametrize("kind", ["aws_lb", "random_id"])
def test_an_early_replacement_does_not_take_dns_along(eks, kind):
    used, record = f"{kind}.front", "aws_route53_record.api"
    more = f"""
resource "{kind}" "front" {{}}
resource "helm_release" "ingress" {{ front = {used}.id }}
resource "aws_route53_record" "api" {{ of = [{MAIN}.id, {used}.id] }}"""
    stored = [*STORED, used, record, "helm_release.ingress"]
    facts = made_up(eks(more), [*stored, OLD], {used: REPLACE, record: REPLACE, OLD: "delete"})

    if kind == "aws_lb":
        with pytest.raises(Refused, match=f"{used} would be destroyed while {record} still uses it"):
            schedule_of(facts)
    else:
        plan = schedule_of(facts)
        assert plan.steps[0].request.targets == (used,)
        assert f"{used}, used by {record}" in plan.warnings[-1].detail


@pytest.mark.parametrize("target", [MAIN, POOL])
def test_an_import_block_would_make_the_parked_object_its_own_successor(eks, target):
    topology = eks(f'import {{\nto = {target}\nid = "one"\n}}', pool=f"depends_on = [{APP}]")
    with pytest.raises(Refused, match=f"The old {target} cannot be kept") as refusal:
        schedule_of(made_up(topology, STORED, UPGRADE))
    assert "Remove that block" in refusal.value.detail


@pytest.mark.parametrize("narrowing", [{"excludes": (ROLE,)}, {"targets": (APP, DNS, OLD)}], ids=str)
def test_a_narrowed_run_does_all_but_the_deletion(eks, narrowing):
    first = schedule_of(made_up(eks(), [*STORED, OLD], {DNS: "update", OLD: "delete"}, **narrowing))
    last = schedule_of(made_up(eks(), [*STORED, OLD], {OLD: "delete"}, **narrowing))

    assert (first.steps[0].request.targets, first.final) == ((DNS,), False)
    assert (last.steps[0].purpose, last.final, last.finishes_phase) == ("outputs", True, Phase.SWITCH)
    assert (last.later, list(map(actions, last.left))) == ([], [{OLD: "delete"}])


@pytest.mark.parametrize("narrowing", [{"excludes": (APP,)}, {"targets": (DNS,)}], ids=str)
def test_dns_does_not_move_in_a_run_that_leaves_out_contents(eks, narrowing):
    plan = schedule_of(made_up(eks(), [*STORED, OLD], {DNS: "update"}, **narrowing))

    assert ([step.name for step in plan.steps], plan.finishes_phase) == (["outputs"], Phase.FILL)
    assert (plan.later, actions(plan.left[0])) == ([], {DNS: "update"})
    assert f"{DNS}: update" in plan.warnings[-1].detail


@pytest.mark.parametrize(
    ("planned", "request_", "refusal"),
    [
        ({}, {"refresh": False}, f"-refresh=false cannot be used while {OLD} is parked"),
        ({}, {"excludes": (APP,)}, f"Only a whole run deletes {OLD}"),
        ({MAIN: REPLACE}, {}, f"{MAIN} cannot be destroyed while {OLD} is parked"),
    ],
)
def test_the_gate_guards_both_clusters_while_one_is_parked(eks, planned, request_, refusal):
    facts = made_up(eks(), {OLD: {"id": "one"}, MAIN: {"id": "two"}, APP: {}}, planned, **request_)
    assert deleting(OLD, facts).summary == refusal


@pytest.mark.parametrize("roots_follow", [False, True])
def test_a_tainted_successor_is_kept_if_other_roots_may_have_moved_to_it(eks, roots_follow):
    stored = made_up(eks(), [MAIN, OLD], {}).stored
    new = parse_address(MAIN)
    stored.objects[new] = stored.objects[new]._replace(tainted=True)
    assert (new in unfinished_successors(stored, roots_follow=roots_follow)) != roots_follow


def test_one_clusters_pools_and_rollback_leave_its_sibling_alone(topology):
    text = """
resource "aws_eks_cluster" "main" { count = 2 }
resource "aws_eks_node_group" "main" { count = 2 }
"""
    old, pools = [f"{OLD}[{n}]" for n in (0, 1)], [f"module.retired.{POOL}[{n}]" for n in (0, 1)]
    objects = {old[0]: {"id": "a"}, old[1]: {"id": "b"}, pools[0]: {"of": "b"}, pools[1]: {"of": "a"}}
    facts = made_up(topology(text), objects, {})
    for resource in facts.state.resources[2:]:
        resource.instances[0].dependencies += (OLD,)

    swap = schedule_rollback(facts, parse_address(f"{MAIN}[0]")).steps[-1].change

    assert set(map(str, swap.restores)) == {old[0], pools[1]}
    assert set(map(str, attached_to(facts.stored, [parse_address(old[0])]))) == {pools[1]}


@pytest.mark.parametrize("vanished", [False, True])
def test_a_cluster_without_a_successor_is_put_back_before_anything_else(eks, vanished):
    stored = [ROLE, OLD, APP, *[MAIN] * vanished]
    plan = schedule_of(made_up(eks(), stored, {MAIN: "create", OLD: "delete"}, vanished=[MAIN] * vanished))

    (step,) = plan.steps
    assert step.change == StateEdit(restores=[parse_address(OLD)], discards=[parse_address(MAIN)] * vanished)
    assert (plan.final, actions(plan.later[0])[MAIN]) == (False, "unknown")


@pytest.mark.parametrize(
    ("successor", "refusal"),
    [({}, "has no successor"), ({MAIN: {"id": "one"}}, "is the very same as"), ({MAIN: {"id": "two"}}, "")],
)
def test_the_gate_lets_a_parked_cluster_go_only_for_a_real_successor(eks, successor, refusal):
    verdict = deleting(OLD, made_up(eks(), {OLD: {"id": "one"}} | successor, {}), unattended=True)

    assert refusal in verdict.summary if refusal else isinstance(verdict, Permit)


def test_the_gate_keeps_a_cluster_that_was_put_back_on_the_parked_role_that_its_pool_uses(eks):
    old = f"module.retired.{ROLE}"
    facts = made_up(eks(), [*STORED, old], {})
    (pool,) = (one for one in facts.state.resources if one.type == "aws_eks_node_group")
    pool.instances[0].dependencies = (MAIN, old)

    refusal = World(facts).verdict(Expected(".", [Item(ROLE, "replace")]))

    assert refusal.summary == f"{ROLE} cannot be destroyed while {old} is parked"
    assert "tfstage rollback" in refusal.detail


def test_the_gate_does_not_delete_any_parked_object_that_has_turned_out_to_be_its_own_successor(eks):
    old = f"module.retired.{ROLE}"
    refusal = deleting(old, made_up(eks(), {old: {"id": "one"}, ROLE: {"id": "one"}}, {}))
    assert refusal.summary == f"{old} is the very same as its successor, {ROLE}"


@pytest.mark.parametrize(
    ("parked", "refusal"),
    [
        (MAIN, "A host is parked only as a loss that met the guard"),
        (POOL, "This run would destroy resources that have prevent_destroy"),
    ],
)
def test_the_gate_refuses_parking_that_nothing_founds(eks, parked, refusal):
    facts = made_up(eks(pool="lifecycle { prevent_destroy = true }"), STORED, {})
    step = PlanStep(
        ".", "first", Request(targets=(parked,)), [], edit=StateEdit(parks=[parse_address(parked)])
    )
    write = Edit(".", "prepare", edit_before(step, facts.stored), Permit(Expected(".", [], step)))

    assert World(facts).with_steps(step).verdict(write).summary == refusal


KEYS = """
resource "x_zone" "main" {
  %s
}
resource "x_other" "main" {}
resource "x_record" "www" {
  for_each = x_zone.main.keys
  value    = x_other.main.id
}
"""
UNKNOWN = "The keys are derived from resource attributes that cannot be determined until apply"
ZONE, OTHER, RECORD = "x_zone.main", "x_other.main", 'x_record.www["a"]'


def with_unknown_keys(topology, planned, more="", zone="", stored=()):
    facts = made_up(topology(KEYS % zone + more), [ZONE, OTHER, RECORD, *stored], planned)
    facts.probe.plan.resource_changes[:] = [
        c for c in facts.probe.plan.resource_changes if c.address != RECORD
    ]
    facts.probe.errors = [Diagnostic("error", "Invalid for_each argument", UNKNOWN, address="x_record.www")]
    return facts


def test_a_block_waits_for_its_keys_and_not_for_all_that_it_reads(topology):
    plan = schedule_of(with_unknown_keys(topology, {ZONE: "update", OTHER: REPLACE}))
    assert (plan.steps[0].request.targets, summaries(plan)) == ((ZONE,), [])


def test_a_user_goes_first_and_one_that_waits_is_named(topology):
    user = f'resource "x_user" "main" {{ zone = {ZONE}.id }}'
    planned = {ZONE: REPLACE, "x_user.main": REPLACE}

    plan = schedule_of(with_unknown_keys(topology, planned, user, stored=["x_user.main"]))

    assert set(plan.steps[0].request.targets) == {ZONE, "x_user.main"}
    assert f"{ZONE}, used by x_record.www" in plan.warnings[0].detail


def test_an_inherited_setting_is_kept_by_targeting_the_block_that_sets_it(topology):
    more = f'resource "x_base" "main" {{}}\nresource "x_donor" "main" {{\nbase = x_base.main.id\n{KEEP}\n}}'
    stored, planned = ["x_base.main", "x_donor.main"], {ZONE: "update", "x_base.main": FIRST}
    facts = with_unknown_keys(topology, planned, more, "base = x_base.main.id", stored)
    for resource in facts.state.resources:  # the record was made before the zone used the base
        resource.instances[0].dependencies = (
            () if resource.type == "x_record" else resource.instances[0].dependencies
        )

    (step,) = schedule_of(facts).steps

    assert (set(step.request.targets), parks(step)) == ({ZONE, "x_base.main", "x_donor.main"}, set())


def test_an_import_that_waits_is_previewed_as_one(topology):
    more = 'resource "x_bucket" "it" { depends_on = [x_record.www] }\nimport {\nto = x_bucket.it\nid = "b"\n}'
    plan = schedule_of(with_unknown_keys(topology, {ZONE: "update"}, more))
    assert actions(plan.later[-1])["x_bucket.it"] == "import"


def test_a_record_that_the_contents_come_to_depend_on_does_not_move_during_a_rest(eks):
    more = f"""
resource "aws_route53_record" "api" {{ of = {MAIN}.id }}
resource "helm_release" "site" {{ name = aws_route53_record.api.name }}"""
    changes = {"aws_route53_record.api": "update", "helm_release.site": "create", OLD: "delete"}
    facts = made_up(eks(more), [*STORED, "aws_route53_record.api", OLD], changes)

    with pytest.raises(Refused, match="may send users to the new host"):
        schedule_of(facts, until="fill")
