"""Asks a cluster who it is, what it still has, and what holds up a deletion. This loads lightkube."""

from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial

from tfstage.engine.state import Instance
from tfstage.errors import NotApplied
from tfstage.kubernetes.client import ApiClient, Forbidden, Rejected, Silent, connect
from tfstage.kubernetes.connection import Connection, NoConnection, connection_of
from tfstage.kubernetes.listing import Lister
from tfstage.kubernetes.plugins import with_credentials
from tfstage.planner.hosts.fingerprint import Fingerprint, fingerprint
from tfstage.planner.hosts.inside_wording import what_holds
from tfstage.planner.hosts.managed import holding, identity_of, namespace_to_search
from tfstage.planner.hosts.questions import IdentityCheck, Sighting
from tfstage.planner.needs import NoShadow
from tfstage.remains import Known
from tfstage.run.host_checks import ANSWER_SECONDS
from tfstage.run.observer.shadow import provider_arguments
from tfstage.run.observer.witness import ask_the_provider
from tfstage.run.roots.root import Root
from tfstage.run.session import Session

_OWN_AUTHORITY = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt"
CLOSED = (NoConnection, Rejected, Silent, NotApplied)


class Clusters:
    """Reaches clusters as the providers of one root do."""

    def __init__(self, session: Session, root: Root) -> None:
        self._session, self._root = session, root
        self._connections: dict[str, Connection] = {}  # Each costs a plan, so it is kept.

    def connect(self, provider: str) -> closing[ApiClient]:
        """Open a client with a provider's own connection."""
        if provider not in self._connections:
            self._connections[provider] = self._read_connection(provider)
        return connect(self._connections[provider], ANSWER_SECONDS, partial(self._read_connection, provider))

    def sighting(self, check: IdentityCheck) -> Sighting:
        """Ask what is at the other end of a provider's connection, or else have the provider ask."""
        try:
            with self.connect(check.provider) as client:
                return _sighting(client, check)
        except NoConnection:
            return ask_the_provider(self._root, check) if check.must_be_let_in else Sighting(None, "let in")

    def why_it_hangs(self, instance: Instance) -> str:
        """Explain which finalizers hold up an object's deletion. "" if none is to be seen."""
        if deleted := identity_of(instance):
            provider = self._root.stored().provider(instance).name
            with suppress(*CLOSED), self.connect(provider) as client:
                if stuck := holding(deleted, Lister(client).stuck(namespace_to_search(deleted))):
                    return what_holds(str(instance.address), stuck, client.connection.server)
        return ""

    def _read_connection(self, provider: str) -> Connection:
        root = self._root
        try:
            arguments = provider_arguments(root, provider)
        except NoShadow as error:
            raise NoConnection(error.summary) from None
        kind, env = root.topology.graph.nodes[provider].type, root.engine.env
        found = with_credentials(connection_of(kind, arguments, env, root.folder), env, root.folder)
        self._session.secrets.add([found.token, found.password])
        return found


def _sighting(client: ApiClient, check: IdentityCheck) -> Sighting:
    connection, lister = client.connection, Lister(client)
    seen = Sighting(fingerprint(connection.origin, [connection.server], connection.authority), "let in")
    try:
        seen = seen._replace(fingerprint=(found := fingerprint_at(client)))
        if check.hosts and not any(map(found.matches, check.hosts)):
            seen = seen._replace(has_a_stored_object=has_any(lister, check.sample))
        return seen._replace(there={address for address, known in check.sought.items() if lister.has(known)})
    except Rejected as error:
        return seen._replace(answer="rejected", why=error.summary)
    except Silent as error:
        return seen._replace(answer="silent", why=error.summary)


def fingerprint_at(client: ApiClient) -> Fingerprint:
    """The fingerprint of the other end. Behind a gateway, only the cluster itself can tell its own CA."""
    connection, own = client.connection, ""
    with suppress(Forbidden):
        own = client.get(_OWN_AUTHORITY).get("data", {}).get("ca.crt", "")
    return fingerprint(connection.origin, [connection.server], connection.authority + own)


def has_any(lister: Lister, sample: Iterable[Known]) -> bool:
    for known in sample:
        with suppress(Forbidden):
            if lister.has(known):
                return True
    return False


def reason_of(error: NoConnection | Rejected | Silent | NotApplied) -> str:
    kinds = {
        Silent: "it does not answer ({})",
        Rejected: "it rejects the credentials ({})",
        Forbidden: "it says {}",
    }
    return kinds.get(type(error), "{}").format(error.summary)
