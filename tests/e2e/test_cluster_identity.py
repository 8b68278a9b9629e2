"""A provider must reach its own cluster and be let in, before anything is destroyed or leaves the state."""

import json
import subprocess

import pytest

from tests.lab.access import Tokens, gateway_to, proxy_to
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_CLUSTER, CLUSTER, ELSEWHERE, NAMESPACE, SETTINGS
from tests.lab.observe import local_state, wait_until
from tests.lab.reasons import UNASKED
from tests.lab.servers import free_port
from tests.lab.staged import AT_GATE, logged, open_gate
from tests.lab.wrappers import script, wrap_engine

pytestmark = all_engines_if_exhaustive
RECORDS = "/api/v1/namespaces/default/secrets"
AUTHORITY = "cluster_ca_certificate = base64decode(local.access.cluster_ca_certificate)"
WRITES_THE_FILE = f"""
resource "terraform_data" "kubeconfig" {{
  triggers_replace = {CLUSTER}.id
  provisioner "local-exec" {{
    command     = "test -e $LAB_LOGS/broken || printenv CONTENT > kube.yaml"
    environment = {{ CONTENT = local.access.raw_config }}
  }}
}}
"""


def release(project, name, *lines, into="."):
    project.write("empty/Chart.yaml", "apiVersion: v2\nname: empty\nversion: 0.1.0\n")
    body = "\n".join([f'name = "{name}"', 'chart = "${path.root}/empty"', *lines])
    project.write(f"{into}/{name}.tf", f'resource "helm_release" "{name}" {{\n{body}\n}}\n')


def installed(project):
    return {item["metadata"]["labels"]["name"] for item in project.cluster().request(RECORDS)[1]["items"]}


def deploy_with_tokens(project, *names):
    project.deploy("stand_in")
    tokens = Tokens(project.cluster(), project.scratch / "token")
    connection = f"host = local.access.host, token = data.local_sensitive_file.token.content, {AUTHORITY}"
    project.write("token.tf", 'data "local_sensitive_file" "token" { filename = "../token" }')
    project.write("helm.tf", f'provider "helm" {{ kubernetes = {{ {connection} }} }}')
    for name in names:
        release(project, name)
    project.deploy()
    return tokens


def test_an_expired_token_drops_no_release_and_fakes_no_uninstall(project):
    tokens = deploy_with_tokens(project, "kept", "retired")
    project.remove("retired.tf")
    project.tfstage("plan", "-out=plan.out")
    tokens.expire()
    state = local_state(project)

    for command in ("apply", "destroy"):
        project.tfstage(command, "-auto-approve", fails="are rejected by the cluster")
    assert local_state(project) == state

    tokens.issue()
    project.tfstage("apply", "plan.out")

    assert installed(project) == {"kept"}
    project.converged()


@pytest.mark.exhaustive
def test_a_token_that_expires_at_the_prompt_is_renewed(project):
    tokens = deploy_with_tokens(project, "retired")
    project.remove("retired.tf")
    log = project.scratch / "output"
    with log.open("w") as output:
        run = subprocess.Popen(
            [project.tools.tfstage, "apply"],
            cwd=project.dir,
            env=project.env,
            stdin=subprocess.PIPE,
            stdout=output,
        )
    wait_until(lambda: "Enter a value" in log.read_text())
    tokens.expire()
    tokens.issue()

    run.communicate(b"yes\n")

    assert (run.returncode, installed(project), log.read_text().count("Enter a value")) == (0, set(), 1)


@pytest.mark.exhaustive
def test_a_root_whose_cluster_is_elsewhere_loses_no_release_either(project):
    project.cloud.create({"name": "main"})
    cluster = project.cluster()
    tokens = Tokens(cluster, project.scratch / "token")
    project.write("token.tf", 'data "local_sensitive_file" "token" { filename = "../token" }')
    connection = f'host = "{cluster.url}", insecure = true, token = data.local_sensitive_file.token.content'
    project.write("helm.tf", f'provider "helm" {{ kubernetes = {{ {connection} }} }}')
    release(project, "app")
    project.deploy()
    tokens.expire()

    project.destroy(fails="are rejected by the cluster")
    assert "helm_release.app" in project.addresses()

    tokens.issue()
    project.destroy("-refresh=false")
    assert installed(project) == set()


