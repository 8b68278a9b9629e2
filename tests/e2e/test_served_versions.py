"""A chart's upgrade that stops serving the version in which the state has a custom resource."""

import pytest

from tests.lab.advice import paste, printed
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import WIDGET

pytestmark = all_engines_if_exhaustive

MOVED = WIDGET.replace("/v1/", "/v2/")


@pytest.fixture
def upgrading(project):
    project.deploy("stand_in", "app", "operator")
    crd = project.read("chart/templates/crd.yaml")
    second = crd.partition("  versions:\n")[2].replace("name: v1", "name: v2")
    project.write("chart/templates/crd.yaml", crd.replace("true", "false") + second)
    project.edit("chart/Chart.yaml", "0.1.0", "0.2.0")
    project.edit("operator.tf", 'name      = "operator"', 'name = "operator"\nversion = "0.2.0"')
    project.edit("operator.tf", "example.com/v1", "example.com/v2")
    return project


def test_it_is_refused_before_any_change_with_a_way_out_that_works(upgrading):
    output = upgrading.apply("-no-color", fails="stops serving the API version of objects in the state")
    assert "Nothing was changed" in output and upgrading.uid(WIDGET)
    paste(upgrading, printed(output.replace("│", ""), "destroy"))
    upgrading.apply()
    assert upgrading.uid(MOVED)


@pytest.mark.exhaustive
def test_an_object_that_leaves_the_configuration_goes_in_the_charts_stage(upgrading):
    upgrading.edit("operator.tf", '"widget"', '"successor"')
    upgrading.apply()
    assert upgrading.uid(MOVED)
    upgrading.converged()


@pytest.mark.exhaustive
def test_a_chart_that_keeps_serving_the_old_version_goes_first(upgrading):
    upgrading.edit("chart/templates/crd.yaml", "served: false", "served: true")
    upgrading.apply()
    assert upgrading.uid(MOVED)
    upgrading.converged()


@pytest.mark.exhaustive
def test_an_object_that_stays_at_the_old_version_is_not_stranded_for_a_new_one(upgrading):
    second = (
        upgrading.read("operator.tf").split("\n\n")[-1].replace('"widget"', '"new"').replace("first", "new")
    )
    upgrading.edit("operator.tf", "example.com/v2", "example.com/v1")
    upgrading.write("new.tf", second)
    assert "Nothing was changed" in upgrading.apply(fails="kubernetes_manifest.widget (example.com/v1)")


@pytest.mark.exhaustive
def test_a_misspelt_kind_or_group_fails_the_plan_with_the_engines_message(upgrading):
    upgrading.edit("operator.tf", "example.com/v2", "example.com/v1")
    upgrading.edit("operator.tf", "Widget", "Wigdet")
    assert "destroy" not in upgrading.tfstage("plan", fails='no matches for kind "Wigdet"')
    upgrading.edit("operator.tf", "example.com/v1", "app/v1")
    upgrading.tfstage("plan", fails='in group "app"')
