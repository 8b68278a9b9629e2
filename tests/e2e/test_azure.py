"""AKS, with the real azurerm provider."""

import pytest

from tests.lab.advice import next_command, paste, printed
from tests.lab.azure import AKS, azure_for
from tests.lab.names import SETTINGS, WIDGET
from tests.lab.reasons import UNASKED

ALLOW, RENAMED, AZURE_CNI = f"--allow-replace={AKS}", "-var=dns_prefix=shop", "-var=network_plugin=azure"
LOOKUP = """
data "azurerm_kubernetes_cluster" "main" {
  name                = azurerm_kubernetes_cluster.main.name
  resource_group_name = azurerm_kubernetes_cluster.main.resource_group_name
}
"""
slow = pytest.mark.exhaustive


@pytest.fixture
def azure(project, datacentre):
    with azure_for(project, datacentre.shared_credentials) as subscription:
        project.use("aks", "app", "bootstrap")
        project.write("stages.yaml", "retry: {delay: 10ms}\n")
        yield subscription


def through_a_data_source(project):
    project.write("lookup.tf", LOOKUP)
    project.edit("aks.tf", f"= {AKS}.kube_config", f"= data.{AKS}.kube_config")


def test_the_cluster_is_created_with_its_contents_and_rebuilt_with_them_when_tainted(project, azure):
    project.init()
    project.apply()
    uid, resource_id = project.uid(SETTINGS), azure.record["id"]

    project.terraform("taint", AKS)
    assert "kubernetes_namespace_v1.app" in project.apply()

    assert project.uid(SETTINGS) != uid
    assert (azure.record["id"], project.runs("bootstrap")) == (resource_id, 2)


def test_a_rotated_secret_loses_nothing_and_a_rejected_pod_cidr_is_left_out_of_the_next_command(
    project, azure
):
    through_a_data_source(project)
    project.deploy()
    uid = project.uid(SETTINGS)
    project.env["TF_VAR_client_secret"] = "the-second-secret"
    project.apply()
    assert (azure.secret, project.uid(SETTINGS), project.runs("bootstrap")) == ("the-second-secret", uid, 1)

    output = project.apply(
        "-no-color",
        ALLOW,
        AZURE_CNI,
        "-var",
        "pod_cidr=10.244.0.0/16",
        fails="`pod_cidr` and `azure` cannot be set together",
    )

    assert not azure.record
    assert "taint" not in output
    assert next_command(output) == f"tfstage apply -auto-approve -no-color {AZURE_CNI}"
    paste(project, next_command(output))
    assert project.uid(SETTINGS) != uid


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("half", "VMExtensionProvisioningError"), pytest.param("half-internal", "already exists", marks=slow)],
    ids=["half", "half-internal"],
)
def test_the_advice_after_a_failed_create_leads_to_a_working_cluster(project, azure, fault, reason):
    project.init()
    azure.faults = [fault]

    command = printed(project.apply("-no-color", fails=reason), "adopt")

    assert command == f"tfstage adopt --taint {AKS} {azure.record['id']}"
    paste(project, command)
    project.apply()
    assert azure.record["properties"]["provisioningState"] == "Succeeded"
    assert project.uid(SETTINGS)


@slow
def test_a_forced_replacement_needs_consent_and_brings_back_a_chart_and_its_custom_resource(project, azure):
    project.deploy("operator")
    uid = project.uid(WIDGET)

    refusal = project.apply("-no-color", RENAMED, fails=UNASKED)
    assert "dns_prefix" in refusal
    assert project.uid(WIDGET) == uid

    paste(project, next_command(refusal))
    assert project.uid(WIDGET) != uid
    project.converged(RENAMED)


@slow
def test_a_move_to_azure_cni_needs_consent_but_one_to_its_overlay_loses_nothing(project, azure):
    through_a_data_source(project)
    project.deploy()
    uid = project.uid(SETTINGS)

    assert "network_plugin" in project.apply(AZURE_CNI, fails=UNASKED)
    project.apply(AZURE_CNI, "-var=network_plugin_mode=overlay")

    assert azure.record["properties"]["networkProfile"]["networkPlugin"] == "azure"
    assert (project.uid(SETTINGS), project.runs("bootstrap")) == (uid, 1)


@slow
def test_a_pod_cidr_in_the_files_is_traced_to_them(project, azure):
    project.write("terraform.tfvars", 'pod_cidr = "10.244.0.0/16"\n')
    project.deploy()

    output = project.apply("-no-color", ALLOW, AZURE_CNI, fails="the rejected pod_cidr comes from aks.tf")

    assert "Trying again will not help" in output
    assert "taint" not in output
    assert ALLOW not in next_command(output)


@slow
def test_a_full_region_is_tried_again_and_a_quota_is_not(project, azure):
    project.init()
    azure.faults = ["quota", "capacity", "replication"]

    project.apply(fails="Ask for a higher quota")
    assert azure.faults == ["capacity", "replication"]

    project.apply()
    assert project.uid(SETTINGS)


@slow
def test_an_update_waits_out_another_operation_however_azure_words_it(project, azure):
    project.deploy()
    for fault in ("updating", "in-progress", "etag"):
        azure.faults = [fault]
        project.apply(f"-var=team={fault}")
        assert azure.record["tags"] == {"team": fault}


@slow
def test_destroy_empties_the_cluster_first_even_while_a_replacement_is_pending(project, azure):
    through_a_data_source(project)
    project.deploy("operator", "ingress")

    project.destroy(RENAMED)

    assert not (azure.record or azure.groups or project.addresses())
    assert "leak ingress" not in project.cloud.events
