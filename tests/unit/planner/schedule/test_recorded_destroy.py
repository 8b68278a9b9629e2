"""The steps of `destroy`, planned from what a real engine said."""

import pytest

from tests.lab.names import CLUSTER
from tests.unit.planner.rounds import actions, questions, recorded, recorded_log, schedule_of
from tfstage.engine.request import Request
from tfstage.errors import NeedsPerson
from tfstage.planner.schedule.destroying import forgettable
from tfstage.planner.schedule.schedule import assess

CONTENTS = {
    "kubernetes_namespace_v1.app",
    "kubernetes_config_map_v1.settings",
    "kubernetes_manifest.widget",
    "helm_release.operator",
}
BOOTSTRAP = "terraform_data.bootstrap"


def destroying(case):
    return recorded(case, "refresh", mode="destroy")


def test_contents_go_while_their_cluster_lives():
    plan = schedule_of(destroying("running"))

    inside, rest = plan.steps
    assert (set(inside.request.targets), inside.request.refresh) == (CONTENTS, False)
    assert actions(inside) == dict.fromkeys([*CONTENTS, BOOTSTRAP], "delete")
    assert [str(loss.host) for loss in inside.lost] == [CLUSTER]
    assert (rest.request, actions(rest)) == (Request("destroy", refresh=False), {CLUSTER: "delete"})
    assert plan.final
    assert questions(destroying("running")) == ([], [])


def test_the_contents_of_a_cluster_that_is_proved_gone_are_forgotten():
    facts = destroying("vanished")

    forget, refresh, rest = schedule_of(facts).steps

    assert not assess(facts).deferral.fatal
    assert (forget.purpose, actions(forget)) == ("forget", dict.fromkeys(CONTENTS, "forget"))
    assert refresh.request == Request("refresh-only", (CLUSTER,))
    assert actions(rest) == {BOOTSTRAP: "delete"}


def test_a_silent_cluster_is_not_a_gone_one():
    facts = destroying("running")
    facts.probe.errors = recorded_log("vanished").errors

    assert assess(facts).deferral.fatal == facts.probe.errors != []
    assert not forgettable(assess(facts).losses)


def test_a_chart_is_not_destroyed_on_trust_where_nothing_answered():
    facts = destroying("running")
    facts.probe.refreshed = [CLUSTER]

    (check,) = questions(facts)[1]

    assert (check.name, check.at_risk) == (CLUSTER, ("helm_release.operator",))


def test_contents_whose_cluster_is_not_in_the_state_need_a_person():
    facts = destroying("running")
    facts.state.resources = [r for r in facts.state.resources if not CLUSTER.startswith(r.type)]

    with pytest.raises(NeedsPerson, match="whose host it does not have") as caught:
        schedule_of(facts)

    assert "`adopt`" in caught.value.detail
