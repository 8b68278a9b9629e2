"""What is inside a cluster is named before it is lost, and no load balancer is left behind."""

import json

import pytest

from tests.lab.actors import (
    FINALIZER,
    SERVICES,
    create,
    create_claim,
    deployment,
    free_load_balancers,
    items,
    load_balancer,
    manifest,
    releases,
    repeating,
    write_release,
)
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, NAMESPACE, STAND_IN, WIDGET
from tests.lab.observe import report
from tests.lab.reasons import SCRIPT_FAILED
from tests.lab.servers import free_port

pytestmark = all_engines_if_exhaustive
CONTROLLER = "load-balancer-controller"


def use_helm(project):
    project.use("operator")
    project.write("operator.tf", project.read("operator.tf").split("resource ")[0])


def deploy_with_controller(project, **settings):
    hosts = {STAND_IN: {"providers": ["kubernetes", "helm"], **settings}}
    project.write("stages.yaml", json.dumps({"hosts": hosts}))
    use_helm(project)
    write_release(project, CONTROLLER)
    project.deploy("stand_in", "app")
    create(project.cluster(), load_balancer("door", finalizers=[FINALIZER]), "default")
    return project.cluster()


def test_a_plan_lists_what_will_not_come_back_and_says_when_it_could_not_look(project):
    use_helm(project)
    write_release(project, "shop", load_balancer("chart-door"), deployment("chart-worker"))
    project.deploy("stand_in", "app", "ingress")
    cluster = project.cluster()
    settings = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "settings",
        "uid": project.uid(f"{NAMESPACE}/configmaps/settings"),
    }
    create(cluster, deployment("child", ownerReferences=[settings]), "app")
    create(cluster, deployment("coredns"), "kube-system")
    create(cluster, deployment("prototype"), "default")
    create(cluster, load_balancer("side-door"), "default")
    for claim in (("inside", "app"), ("retained", "app", "Retain"), ("outside", "default")):
        create_claim(cluster, *claim)
    create_claim(cluster, "released", "default", "Retain")
    path = "/api/v1/namespaces/default/persistentvolumeclaims/released"
    cluster.request(path, "DELETE")
    held = cluster.request(path)[1]
    cluster.request(path, "PUT", held | {"metadata": held["metadata"] | {"finalizers": []}})

    def looked(*flags):
        output = project.tfstage("plan", "-no-color", "--report=run.json", "--report=run.md", *flags)
        (found,) = report(project)["roots"][0]["clusters"]
        return output, found, {claim["disk"]: claim["fate"] for claim in found["claims"]}

    output, found, fates = looked(ELSEWHERE)

    assert [one["name"] for one in (*found["load_balancers"], *found["workloads"])] == [
        "side-door",
        "prototype",
    ]
    assert (set(fates.values()), found["leaked_load_balancers"]) == ({"left"}, 3)
    for text in (output, project.read("run.md")):
        assert "default/outside, 500Gi: its disk stays in the cloud as disk-outside" in text
        assert "add --keep-load-balancers" in text

    output, found, fates = looked("-destroy", "-compact-warnings")

    assert fates == {"disk-inside": "deleted"} | {
        f"disk-{n}": "left" for n in ("retained", "outside", "released")
    }
    assert "the unclaimed volume released, 500Gi" in output
    assert not found["deletes_load_balancers"], "the script may only pass on the address of a shared cluster"
    project.destroy(fails="only in a host that is certain")

    cluster.stop()
    output, found, _ = looked(ELSEWHERE)
    assert "Could not look" in output
    assert "does not answer" in found["unseen"][0]


def test_a_destroy_frees_what_it_listed_keeps_it_away_and_names_the_disks(project):
    cluster, freed = deploy_with_controller(project), []
    create_claim(cluster, "ledger", "default")

    def controller_and_argo_cd():
        free_load_balancers(cluster, CONTROLLER, freed)
        if not cluster.load_balancers():
            cluster.request(
                "/api/v1/namespaces/default/services", "POST", load_balancer("door", finalizers=[FINALIZER])
            )

    with repeating(controller_and_argo_cd):
        output = project.destroy("-no-color")

    assert freed == ["door"]
    assert "leak door" not in project.cloud.events
    assert "were left in the cloud:\n  disk-ledger (500Gi, of default/ledger)" in output
    assert not project.addresses()


def test_a_rebuild_frees_them_all_and_the_managed_ones_come_back_if_the_cluster_survives(project):
    project.write("stages.yaml", json.dumps({"hosts": {STAND_IN: {"providers": ["kubernetes", "helm"]}}}))
    use_helm(project)
    write_release(project, "shop", load_balancer("chart-door"))
    project.use("stand_in", "app", "ingress")
    project.edit("stand_in.tf", "lab-cloud DELETE", "test -e $LAB_LOGS/unlocked && lab-cloud DELETE")
    project.deploy()
    cluster = project.cluster()
    create(cluster, load_balancer("by-hand"), "kube-system")

    project.apply(ALLOW_STAND_IN, ELSEWHERE, fails=SCRIPT_FAILED)
    assert (project.cluster(), cluster.load_balancers()) == (cluster, [])

    project.apply()
    assert sorted(cluster.load_balancers()) == ["chart-door", "ingress"]

    (project.scratch / "unlocked").touch()
    project.apply(ALLOW_STAND_IN, ELSEWHERE)
    assert not [event for event in project.cloud.events if event.startswith("leak")]
    assert sorted(project.cluster().load_balancers()) == ["chart-door", "ingress"]
    project.converged(ELSEWHERE)


