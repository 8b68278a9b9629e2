"""A cluster that does not answer is not gone, so nothing leaves the state."""

import json
from types import SimpleNamespace

import pytest

from tests.lab.access import gateway_to
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import SETTINGS

pytestmark = all_engines_if_exhaustive


@pytest.fixture(autouse=True)
def no_retries(project):
    project.write("stages.yaml", "retry:\n  attempts: 1\n")


def test_apply_and_destroy_stop_and_name_the_way_out(project):
    project.deploy("stand_in", "app", "operator")
    before = project.addresses()
    project.cluster().stop()

    project.apply(fails="does not answer")
    output = project.destroy(fails="does not answer")

    assert "state rm" in output
    assert project.addresses() == before
    assert "delete main" not in project.cloud.events


def test_helm_releases_stay_although_their_provider_reports_them_deleted(project):
    project.use("stand_in", "operator")
    release = project.read("operator.tf").split('resource "kubernetes_manifest"')[0]
    project.write("operator.tf", release.replace("kubernetes_namespace_v1.app.metadata[0].name", '"default"'))
    project.deploy()
    project.cluster().stop()
    assert "has been deleted" in project.terraform("plan", "-refresh-only", "-no-color")

    for command in (["apply"], ["apply", "-refresh-only"], ["destroy"]):
        assert "helm_release.operator" in project.tfstage(
            *command, "-auto-approve", fails='No answer for provider "helm"'
        )
        assert "helm_release.operator" in project.addresses()
    assert "delete main" not in project.cloud.events


def test_a_proxys_404_takes_nothing_out_of_the_state_in_a_refresh_or_in_a_deletion(project):
    project.deploy("stand_in")
    routes = SimpleNamespace(are_there=True, lost_by="")

    def has_a_route(method):
        routes.are_there &= method != routes.lost_by
        return routes.are_there

    with gateway_to(project.cluster(), has_a_route) as url:
        project.use("app")
        project.edit("app.tf", "local.access.host", f'local.access.host == "" ? "" : "{url}"')
        project.deploy()
        before = project.addresses()

        routes.lost_by = "GET"
        project.apply("-refresh-only", fails="status 404, and no Kubernetes object")
        assert project.addresses() == before

        routes.are_there, routes.lost_by = True, "DELETE"
        project.write("app.tf", project.read("app.tf").split('resource "kubernetes_config_map')[0])
        project.apply(fails="The cluster does not confirm a deletion")
        assert project.addresses() == before

        routes.are_there, routes.lost_by = True, ""
        project.apply()
    assert project.cluster().request(SETTINGS)[0] == 404


def test_a_manifest_and_a_replaced_object_whose_deletions_were_lost_are_put_back(project):
    project.deploy("stand_in")
    with gateway_to(project.cluster(), lambda method: method != "DELETE") as url:
        project.use("app")
        project.edit("app.tf", "local.access.host", f'local.access.host == "" ? "" : "{url}"')
        names = 'metadata = { name = "note", namespace = "default" }'
        body = f'manifest = {{ apiVersion = "v1", kind = "ConfigMap", {names} }}'
        project.write("note.tf", f'resource "kubernetes_manifest" "note" {{ {body} }}')
        project.deploy()
        project.remove("note.tf")
        project.edit("app.tf", 'name      = "settings"', 'name = "renamed"')

        project.apply(fails="does not confirm a deletion")

    stored = json.loads(project.terraform("state", "pull"))["resources"]
    maps = next(one["instances"] for one in stored if one["type"] == "kubernetes_config_map_v1")
    assert {one["attributes"]["id"]: "deposed" in one for one in maps} == {
        "app/renamed": False,
        "app/settings": True,
    }
    assert "kubernetes_manifest.note" in project.addresses()
