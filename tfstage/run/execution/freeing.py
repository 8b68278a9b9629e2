"""Has the load balancers that nothing else would delete freed, while their controller still runs."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

from tfstage.changes import Problem
from tfstage.engine import process
from tfstage.errors import NeedsPerson
from tfstage.kubernetes.client import ApiClient, Forbidden, Rejected, Silent
from tfstage.kubernetes.listing import FRONTS, Lister, path_of
from tfstage.planner.gate.writes import Apply, Freeing, Permit
from tfstage.planner.hosts.inside import ClusterToScan
from tfstage.planner.round import Round
from tfstage.remains import Live
from tfstage.run.execution.permits import permit_for
from tfstage.run.observer.clusters import CLOSED, entered, reason_of
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.words import duration, listed

_DEFAULT_SECONDS = 600.0
_WAY_OUT = "To go on and leave them to the cloud, add --keep-load-balancers."


def free_load_balancers(run: Run, round_: Round, stage: Permit[Apply], cluster: ClusterToScan) -> bool:
    """Delete the unmanaged load balancers, and wait for all that are going.

    Tell whether the cluster has any.
    """
    owner, host = run.roots[cluster.loss.root], cluster.loss.host
    try:
        with entered(run.observer.clusters, cluster) as (client, is_proved):
            fronts = _fronts(client) if is_proved else []
            doomed = cluster.unmanaged([live for live in fronts if not live.is_going])
            if doomed:
                permit = permit_for(run, Freeing(owner.name, host, doomed, stage), round_)
                owner.view.note(f"Deleting in {host}:\n{listed(str(live.identity) for live in doomed)}")
                _delete(cluster, lambda: run.writer.free(permit, client, path_of))
            if going := [*doomed, *(live for live in fronts if live.is_going)]:
                _wait(owner, cluster, client, going)
                run.session.waited_until = time.monotonic()
            return bool(fronts)
    except CLOSED as error:
        detail = f"  {reason_of(error)}\n\nThe run goes on, so they may stay behind in the cloud."
        owner.view.warn_of([Problem("warning", f"Could not look for load balancers in {host}", detail)])
        return False


def _fronts(client: ApiClient) -> list[Live]:
    found, lister = list[Live](), Lister(client)
    for kind in FRONTS:
        with suppress(Forbidden):  # the preview has said so
            found += lister.objects(kind)
    return found


def _delete(cluster: ClusterToScan, write: Callable[[], None]) -> None:
    try:
        write()
    except (Rejected, Silent) as error:
        raise NeedsPerson(
            f"The load balancers in {cluster.loss.host} cannot be deleted",
            f"The cluster is still there, but {reason_of(error)}. {_WAY_OUT}",
        ) from None


def _wait(owner: Root, cluster: ClusterToScan, client: ApiClient, going: Sequence[Live]) -> None:
    """Wait until these very objects are gone. One that is made again has another UID."""
    left, host = list(going), cluster.loss.host
    seconds = owner.topology.settings_of(host).drain_timeout or _DEFAULT_SECONDS

    def still_there() -> list[Live]:
        with suppress(Rejected, Silent):
            left[:] = [
                live for live in left if client.metadata(path_of(live.identity)).get("uid") == live.uid
            ]
        return left

    if still_there():
        owner.view.note(f"Waiting up to {duration(seconds)} for the load balancers in {host} to be freed...")
        Retrying(
            retry=retry_if_result(bool),
            stop=stop_after_delay(seconds),
            wait=wait_exponential(multiplier=0.25, max=min(5.0, seconds)),
            sleep=process.sleep,
            retry_error_callback=lambda _: None,
        )(still_there)
    if left:
        raise NeedsPerson(
            f"Load balancers in {host} were not freed within {duration(seconds)}",
            f"{listed(str(live.identity) for live in left)}\n\nThe cluster is still there. Check that their "
            f"controller runs, or raise the host's drain_timeout, and run the command again. {_WAY_OUT}",
        )
