"""Which providers may turn to another cluster with their own credentials, and what is done about it."""

from contextlib import nullcontext

import pytest

from tfstage.errors import Refused
from tfstage.planner.configuration.fallbacks import at_risk, refuse_overridden, without_fallbacks

ROOT = """
resource "aws_eks_cluster" "main" {}
data "aws_eks_cluster_auth" "main" { name = aws_eks_cluster.main.name }
provider "%s" {
  host = aws_eks_cluster.main.endpoint
  %s
}
resource "%s_manifest" "app" {}
"""
TOKEN, STRAY = "token = data.aws_eks_cluster_auth.main.token", {"KUBE_CONFIG_PATH": "other"}
BY_ENVIRONMENT = 'provider "helm" {}\nresource "helm_release" "other" {}'


def root(arguments, provider="kubernetes"):
    return ROOT % (provider, arguments, provider)


@pytest.mark.parametrize(
    ("text", "env", "is_at_risk"),
    [
        (root(TOKEN), {}, False),
        (root(TOKEN), STRAY, True),
        (root('exec { command = "aws" }'), {"KUBERNETES_SERVICE_HOST": "10.0.0.1"}, True),
        (root("token = aws_eks_cluster.main.token"), STRAY, False),
        (root(f'{TOKEN}\nconfig_path = "file"'), {}, True),
        (root(TOKEN, "kubectl"), {}, True),
        (root(f"{TOKEN}\nload_config_file = false", "kubectl"), {}, False),
    ],
)
def test_a_first_plan_is_made_only_where_credentials_could_go_elsewhere(topology, text, env, is_at_risk):
    assert bool(at_risk(topology(text), env)) is is_at_risk


def test_the_fallback_is_hidden_unless_something_needs_it(topology):
    assert (
        without_fallbacks(topology(root(TOKEN)), "provider.kubernetes", STRAY, {})["KUBE_CONFIG_PATH"] == ""
    )

    for text, cure in (
        (root(TOKEN) + BY_ENVIRONMENT, 'Give provider "helm" its connection in its own block'),
        (root(f'{TOKEN}\nconfig_path = "file"'), "Remove config_path"),
    ):
        with pytest.raises(Refused, match="would send its credentials to another cluster") as refusal:
            without_fallbacks(topology(text), "provider.kubernetes", STRAY, {})
        assert cure in refusal.value.detail
        assert "-target=aws_eks_cluster.main" in refusal.value.detail


@pytest.mark.parametrize(
    ("version", "path", "is_refused"),
    [("2.38.0", "other", True), ("2.38.0", "file", False), ("3.1.0", "other", False)],
)
def test_version_2_is_refused_where_a_variable_would_win_for_a_manifest(topology, version, path, is_refused):
    lock = f'provider "registry.terraform.io/hashicorp/kubernetes" {{\n  version     = "{version}"\n}}\n'
    expected = pytest.raises(Refused, match="KUBE_CONFIG_PATH would override the `config_path`")

    with expected if is_refused else nullcontext():
        refuse_overridden(topology(root('config_path = "file"')), {"KUBE_CONFIG_PATH": path}, lock)


def test_a_token_in_the_environment_is_at_risk_too(topology):
    assert not at_risk(topology(root("")), STRAY)
    assert at_risk(topology(root("")), STRAY | {"KUBE_TOKEN": "x"})


def test_a_config_path_that_is_null_names_no_other_cluster(topology):
    found = topology(root(f"{TOKEN}\nconfig_path = var.kubeconfig") + 'variable "kubeconfig" {}\n')

    assert without_fallbacks(found, "provider.kubernetes", {}, {"kubeconfig": None})
    with pytest.raises(Refused, match="would send its credentials"):
        without_fallbacks(found, "provider.kubernetes", {}, {"kubeconfig": "other.yaml"})
