"""What a run says of the inside of a cluster that it loses."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from tfstage.catalog.hosts import controller_of
from tfstage.changes import Problem
from tfstage.planner.hosts.inside import ClusterToScan
from tfstage.remains import Claim, Remains, Stuck
from tfstage.words import MOST_LISTED, counted, listed

_FATES = {
    "deleted": "its disk is deleted",
    "left": "its disk stays in the cloud as {}",
    "unknown": "its volume {} could not be read, and its disk may be deleted",
    "no_disk": "it has no disk",
}
_MOST_STUCK = 10


def warnings_about(cluster: ClusterToScan, remains: Remains) -> Iterator[Problem]:
    if remains.unseen:
        detail = (
            f"{listed(remains.unseen)}\n\nIt may hold volumes, load balancers and more that are not listed."
        )
        yield Problem("warning", f"Could not look at all that is inside {remains.host}", detail)
    first = ", which are deleted first" if remains.deletes_load_balancers else ""
    sections = {
        "Volume claims": list(map(_claim_line, remains.claims)),
        f"Load balancers and ingresses that Terraform does not manage{first}": list(
            map(str, remains.load_balancers)
        ),
        "Workloads that Terraform does not manage": _workload_lines(remains),
    }
    if paragraphs := [f"{title}:\n{listed(lines)}" for title, lines in sections.items() if lines]:
        if max(len(remains.claims), len(remains.load_balancers), len(remains.workloads)) > MOST_LISTED:
            paragraphs.append("--report=FILE.json lists every one.")
        yield Problem(
            "warning", f"These are inside {remains.host}, and will not come back", "\n\n".join(paragraphs)
        )
    if remains.leaked_load_balancers:
        summary = f"{remains.host} may leave {counted(remains.leaked_load_balancers, 'load balancer')} behind"
        cost = "Nothing deletes what a Service or an ingress has made in the cloud, once its cluster is gone."
        yield Problem("warning", summary, f"{cost}\n{_against_leaks(cluster, remains)}")


def _against_leaks(cluster: ClusterToScan, remains: Remains) -> str:
    if cluster.loss.parked:
        return "Delete those afterwards: the old cluster's external-dns could remove records that have moved."
    if not cluster.is_emptied:
        return "To free those first, add --on-replace=drain."
    if cluster.keeps_load_balancers:
        return "Without --keep-load-balancers they are freed first."
    if remains.deletes_load_balancers:
        return "These are the system's, or Helm keeps them, or a resource that this run leaves manages them."
    return "They are freed first only in a host that is certain. The `layers` command shows how to settle it."


def _claim_line(claim: Claim) -> str:
    return f"{_name(claim)}, {claim.size}: {_FATES[claim.fate].format(claim.disk)}"


def _name(claim: Claim) -> str:
    return f"{claim.namespace}/{claim.name}" if claim.namespace else f"the unclaimed volume {claim.name}"


def _workload_lines(remains: Remains) -> list[str]:
    if len(remains.workloads) <= MOST_LISTED:
        return list(map(str, remains.workloads))
    by_namespace = Counter(workload.namespace for workload in remains.workloads)
    return [f"{namespace}: {counted(number, 'workload')}" for namespace, number in by_namespace.items()]


def disks_left(remains: Remains) -> str:
    """The note about the disks that a deleted cluster has left in the cloud, or "" if it left none."""
    lines = [f"{c.disk} ({c.size}, of {_name(c)})" for c in remains.claims if c.fate == "left"]
    return f"These disks of {remains.host} were left in the cloud:\n{listed(lines)}" if lines else ""


def what_holds(address: str, stuck: Sequence[Stuck]) -> str:
    lines = [f"The deletion of {address} waits for these objects, which finalizers hold:"]
    for one in sorted(stuck)[:_MOST_STUCK]:
        scope = ["-n", one.identity.namespace] if one.identity.namespace else []
        lines += [
            f"  {one.identity}",
            *(f"    {name}, for {controller_of(name)}" for name in one.finalizers),
        ]
        lines.append(f"    {shlex.join(['kubectl', 'describe', one.resource, one.identity.name, *scope])}")
    if len(stuck) > _MOST_STUCK:
        lines.append(f"  and {len(stuck) - _MOST_STUCK} more")
    return "\n".join(
        [*lines, "Check that each controller runs, and read its log. tfstage removes no finalizer."]
    )
