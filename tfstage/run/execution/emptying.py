"""What goes with each stage that empties or deletes a cluster which has been looked into."""

from tfstage.planner.gate.writes import Apply, Permit
from tfstage.planner.history import Applied, Freed
from tfstage.planner.hosts.inside_wording import disks_left
from tfstage.planner.round import Round
from tfstage.planner.schedule.teardown import progress_of_emptying
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


def free_before(run: Run, round_: Round, stage: Permit[Apply]) -> bool:
    """Free the load balancers that are due before a stage, and tell whether any cluster had its turn.

    That is done before a cluster's contents go, and once more before their controller does.
    """
    has_freed = False
    for loss in round_.losses:
        history = run.roots[loss.root].history
        scan, earlier = history.scans.get(loss.host), [e for e in history.of(Freed) if e.host == loss.host]
        if not (scan and scan.remains.deletes_load_balancers) or any(event.for_good for event in earlier):
            continue
        progress = progress_of_emptying(loss, stage.write.root, stage.items)
        if progress == "end" or (progress == "contents" and not earlier):
            from tfstage.run.execution.freeing import free_load_balancers  # This loads lightkube.

            run.session.flush_preview()
            run.writer.run_hooks(stage)  # A host's before_destroy may delete them itself.
            has_any = free_load_balancers(run, round_, stage, scan.cluster)
            history.add(Freed(loss.host, for_good=progress == "end" or not has_any))
            has_freed = True
    return has_freed


def note_disks(root: Root, applied: Applied) -> None:
    """Say which disks the clusters that an apply has deleted leave in the cloud."""
    deleted = applied.completed("delete")
    for host, scan in root.history.scans.items():
        is_gone = str(host.parked if scan.cluster.loss.parked else host) in deleted
        if is_gone and (text := disks_left(scan.remains)):
            root.view.note(text)
