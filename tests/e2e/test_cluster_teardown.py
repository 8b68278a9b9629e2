"""The order in which a cluster and what depends on it go."""

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_CLUSTER, ALLOW_STAND_IN, CLUSTER, ELSEWHERE, INGRESS, SETTINGS, STAND_IN
from tests.lab.reasons import UNASKED

pytestmark = all_engines_if_exhaustive


@pytest.mark.exhaustive
def test_a_node_pool_that_waits_for_contents_goes_before_the_cluster(project):
    project.write(
        "pool.tf",
        f"""
        resource "digitalocean_kubernetes_node_pool" "workers" {{
          cluster_id = {CLUSTER}.id
          name       = "workers"
          size       = "s-2vcpu-2gb"
          node_count = 1
          depends_on = [kubernetes_config_map_v1.settings]
        }}
        """,
    )
    project.deploy("cluster", "direct", "app")
    uid = project.uid(SETTINGS)

    project.apply(ALLOW_CLUSTER, ELSEWHERE)

    assert project.uid(SETTINGS) != uid
    assert len(project.cluster().record["node_pools"]) == 2


def test_a_drain_frees_load_balancers_before_the_cluster_is_replaced(project):
    project.deploy("stand_in", "app", "ingress")

    project.apply(ALLOW_STAND_IN, "--on-replace=drain", ELSEWHERE)
    assert "delete main" in project.cloud.events
    assert "leak ingress" not in project.cloud.events
    assert project.uid(INGRESS)
    project.converged(ELSEWHERE)

    project.apply(ALLOW_STAND_IN, fails="They are freed first only in a host that is certain")
    project.apply(ALLOW_STAND_IN, "--keep-load-balancers")
    assert "leak ingress" in project.cloud.events


@pytest.mark.parametrize("drained", [True, False], ids=["by try", "by the variable"])
def test_a_cluster_and_its_contents_are_switched_off_in_one_change(project, drained):
    project.use("stand_in", "app", "ingress")
    for name, label in [("stand_in", "cluster"), ("app", "app"), ("app", "settings"), ("ingress", "ingress")]:
        project.edit(f"{name}.tf", f'"{label}" {{\n', f'"{label}" {{\n  count = var.enabled ? 1 : 0\n')
    for name in ("app.tf", "ingress.tf"):
        project.edit(name, "_v1.app.metadata", "_v1.app[0].metadata")
    project.edit("stand_in.tf", f"{STAND_IN}.output", f"{STAND_IN}[0].output")
    project.edit("stand_in.tf", "access = {", "access = try({" if drained else "access = var.enabled ? {")
    project.edit(
        "stand_in.tf",
        "authority\n  }",
        f"authority\n  }}{', local.nowhere)' if drained else ' : local.nowhere'}",
    )
    project.write(
        "switch.tf",
        """
        variable "enabled" { default = true }
        locals { nowhere = { host = null, token = null, cluster_ca_certificate = "" } }
        """,
    )
    project.deploy()
    if not drained:
        project.apply(ALLOW_STAND_IN, "-var=enabled=false", fails="Nothing proves that these go with")
        project.write("stages.yaml", f"hosts:\n  {STAND_IN}:\n    providers: [kubernetes]\n")

    assert "--allow-replace" in project.apply("-var=enabled=false", fails=UNASKED)
    assert project.uid(INGRESS)
    output = project.apply(ALLOW_STAND_IN, "-var=enabled=false")

    assert not project.cloud.clusters
    # The state does not remember the variable, so a provider that it switches cannot reach the old cluster.
    assert ("leak ingress" in project.cloud.events) == ("cannot be emptied" in output) == (not drained)
    assert ("tfstage restore" in output) == (not drained)
    assert not project.addresses()
