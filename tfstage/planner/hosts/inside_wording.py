"""What a run says of the inside of a cluster that it loses."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from tfstage.catalog.hosts import controller_of
from tfstage.changes import Problem
from tfstage.planner.hosts.inside import Scan
from tfstage.planner.hosts.warnings import settling_of
from tfstage.remains import Claim, Remains, Stuck
from tfstage.words import MOST_LISTED, counted, listed

_FATES = {
    "deleted": "its disk is deleted",
    "left": "its disk stays in the cloud as {}",
    "unknown": "its disk {} may be deleted, since nothing shows that it outlives the cluster",
    "no_disk": "it has no disk",
}
_MOST_STUCK = 10
KEEP = "--keep-load-balancers"


def warnings_about(scan: Scan) -> Iterator[Problem]:
    remains, host = scan.remains, scan.cluster.loss.title
    if remains.unseen:
        detail = (
            f"{listed(remains.unseen)}\n\nIt may hold volumes, load balancers and more that are not listed."
        )
        yield Problem("warning", f"Could not look at all that is inside {host}", detail)
    first = ", which are deleted first" if remains.deletes_load_balancers else ""
    sections = {
        "Volume claims": list(map(_claim_line, remains.claims)),
        f"Load balancers, ingresses and gateways that Terraform does not manage{first}": list(
            map(str, remains.load_balancers)
        ),
        "Workloads that Terraform does not manage": _workload_lines(remains),
    }
    if paragraphs := [f"{title}:\n{listed(lines)}" for title, lines in sections.items() if lines]:
        if max(len(remains.claims), len(remains.load_balancers), len(remains.workloads)) > MOST_LISTED:
            paragraphs.append("--report=FILE.json lists every one.")
        yield Problem("warning", f"These are inside {host}, and will not come back", "\n\n".join(paragraphs))
    if scan.leak or remains.leaked_load_balancers:
        some = (
            counted(number, "load balancer")
            if (number := remains.leaked_load_balancers)
            else "load balancers"
        )
        unattended = f"\nTo go ahead unattended and leave them to the cloud, add {KEEP}" if scan.leak else ""
        yield Problem("warning", f"{remains.host} may leave {some} behind", about_the_leak(scan) + unattended)


def about_the_leak(scan: Scan) -> str:
    """Why a cluster's load balancers are not freed, and what would change that."""
    loss = scan.cluster.loss
    if scan.leak == "unseen":
        why = (
            "It still works, but tfstage cannot look inside. Give one of its providers credentials that are "
            "not ephemeral and may list services everywhere, as an `exec` block can."
        )
    elif scan.leak:
        why = f"They are freed first only in a host that is certain.\n\n{settling_of(loss)}".strip()
    else:
        why = f"Without {KEEP} they are freed first."
    return f"Nothing deletes what a cluster has made in the cloud, once it is gone.\n{why}"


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
    """The note about the disks that a deleted cluster has or may have left in the cloud, or ""."""
    sections = []
    for fate, verb in (("left", "were"), ("unknown", "may have been")):
        if lines := [f"{c.disk} ({c.size}, of {_name(c)})" for c in remains.claims if c.fate == fate]:
            sections.append(f"These disks of {remains.host} {verb} left in the cloud:\n{listed(lines)}")
    return "\n".join(sections)


def what_holds(address: str, stuck: Sequence[Stuck], server: str) -> str:
    lines = [f"The deletion of {address} waits for these objects, which finalizers hold:"]
    for one in sorted(stuck)[:_MOST_STUCK]:
        scope = ["-n", one.identity.namespace] if one.identity.namespace else []
        lines += [
            f"  {one.identity}",
            *(f"    {name}, for {controller_of(name)}" for name in one.finalizers),
        ]
        words = ["kubectl", f"--server={server}", "describe", one.resource, one.identity.name, *scope]
        lines.append(f"    {shlex.join(words)}")
    if len(stuck) > _MOST_STUCK:
        lines.append(f"  and {len(stuck) - _MOST_STUCK} more")
    return "\n".join(
        [*lines, "Check that each controller runs, and read its log. tfstage removes no finalizer."]
    )
