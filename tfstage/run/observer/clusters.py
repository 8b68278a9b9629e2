"""Asks a Kubernetes cluster who it is, what is in it, and what holds up a deletion. This loads lightkube."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TypeVar

from tfstage.changes import Problem
from tfstage.engine.state import Instance
from tfstage.errors import NotApplied
from tfstage.kubernetes.client import ApiClient, Forbidden, Rejected, Silent, connect
from tfstage.kubernetes.connection import Connection, NoConnection, connection_of
from tfstage.kubernetes.listing import FRONTS, KINDS, WORKLOADS, Lister
from tfstage.kubernetes.plugins import with_credentials
from tfstage.planner.hosts.fingerprint import Fingerprint, fingerprint
from tfstage.planner.hosts.inside import ClusterContents, ClusterToScan
from tfstage.planner.hosts.inside_wording import what_holds
from tfstage.planner.hosts.managed import holding, identity_of, namespace_to_search
from tfstage.planner.hosts.questions import IdentityCheck, Sighting
from tfstage.planner.needs import NoShadow
from tfstage.remains import Release
from tfstage.run.host_checks import ANSWER_SECONDS
from tfstage.run.observer.shadow import provider_arguments
from tfstage.run.roots.root import Root
from tfstage.run.session import Session

_OWN_AUTHORITY = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt"
_INSTALLED = "owner=helm,status notin (uninstalled,superseded)"
Listed = TypeVar("Listed")
CLOSED = (NoConnection, Rejected, Silent, NotApplied)


class Clusters:
    """Reaches clusters as the providers of one root do."""

    def __init__(self, session: Session, root: Root) -> None:
        self._session, self._root = session, root
        self._connections: dict[str, Connection] = {}

    def connection(self, provider: str) -> Connection:
        """A provider's own connection. It costs a plan, so it is kept."""
        root = self._root
        if provider not in self._connections:
            try:
                arguments = provider_arguments(root, provider)
            except NoShadow as error:
                raise NoConnection(error.summary) from None
            kind, env = root.topology.graph.nodes[provider].type, root.engine.env
            found = with_credentials(connection_of(kind, arguments, env, root.folder), env, root.folder)
            self._session.secrets.add([found.token, found.password])
            self._connections[provider] = found
        return self._connections[provider]

    def sighting(self, check: IdentityCheck) -> Sighting | None:
        """Ask what is at the other end of a provider's connection.

        The answer is None, with a warning, if that connection cannot be made.
        """
        try:
            return _sighting(self.connection(check.provider), check)
        except NoConnection as error:
            summary = f"Cannot check which cluster {check.label} reaches"
            detail = (
                f"tfstage cannot make its connection: {error.summary}. So the run goes by what the refresh "
                "finds, and by whether the cluster's address answers."
            )
            self._root.view.warn_of([Problem("warning", summary, detail)])
            return None

    def why_it_hangs(self, instance: Instance) -> str:
        """Explain which finalizers hold up an object's deletion. "" if none is to be seen."""
        if deleted := identity_of(instance):
            provider = self._root.stored().provider(instance).name
            with suppress(*CLOSED), connect(self.connection(provider), ANSWER_SECONDS) as client:
                if stuck := holding(deleted, Lister(client).stuck(namespace_to_search(deleted))):
                    return what_holds(str(instance.address), stuck)
        return ""


ClustersOf = Callable[[str], Clusters]  # by the name of a root


def _sighting(connection: Connection, check: IdentityCheck) -> Sighting:
    storage = f"{connection.helm_driver.removesuffix('s')}s"
    seen = Sighting(fingerprint(connection.origin, [connection.server], connection.authority), "let in")
    try:
        with connect(connection, ANSWER_SECONDS) as client:
            seen = seen._replace(fingerprint=fingerprint_at(client, connection))
            if check.hosts and not any(map(seen.fingerprint.matches, check.hosts)):
                seen = seen._replace(has_a_stored_object=any(is_there(client, *one) for one in check.uids))
            namespaces = {
                namespace for namespace, _ in check.releases if storage in ("secrets", "configmaps")
            }
            return seen._replace(installed=set(_installed(client, sorted(namespaces), storage)))
    except Rejected as error:
        return seen._replace(answer="rejected", why=error.summary)
    except Silent as error:
        return seen._replace(answer="silent", why=error.summary)


def fingerprint_at(client: ApiClient, connection: Connection) -> Fingerprint:
    """The fingerprint of the other end. Behind a gateway, only the cluster itself can tell its own CA."""
    authority = connection.authority
    with suppress(Forbidden):
        authority += client.get(_OWN_AUTHORITY).get("data", {}).get("ca.crt", "")
    return fingerprint(connection.origin, [connection.server], authority)


def is_there(client: ApiClient, path: str, uid: str) -> bool:
    try:
        return client.metadata(path).get("uid") == uid
    except Forbidden:
        return False


def _installed(client: ApiClient, namespaces: Iterable[str], storage: str) -> Iterable[Release]:
    for namespace in namespaces:
        for record in client.list_metadata(f"/api/v1/namespaces/{namespace}/{storage}", _INSTALLED):
            yield namespace, record["labels"].get("name", "")


@contextmanager
def entered(clusters_of: ClustersOf, cluster: ClusterToScan) -> Iterator[tuple[ApiClient, bool]]:
    """Connect to a cluster by the first provider that reaches it.

    Yield the client, and whether it is proved that the cluster at the other end is the one that goes.
    """
    why = "no kubernetes, helm or kubectl provider connects to it"
    for route in cluster.routes:
        with ExitStack() as stack:
            try:
                connection = clusters_of(route.root).connection(route.provider)
                client = stack.enter_context(connect(connection, ANSWER_SECONDS))
                seen = fingerprint_at(client, connection)
                known = not seen.matches(cluster.fingerprint) and any(
                    is_there(client, *one) for one in route.uids
                )
                if not cluster.is_reached(route, seen, has_a_stored_object=known):
                    raise NoConnection("nothing shows that it reaches this cluster")
            except CLOSED as error:
                why = f"{route.label}: {reason_of(error)}"
                continue
            yield client, cluster.is_proved(route, seen)
            return
    raise NoConnection(why)


def look_inside(clusters_of: ClustersOf, cluster: ClusterToScan) -> ClusterContents:
    """List what is in a cluster. What cannot be seen is noted, and stops nothing."""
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
        with entered(clusters_of, cluster) as (client, is_proved):
            lister = Lister(client)
            fronts, workloads, namespaces = (
                [live for kind in kinds for live in every(KINDS[kind][1], partial(lister.objects, kind))]
                for kinds in (FRONTS, WORKLOADS, ["Namespace"])
            )
            volumes = dict(every("persistentvolumes", lister.volumes))
            claims = every("persistentvolumeclaims", partial(lister.claims, volumes))
            return ClusterContents(fronts, workloads, namespaces, claims, unseen, is_proved)
    except CLOSED as error:
        return ClusterContents(unseen=[reason_of(error)])


def reason_of(error: NoConnection | Rejected | Silent | NotApplied) -> str:
    kinds = {
        Silent: "it does not answer ({})",
        Rejected: "it rejects the credentials ({})",
        Forbidden: "it says {}",
    }
    return kinds.get(type(error), "{}").format(error.summary)
