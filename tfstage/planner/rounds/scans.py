"""Looks inside each live cluster that a round loses, and tells whether its load balancers can be freed."""

from contextlib import suppress
from dataclasses import replace

from tfstage.catalog.hosts import can_be_asked
from tfstage.engine.plan_file import EngineFailed
from tfstage.errors import NotApplied
from tfstage.planner.gate.approval import Approval
from tfstage.planner.gate.guards import leaks_unasked
from tfstage.planner.hosts.inside import ClusterToScan, Scan, clusters_to_scan, remains_of
from tfstage.planner.hosts.inside_wording import warnings_about
from tfstage.planner.hosts.questions import host_check
from tfstage.planner.needs import HostAnswers, LookInside, PlanOf, Rule, StateOf, ValuesOf
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.round import Round
from tfstage.planner.schedule.schedule import refresh_of


def with_scans(run: AllRoots, root: RootModule, round_: Round) -> Rule[Round]:
    """Add what is inside each live cluster that a round loses. A run looks into each cluster once."""
    losses = [*round_.schedule.losses, *round_.schedule.retiring]
    if not any(loss.live and loss.noun == "cluster" for loss in losses):
        return round_
    states = [round_.facts.stored]
    for other in run.roots.values():
        if other is not root and any(can_be_asked(node.type) for node in other.topology.providers):
            with suppress(EngineFailed):  # A job for one root need not have initialised the others.
                states.append((yield from StateOf(other.name)))
    scans, warnings = [], list(round_.schedule.warnings)
    approval, earlier = Approval(root.manner, root.history), root.history.scans
    for cluster in clusters_to_scan(losses, root.consent, states, retires=not round_.schedule.left):
        if approval.was_half_made(cluster.loss.host):
            continue
        if not (scan := earlier.get(cluster.loss.deleted_at)):
            scans.append(scan := (yield from _scan(cluster)))
        warnings += warnings_about(scan)
    return replace(
        round_,
        schedule=replace(round_.schedule, warnings=warnings),
        scans=scans,
        refusal=next(leaks_unasked(scans, root.consent), None),
    )


def _scan(cluster: ClusterToScan) -> Rule[Scan]:
    found = yield from LookInside(cluster.loss.root, cluster)
    scan = Scan(cluster, remains_of(cluster, found))
    if not cluster.is_to_be_freed:
        return scan
    if found.fronts is None:
        # Without contents no refresh can tell more. A parked cluster may have other credentials.
        is_shut = found.lets_nobody_in and not (cluster.loss.population or cluster.loss.is_retiring)
        is_blind = cluster.loss.is_inhabited and not is_shut and (yield from still_works(cluster))
        return scan._replace(leak="unseen") if is_blind else scan
    return scan._replace(leak="unproved") if scan.remains.leaked_load_balancers else scan


def still_works(cluster: ClusterToScan) -> Rule[bool]:
    """Whether a cluster that tfstage cannot enter lets its providers in.

    Where none can be asked any more, it is enough that the cluster's address answers.
    """
    loss = cluster.loss
    if not loss.population or loss.unlinked or loss.stranded or loss.is_retiring:
        check = host_check(loss.own.stored, loss.host, loss.own.stored, ())
        return check.askable and (yield from HostAnswers(loss.root, check))
    for part in loss.parts:
        stored = yield from StateOf(part.root)
        if addresses := [i.address for i in part.contents if i.address in stored.objects]:
            with suppress(EngineFailed, NotApplied):
                plan = yield from PlanOf(part.root, refresh_of(stored, addresses), to_apply=False)
                if not (yield from ValuesOf(part.root, plan)).answered.isdisjoint(addresses):
                    return True
    return False