def test_each_way_to_connect_is_understood_and_a_release_that_is_gone_is_drift(project):
    project.deploy("stand_in")
    cluster, project.env["PATH"] = project.cluster(), f"{project.scratch}:{project.env['PATH']}"
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    answer["status"] = {"token": cluster.credentials.token}
    script(project.scratch / "sign-in", f"#!/bin/sh\n[ $1 = $WHO ] && echo '{json.dumps(answer)}'")
    project.write(
        "kube.yaml", cluster.kubeconfig().replace('"current-context": "lab"', '"current-context": "no"')
    )
    plugin = (
        f'api_version = "{answer["apiVersion"]}", command = "sign-in", args = ["me"], env = {{ WHO = "me" }}'
    )
    with proxy_to(cluster) as proxy:
        ways = {
            "plugin": f"host = local.access.host, {AUTHORITY}, exec = {{ {plugin} }}",
            "proxy": f'host = "https://127.0.0.1:{free_port()}", proxy_url = "{proxy}", {AUTHORITY}, '
            "token = local.access.token",
        }
        for name, way in ways.items():
            project.write(
                f"{name}_way.tf", f'provider "helm" {{\nalias = "{name}"\nkubernetes = {{ {way} }}\n}}'
            )
            release(project, name, f"provider = helm.{name}")
        by_file = {"kubernetes": {"config_path": "${path.root}/kube.yaml", "config_context": "lab"}}
        project.write("inner/way.tf.json", json.dumps({"provider": {"helm": by_file}}))
        project.write("inner.tf", 'module "inner" { source = "./inner" }')
        release(project, "file", into="inner")
        project.deploy()
        cluster.request(RECORDS, "DELETE")

        output = project.apply("--verbose")

    assert output.count("-target=terraform_data.tfstage_provider") >= 3
    assert "Cannot check" not in output
    assert installed(project) == {"plugin", "proxy", "file"}


def test_where_the_token_is_ephemeral_the_providers_themselves_are_asked(project, engine):
    if engine == "oldest":
        pytest.skip("it has no ephemeral values")
    project.use("stand_in", "app")
    project.edit("app.tf", "local.access.token", "var.token")
    project.write("token.tf", 'variable "token" { ephemeral = true }')
    project.write(
        "helm.tf",
        f'provider "helm" {{ kubernetes = {{ host = local.access.host, token = var.token, {AUTHORITY} }} }}',
    )
    token = project.env["TF_VAR_token"] = project.cloud.stand_in_variables["credentials"]["nyc1"]["token"]
    for name in ("kept", "retired"):
        release(project, name)
    project.deploy()

    project.env["TF_VAR_token"] = "expired"
    project.apply("-target=helm_release.kept", fails='The credentials of provider "helm" are rejected')
    assert "helm_release.kept" in project.addresses()

    project.env["TF_VAR_token"] = token
    project.remove("retired.tf")
    for path in (SETTINGS, f"{RECORDS}/sh.helm.release.v1.kept.v1"):
        project.cluster().request(path, "DELETE")
    project.apply()
    assert (installed(project), project.cluster().request(SETTINGS)[0]) == ({"kept"}, 200)

    project.destroy(fails="An unattended run does not leave the load balancers of")
    project.destroy("--keep-load-balancers")


def test_a_release_whose_token_expires_during_the_apply_is_put_back_and_then_uninstalled(project):
    tokens = deploy_with_tokens(project, "retired")
    project.write(
        "slow.tf",
        logged("slow", "depends_on = [helm_release.retired]").replace(
            "echo destroy slow >> $LAB_LOGS/events", AT_GATE
        ),
    )
    project.terraform("apply", "-auto-approve")
    project.remove("retired.tf")
    project.edit("slow.tf", "depends_on = [helm_release.retired]", "count = 0")

    run = project.start("apply", "-auto-approve", "-no-color")
    wait_until(lambda: project.runs("gate"))
    tokens.expire()
    tokens.issue()
    open_gate(project)

    assert run.wait() == 0
    assert "The cluster does not confirm a deletion" in (project.scratch / "background.log").read_text()
    assert (installed(project), "helm_release.retired" in project.addresses()) == (set(), False)


