import pytest

from tfstage.changes import Counts, Item, Problem, Stage
from tfstage.report.record import Retry, RootRecord, RunRecord


@pytest.fixture
def failed_rebuild():
    """An apply that destroyed a cluster and could not create the new one."""
    first = [
        Item("aws_iam_role.ci", "update"),
        Item("aws_eks_cluster.main", "replace", "name forces replacement"),
    ]
    later = [Item('kubernetes_namespace.team["a|b"]', "recreate"), Item("helm_release.new", "create")]
    diff = (
        '-/+ resource "aws_eks_cluster" "main" {\n      ~ name = "old" -> "new" # forces replacement\n    }'
    )
    preview = [
        Stage("infrastructure", "planned", first, diff=diff),
        Stage("in-cluster", "waiting", later, waits_for='provider "helm" needs the new cluster'),
    ]
    done = [Stage("infrastructure", "failed", first, diff=diff, seconds=61.5)]
    return RunRecord(
        command="apply",
        engine="Terraform 1.15.5",
        outcome="retries_exhausted",
        roots=[RootRecord(".", preview, done, "failed", [".tfstage/backup.tfstate"])],
        applied=Counts(change=1, destroy=1),
        retries=[Retry(".", 1, "the service is unavailable", 5.2)],
        problems=[
            Problem("warning", "Deprecated argument"),
            Problem("error", "503 Service Unavailable", "Try later.", "aws_eks_cluster.main", "main.tf", 3),
        ],
        next_command="tfstage apply",
        seconds=75.0,
    )
