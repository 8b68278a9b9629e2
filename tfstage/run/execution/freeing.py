"""Frees the load balancers of a cluster that is about to go, while their controller still runs."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

from tfstage.catalog.hosts import host_type, is_machine
from tfstage.changes import Problem
from tfstage.engine import process
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import NeedsPerson, TfstageError
from tfstage.kubernetes import fence
from tfstage.kubernetes.client import ApiClient, Forbidden, Silent
from tfstage.kubernetes.connection import NoConnection
from tfstage.kubernetes.listing import Lister
from tfstage.planner.gate.writes import Apply, Edit, Freeing, Permit
from tfstage.planner.history import Applied
from tfstage.planner.hosts.inside import ClusterToScan
from tfstage.planner.hosts.inside_wording import KEEP
from tfstage.planner.hosts.managed import Managed
from tfstage.planner.round import Round
from tfstage.planner.rounds.scans import still_works
from tfstage.planner.schedule.teardown import progress_of_emptying
from tfstage.remains import Live
from tfstage.run.execution.edits import write_edit
from tfstage.run.execution.permits import permit_for
from tfstage.run.observer.clusters import CLOSED, reason_of
from tfstage.run.run import Run
from tfstage.words import duration, listed

_DEFAULT_SECONDS = 600.0
_DELETION_SECONDS = 3600.0  # for which the fence holds once the wait is over
_FENCE_SECONDS = 5.0  # for the fence to come into force, or else for a controller to make one again
_WAY_OUT = f"To go on and leave them to the cloud, add {KEEP}."


class Freer:
    """Frees one cluster before one stage. `undo` gets what is to be taken back at the end of the round."""

    def __init__(
        self, run: Run, round_: Round, stage: Permit[Apply], cluster: ClusterToScan, undo: ExitStack
    ) -> None:
        self._run, self._round, self._stage, self._cluster, self._undo = run, round_, stage, cluster, undo
        self._owner, self._host = run.roots[cluster.loss.root], cluster.loss.host
        self._title = cluster.loss.title
        self._patience = self._owner.topology.settings_of(self._host).drain_timeout or _DEFAULT_SECONDS

    def free(self) -> None:
        """Delete all that no tear-down will, and wait until those and the ones that are going are gone."""
        try:
            with self._run.observer.entrances.entered(self._cluster) as (client, is_proved):
                if not is_proved:
                    raise NoConnection("nothing proves any more that it reaches this cluster")
                self._free_through(client)
        except CLOSED as error:
            if not isinstance(error, NoConnection) or self._run.decide(still_works(self._cluster)):
                raise NeedsPerson(
                    f"The load balancers in {self._title} cannot be freed",
                    f"  {reason_of(error)}\n\nThe cluster is still there. Run the command again. {_WAY_OUT}",
                ) from None
            detail = f"  {reason_of(error)}\n\nIt lets nobody in, so any that are left stay in the cloud."
            self._owner.view.warn_of(
                [Problem("warning", f"Could not look for load balancers in {self._title}", detail)]
            )

    def _free_through(self, client: ApiClient) -> None:
        fronts = self._due(client)
        doomed, is_fenced = [live for live in fronts if not live.is_going], True
        # The old external-dns would delete the records that have moved to the successor.
        external_dns = Lister(client).external_dns() if self._cluster.loss.is_retiring else []
        if doomed or external_dns:
            write = Freeing(self._owner.name, self._host, doomed, self._stage, external_dns)
            permit = permit_for(self._run, write, self._round)
            self._outdate_releases(doomed)
            is_fenced = self._has_put_up_fence(permit, client)
            if external_dns:
                self._stop_external_dns(permit, client)
            if doomed:
                self._owner.view.note(f"Deleting in {self._title}:\n{_listed(doomed)}")
            self._run.writer.free(permit, client)
        if not fronts:
            return
        self._wait_until_gone(client, fronts)
        self._run.session.waited_until = time.monotonic()
        # An earlier stage may yet uninstall what makes them again.
        if progress_of_emptying(self._cluster.loss, self._stage.write.root, self._stage.items) == "end":
            process.sleep(0 if is_fenced else _FENCE_SECONDS)
            if back := self._due(client):
                raise NeedsPerson(
                    f"Something makes the load balancers in {self._title} again",
                    f"{_listed(back)}\n\nThe cluster is still there. Stop that controller, such as Argo CD, "
                    f"by hand or in the host's before_destroy, and run the command again. {_WAY_OUT}",
                )

    def _stop_external_dns(self, permit: Permit[Freeing], client: ApiClient) -> None:
        self._owner.view.note(f"Stopping in {self._title}:\n{_listed(permit.write.external_dns)}")
        self._run.writer.stop_external_dns(permit, client)
        namespaces = {live.identity.namespace for live in permit.write.external_dns}
        if not _comes_true(
            lambda: not any(map(Lister(client).runs_external_dns, namespaces)), self._patience
        ):
            raise NeedsPerson(
                f"external-dns still runs in {self._title}",
                f"No load balancer was deleted. Stop it by hand, and run the command again. {_WAY_OUT}",
            )

    def _due(self, client: ApiClient) -> list[Live]:
        """The load balancers that must be gone before the stage. The engine deletes those that it drains."""
        drained = Managed(
            instance
            for part in self._cluster.loss.parts
            if self._cluster.is_emptied
            for instance in self._round.still_to_delete(part, self._run.roots[part.root].history.touched)
        )
        return [
            live
            for live in Lister(client).fronts()
            if not live.is_addon and (live.is_going or live.kept_by_helm or not drained.has(live))
        ]

    def _outdate_releases(self, doomed: Sequence[Live]) -> None:
        """Have a chart's load balancers come back if the cluster survives. No refresh misses those."""
        by_root = defaultdict(list)
        for name, address in self._cluster.releases_behind(doomed):
            by_root[name].append(address)
        for name, addresses in by_root.items():
            stored = self._run.roots[name].stored()
            change = StateEdit(outdates=stored.as_stored(addresses))
            if change:
                change = replace(change, stop="" if stored.journal.has_stop else "lift")
                write_edit(
                    self._run, permit_for(self._run, Edit(name, "outdate", change, self._stage), self._round)
                )

    def _has_put_up_fence(self, permit: Permit[Freeing], client: ApiClient) -> bool:
        """Try to keep load balancers away. A cluster before Kubernetes 1.30 has no such policies."""
        self._undo.callback(self._take_down_fence, permit)
        with suppress(Forbidden, Silent):
            self._run.writer.put_up_fence(permit, client, self._patience + _DELETION_SECONDS)
            return _comes_true(partial(fence.is_up, client), _FENCE_SECONDS)
        return False

    def _take_down_fence(self, permit: Permit[Freeing]) -> None:
        """Take the fence down, unless its cluster is gone. One that a script stands for may outlive that."""
        if (host_type(self._host.type) or is_machine(self._host.type)) and any(
            str(self._host) in applied.completed("delete") for applied in self._owner.history.of(Applied)
        ):
            return
        with suppress(TfstageError), self._run.observer.entrances.reentered(self._cluster) as client:
            self._run.writer.take_down_fence(permit, client)
            _comes_true(lambda: not fence.is_up(client), _FENCE_SECONDS)

    def _wait_until_gone(self, client: ApiClient, going: Sequence[Live]) -> None:
        """Wait until these very objects are gone. One that is made again has another UID."""
        left, seconds = list(going), self._patience

        def are_gone() -> bool:
            with suppress(Silent):
                left[:] = [live for live in left if client.metadata(live.path).get("uid") == live.uid]
            return not left

        if are_gone():
            return
        self._owner.view.note(
            f"Waiting up to {duration(seconds)} for the load balancers in {self._title} to be freed..."
        )
        if not _comes_true(are_gone, seconds):
            raise NeedsPerson(
                f"Load balancers in {self._title} were not freed within {duration(seconds)}",
                f"{_listed(left)}\n\nThe cluster is still there. Check that their controller runs, or raise "
                f"the host's drain_timeout, and run the command again. {_WAY_OUT}",
            )


def _comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    return Retrying(
        retry=retry_if_result(lambda is_true: not is_true),
        stop=stop_after_delay(seconds),
        wait=wait_exponential(multiplier=0.1, exp_base=1.5, max=min(5.0, seconds)),
        sleep=process.sleep,
        retry_error_callback=lambda _: False,
    )(condition)


def _listed(objects: Sequence[Live]) -> str:
    return listed(str(live.identity) for live in objects)