def test_one_that_was_not_listed_or_is_not_freed_stops_the_run_with_the_cluster_alive(project):
    cluster = deploy_with_controller(project, drain_timeout="1s")
    project.tfstage("plan", "-destroy", "-out=plan.out")
    create(cluster, load_balancer("newer"), "default")
    before = project.addresses()

    assert (
        "Service default/newer"
        in project.tfstage(
            "apply", "plan.out", fails="has load balancers that the preview did not list"
        ).split("did not list")[1]
    )
    assert not any("deletionTimestamp" in item["metadata"] for item in items(cluster, SERVICES))

    output = project.apply(
        ALLOW_STAND_IN, ELSEWHERE, "--on-replace=drain", fails="were not freed within"
    ).split("were not freed")[1]
    assert "Service default/door" in output
    assert "--keep-load-balancers" in output
    assert (project.addresses(), project.cluster()) == (before, cluster)

    project.destroy("--keep-load-balancers")
    assert "leak door" in project.cloud.events


@pytest.mark.exhaustive
def test_a_deletion_that_hangs_names_the_object_and_its_finalizer(project):
    project.use("stand_in", "app")
    project.edit("app.tf", '{ name = "app" }\n', '{ name = "app" }\n  timeouts { delete = "10s" }\n')
    project.deploy()
    create(
        project.cluster(),
        manifest("ConfigMap", "audit", metadata={"finalizers": ["example.com/archive"]}),
        "app",
    )

    output = project.destroy("-no-color", fails="waits for these objects, which finalizers hold")

    assert "ConfigMap app/audit\n    example.com/archive, for " in output
    assert f"kubectl --server={project.cluster().url} describe configmaps audit -n app" in output
    assert project.cluster().request(f"{NAMESPACE}/configmaps/audit")[1]["metadata"]["finalizers"]


ADMISSION = "admissionregistration.k8s.io/v1"
WEBHOOKS = f"/apis/{ADMISSION}/validatingwebhookconfigurations"


def deploy_a_silent_webhook(project):
    use_helm(project)
    project.deploy("stand_in")
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["services"]}
    hook = {
        "name": "services.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/"},
        "rules": [rule],
    }  # fmt: skip
    cluster = project.cluster()
    create(
        cluster,
        manifest(
            "ValidatingWebhookConfiguration",
            "hook",
            ADMISSION,
            webhooks=[hook],
        ),
    )
    write_release(project, "shop", manifest("Service", "shop", spec={"ports": [{"port": 80}]}))
    project.init()
    return cluster


def test_a_release_that_failed_in_this_run_is_taken_over_also_under_a_saved_plan(project):
    cluster = deploy_a_silent_webhook(project)
    project.write("stages.yaml", "retry: {delay: 100ms}")
    project.tfstage("plan", "-out=plan.out")

    with repeating(
        lambda: releases(cluster) == {"shop": "failed"} and cluster.request(f"{WEBHOOKS}/hook", "DELETE")
    ):
        project.tfstage("apply", "plan.out")

    assert releases(cluster) == {"shop": "deployed"}
    project.converged()


@pytest.mark.exhaustive
def test_for_a_release_that_an_earlier_run_left_the_next_command_works(project):
    cluster = deploy_a_silent_webhook(project)
    project.terraform("apply", "-auto-approve", fails="failed calling webhook")
    cluster.request(f"{WEBHOOKS}/hook", "DELETE")

    command = project.apply("-no-color", fails="cannot re-use a name").rpartition("Next: tfstage ")[2]

    assert "helm_release.shop" not in project.addresses(), "it is not this run's own"
    project.tfstage(*command.split())
    assert releases(cluster) == {"shop": "deployed"}


def test_a_new_field_waits_for_its_crd_and_a_wrong_one_is_named(project):
    project.deploy("stand_in", "app", "operator")
    project.edit("operator.tf", "size = 1", 'size = 1, colour = "red"')
    project.tfstage("plan", fails="Attribute not found in schema")
    project.edit("chart/Chart.yaml", "0.1.0", "0.2.0")
    project.edit(
        "chart/templates/crd.yaml", "size: {type: integer}", "size: {type: integer}, colour: {type: string}"
    )
    project.edit(
        "operator.tf", '  name      = "operator"\n', '  name      = "operator"\n  version   = "0.2.0"\n'
    )

    assert "Attribute not found in schema" not in project.apply()

    assert project.cluster().request(WIDGET)[1]["spec"] == {"size": 1, "colour": "red"}
