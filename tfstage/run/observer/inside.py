"""Finds a way into a cluster that is about to be lost, and lists what is in it. This loads lightkube."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from typing import TypeVar

from tfstage.engine.plan import decode
from tfstage.errors import NotApplied
from tfstage.kubernetes.client import ApiClient, Forbidden, Rejected, Silent, connect
from tfstage.kubernetes.connection import NoConnection, stored_connections
from tfstage.kubernetes.listing import KINDS, WORKLOADS, Lister
from tfstage.planner.hosts.inside import AccessRoute, ClusterContents, ClusterToScan
from tfstage.report.secrets import Secrets
from tfstage.run.host_checks import ANSWER_SECONDS
from tfstage.run.observer.clusters import CLOSED, Clusters, fingerprint_at, has_any, reason_of

Listed = TypeVar("Listed")
Opener = Callable[[], closing[ApiClient]]


class _ShutOut(NoConnection):
    """The cluster has rejected the credentials of every way in."""


class Entrances:
    """The ways into the clusters that a run loses.

    One that has worked is kept, since the run's own stages may take away what a provider's block reads.
    """

    def __init__(self, clusters_of: Callable[[str], Clusters], secrets: Secrets) -> None:
        self._clusters_of, self._secrets = clusters_of, secrets  # The first takes the name of a root.
        self._kept: dict[tuple[str, str], tuple[AccessRoute, Opener]] = {}

    @contextmanager
    def entered(self, cluster: ClusterToScan) -> Iterator[tuple[ApiClient, bool]]:
        """Connect by the first way that reaches a cluster and may list its load balancers.

        Yield the client, and whether it is proved that the cluster at the other end is the one that goes.
        """
        reasons, errors = [], set[type]()
        for route, opener in self._ways(cluster):
            with ExitStack() as stack:
                try:
                    client = stack.enter_context(opener())
                    seen, lister = fingerprint_at(client), Lister(client)
                    known = not seen.matches(cluster.fingerprint) and has_any(lister, route.sample)
                    if not cluster.is_reached(route, seen, has_a_stored_object=known):
                        raise NoConnection("nothing shows that it reaches this cluster")
                    lister.fronts()
                except CLOSED as error:
                    reasons.append(f"{route.label}: {reason_of(error)}")
                    errors.add(type(error))
                    continue
                self._kept[cluster.loss.root, cluster.loss.deleted_at] = route, opener
                yield client, cluster.is_proved(route, seen)
                return
        raise (_ShutOut if errors == {Rejected} else NoConnection)(
            "; ".join(dict.fromkeys(reasons)) or "no provider connects to it that tfstage can copy"
        )

    def reentered(self, cluster: ClusterToScan) -> closing[ApiClient]:
        """Connect by the way that has worked before, and by no other."""
        return self._kept[cluster.loss.root, cluster.loss.deleted_at][1]()

    def contents(self, cluster: ClusterToScan) -> ClusterContents:
        """List what is in a cluster. What cannot be seen is noted."""
        unseen = list[str]()

        def every(what: str, read: Callable[[], Iterable[Listed]]) -> list[Listed]:
            try:
                return list(read())
            except Forbidden:
                unseen.append(f"{what}: the cluster forbids the list")
            except Silent as error:
                unseen.append(f"{what}: {reason_of(error)}")
            return []

        try:
            with self.entered(cluster) as (client, is_proved):
                lister = Lister(client)
                fronts = lister.fronts()
                workloads, namespaces = (
                    [live for kind in kinds for live in every(KINDS[kind][1], partial(lister.objects, kind))]
                    for kinds in (WORKLOADS, ["Namespace"])
                )
                volumes = dict(every("persistentvolumes", lister.volumes))
                claims = every("persistentvolumeclaims", partial(lister.claims, volumes))
                return ClusterContents(fronts, workloads, namespaces, claims, unseen, is_proved)
        except CLOSED as error:
            return ClusterContents(
                None, unseen=[reason_of(error)], lets_nobody_in=isinstance(error, _ShutOut)
            )

    def _ways(self, cluster: ClusterToScan) -> Iterator[tuple[AccessRoute, Opener]]:
        """The ways in. A parked cluster is no provider's host, so its own credentials come first."""
        if kept := self._kept.get((cluster.loss.root, cluster.loss.deleted_at)):
            yield kept
        ways = [self._as_providers(cluster), self._as_stored(cluster)]
        yield from chain(*(reversed(ways) if cluster.loss.is_retiring else ways))

    def _as_providers(self, cluster: ClusterToScan) -> Iterator[tuple[AccessRoute, Opener]]:
        for route in cluster.routes:
            try:
                clusters = self._clusters_of(route.root)
            except NotApplied:
                continue
            if cluster.loss.is_retiring:
                yield (
                    route,
                    partial(clusters.connect_to_parked, route.provider, cluster.host, cluster.successor),
                )
            else:
                yield route, partial(clusters.connect, route.provider)

    def _as_stored(self, cluster: ClusterToScan) -> Iterator[tuple[AccessRoute, Opener]]:
        for connection in stored_connections(decode(cluster.host.attributes)):
            self._secrets.add([connection.token, connection.password])
            own = AccessRoute(cluster.loss.root, "", connection.origin, (), True, is_certain=False)
            yield own, partial(connect, connection, ANSWER_SECONDS)
