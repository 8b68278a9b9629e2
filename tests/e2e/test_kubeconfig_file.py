"""A provider that reaches its cluster through a kubeconfig which local_file writes."""

import json

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, SETTINGS, STAND_IN
from tests.lab.reasons import UNASKED

pytestmark = all_engines_if_exhaustive

KUBECONFIG = """
locals { authority = local.access.cluster_ca_certificate }

resource "local_file" "kubeconfig" {
  filename        = "${path.module}/kubeconfig"
  file_permission = "0600"
  content = yamlencode({
    apiVersion      = "v1"
    kind            = "Config"
    current-context = "main"
    contexts        = [{ name = "main", context = { cluster = "main", user = "main" } }]
    users           = [{ name = "main", user = { token = local.access.token } }]
    clusters = [{
      name    = "main"
      cluster = { server = local.access.host, certificate-authority-data = local.authority }
    }]
  })
}
"""


@pytest.mark.parametrize(
    "path",
    [
        pytest.param("local_file.kubeconfig.filename", marks=pytest.mark.exhaustive),
        '"${path.module}/kubeconfig"',
    ],
    ids=["reference", "literal"],
)
def test_the_file_links_the_contents_to_the_cluster(project, path):
    project.use("stand_in", "app", "bootstrap")
    contents = project.read("app.tf").split("\n\n", 1)[1]
    project.write("app.tf", f'provider "kubernetes" {{ config_path = {path} }}\n\n{contents}')
    project.write("kubeconfig.tf", KUBECONFIG)
    project.init()
    (root,) = json.loads(project.tfstage("layers", "--format", "json"))["roots"]
    assert [host["address"] for host in root["hosts"]] == [STAND_IN]

    project.apply()
    uid = project.uid(SETTINGS)

    # A new checkout has no file. Writing it again is no loss of the cluster.
    project.remove("kubeconfig")
    project.apply()
    assert project.uid(SETTINGS) == uid
    assert project.runs("bootstrap") == 1

    # The stale file still reaches the old cluster, so the engine's own plan succeeds and is wrong.
    assert ALLOW_STAND_IN in project.apply(ELSEWHERE, fails=UNASKED)
    project.apply(ELSEWHERE, ALLOW_STAND_IN)
    assert project.uid(SETTINGS) != uid
    assert project.runs("bootstrap") == 2
    project.converged(ELSEWHERE)


@pytest.mark.exhaustive
def test_destroy_from_a_checkout_that_lacks_the_file_writes_it_first(project):
    project.use("stand_in", "app", "ingress")
    contents = project.read("app.tf").split("\n\n", 1)[1]
    provider = 'provider "kubernetes" { config_path = local_file.kubeconfig.filename }'
    project.write("app.tf", f"{provider}\n\n{contents}")
    project.write("kubeconfig.tf", KUBECONFIG)
    project.init()
    project.apply()
    project.remove("kubeconfig")

    project.tfstage("destroy", stdin="yes\n")

    assert "leak ingress" not in project.cloud.events
    assert not project.addresses()


def test_a_token_that_is_new_in_every_plan_makes_nothing_wait(project):
    project.use("stand_in", "app")
    contents = project.read("app.tf").split("\n\n", 1)[1]
    session = 'data "external" "session" { program = ["sh", "-c", "date \'+{\\"id\\": \\"%s%N\\"}\'"] }'
    project.write(
        "app.tf", f'provider "kubernetes" {{ config_path = local_file.kubeconfig.filename }}\n{contents}'
    )
    fresh = "local.access.token, session = data.external.session.result.id"
    project.write("kubeconfig.tf", KUBECONFIG.replace("local.access.token", fresh) + session)
    project.init()
    project.apply()

    project.edit("app.tf", "hello", "goodbye")
    assert "Stage" not in project.apply()
    assert project.cluster().request(SETTINGS)[1]["data"] == {"greeting": "goodbye"}
