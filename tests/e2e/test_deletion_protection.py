"""A cloud refuses to delete a protected cluster only when asked to, by when a drain has emptied it."""

import pytest

from tests.lab.eks import EKS, eks_host
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import SETTINGS

pytestmark = all_engines_if_exhaustive


@pytest.mark.exhaustive
def test_deletion_protection_stops_the_run_before_anything_goes(project):
    with eks_host(project):
        project.env["TF_VAR_protected"] = "true"
        project.deploy("app")
        uid, state = project.uid(SETTINGS), project.read("terraform.tfstate")

        for output in (
            project.destroy(fails=f"{EKS} has deletion protection"),
            project.apply(f"-replace={EKS}", "--on-replace=drain", fails=f"{EKS} has deletion protection"),
        ):
            assert "deletion_protection" in output
            assert EKS in output

        assert project.uid(SETTINGS) == uid
        assert project.read("terraform.tfstate") == state