def test_a_waiting_provider_sends_its_token_to_no_cluster_that_the_environment_names(project):
    project.use("stand_in", "app")
    project.edit("app.tf", "local.access.token", 'var.credentials["nyc1"].token')
    project.deploy()
    cluster, requests = project.cluster(), []

    with gateway_to(cluster, requests.append) as url:
        project.write("other.yaml", cluster.kubeconfig().replace(cluster.url, url))
        project.env["KUBE_CONFIG_PATH"] = "other.yaml"
        assert "kubernetes_config_map_v1.settings" in project.tfstage("plan", ELSEWHERE)
        project.tfstage("plan", "-detailed-exitcode")
        assert not requests

        project.terraform("plan", ELSEWHERE, expect=None)
        assert requests, "the engine alone does turn to it"


def deploy_by_file(project):
    project.use("cluster", "direct", "app")
    objects = project.read("app.tf").split("\n\n", 1)[1]
    objects = objects.replace(
        '{ name = "app" }\n', '{ name = "app" }\n  depends_on = [terraform_data.kubeconfig]\n'
    )
    dynamic = 'dynamic "exec" {\nfor_each = []\ncontent {\napi_version = exec.key\ncommand = exec.value\n}\n}'
    project.write("app.tf", f'provider "kubernetes" {{\nconfig_path = "kube.yaml"\n{dynamic}\n}}\n{objects}')
    project.write("kubeconfig.tf", WRITES_THE_FILE)
    project.init()
    project.apply()
    project.cloud.create({"name": "other"})
    return project.cluster("other")


def test_a_kubeconfig_that_names_another_cluster_stops_the_run_before_it_touches_either(project):
    other = deploy_by_file(project)
    state, right = local_state(project), project.read("kube.yaml")
    project.write("kube.yaml", other.kubeconfig())

    def refused(name, *file):
        output = " ".join(
            project.tfstage(
                name, "-auto-approve", "-no-color", *file, fails=f"reaches another cluster than {CLUSTER}"
            ).split()
        )
        assert all(f"127.0.0.1:{cluster.port}" in output for cluster in (other, project.cluster()))
        assert local_state(project) == state

    refused("apply")
    assert other.request(NAMESPACE)[0] == 404
    other.request("/api/v1/namespaces", "POST", {"metadata": {"name": "app"}})
    other.request(f"{NAMESPACE}/configmaps", "POST", {"metadata": {"name": "settings"}})
    refused("apply")
    refused("destroy")
    assert other.request(SETTINGS)[0] == 200

    project.write("kube.yaml", right)
    project.write("more.tf", 'resource "kubernetes_namespace_v1" "more" {\n metadata { name = "more" }\n}')
    project.tfstage("plan", "-out=plan.out")
    project.write("kube.yaml", other.kubeconfig())
    refused("apply", "plan.out")

    project.write("kube.yaml", right)
    project.cluster().request(SETTINGS, "DELETE")
    project.apply()
    assert f"{CLUSTER}:\n" in project.apply(ELSEWHERE, "-no-color", fails=UNASKED), (
        "the guard says how to settle it"
    )


@pytest.mark.exhaustive
def test_a_new_cluster_is_not_filled_through_a_file_that_names_another(project):
    other = deploy_by_file(project)
    project.write("kube.yaml", other.kubeconfig())
    (project.scratch / "broken").touch()

    for _ in ("the run that replaces it", "the next"):
        project.apply(ALLOW_CLUSTER, ELSEWHERE, fails="reaches another cluster")

    assert other.request(NAMESPACE)[0] == 404


def test_each_stage_of_a_drain_gets_a_token_of_its_own(project):
    tokens = deploy_with_tokens(project, "app", "external-dns")  # A controller goes in a stage of its own.
    project.edit("stand_in.tf", "lab-cloud DELETE", "true")  # The API server stays, to be asked.
    pause = """if [[ $command == apply && $nth == 2 ]]; then
      echo waiting >> $LAB_LOGS/gate
      until [[ -e $LAB_LOGS/open ]] || ((++i > 1200)); do sleep 0.05; done; fi"""
    wrap_engine(project, after=pause)
    tokens.issue()
    run = project.start("destroy", "-auto-approve")
    wait_until(lambda: project.runs("gate"))

    tokens.expire()
    tokens.issue()
    (project.scratch / "open").touch()

    assert (run.wait(), installed(project)) == (0, set())
