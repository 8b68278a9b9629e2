"""Calls one cluster's API."""

import base64
import ipaddress
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2
from lightkube import KubeConfig
from lightkube.config.client_adapter import ConnectionParams
from lightkube.config.models import Cluster, User
from tenacity import RetryCallState, Retrying, retry_if_exception_type, retry_if_result, stop_after_attempt

from tfstage.engine import process
from tfstage.errors import TfstageError
from tfstage.kubernetes.connection import Connection, NoConnection

Json = dict[str, Any]
Renew = Callable[[], Connection]

_PAGE = 500
_JSON = "application/json"
_MOST_TRIES = 11  # as in client-go
_LONGEST_PAUSE = 30
_CUT_OFF = (httpx2.ReadError, httpx2.RemoteProtocolError)
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class Silent(TfstageError):
    """No Kubernetes API answers on this connection."""


class Rejected(TfstageError):
    """The cluster does not accept the credentials."""


class Forbidden(Rejected):
    """It knows them, but does not allow this request."""


class ApiClient:
    """Paths are as in `kubectl get --raw`. Like client-go, it retries, and renews rejected credentials."""

    def __init__(self, connection: Connection, seconds: float, renew: Renew | None) -> None:
        self.connection, self._seconds, self._renew = connection, seconds, renew
        self._http = _http_client(connection, seconds)

    def close(self) -> None:
        self._http.close()

    def get(self, path: str) -> Json:
        """Return the object at a path, or an empty mapping if there is no such object."""
        return self._call("GET", path)

    def metadata(self, path: str) -> Json:
        """Return one object's metadata. The server sends nothing else, so no Secret's data is read."""
        return dict(self._call("GET", path, _METADATA.format("")).get("metadata", {}))

    def list_objects(self, path: str) -> Iterator[Json]:
        return self._pages(path, _JSON, "")

    def list_metadata(self, path: str, labels: str = "") -> Iterator[Json]:
        return (item["metadata"] for item in self._pages(path, _METADATA.format("List"), labels))

    def create_object(self, collection: str, body: Json) -> None:
        """Create an object, unless one of its name is there."""
        self._call("POST", collection, body=body)

    def refusal_of(self, collection: str, body: Json) -> str:
        """Return the reason why the cluster would not create an object, or "". Nothing is stored."""
        response = self._send("POST", collection, _JSON, {"dryRun": "All"}, body)
        return "" if response.is_success else response.text

    def delete_object(self, path: str, uid: str = "") -> None:
        """Delete the object at a path, only if it still has this UID. Its finalizers stay."""
        self._call("DELETE", path, body={"preconditions": {"uid": uid}} if uid else None)

    def scale_to_zero(self, path: str, namespace: str, name: str) -> None:
        scale = {"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {"replicas": 0}}
        self._call("PUT", f"{path}/scale", body=scale | {"metadata": {"namespace": namespace, "name": name}})

    def _pages(self, path: str, accept: str, labels: str) -> Iterator[Json]:
        query = {"limit": str(_PAGE), "labelSelector": labels, "continue": ""}
        while True:
            page = self._call("GET", path, accept, query)
            yield from page.get("items") or ()
            query["continue"] = page.get("metadata", {}).get("continue", "")
            if not query["continue"]:
                return

    def _call(
        self,
        method: str,
        path: str,
        accept: str = _JSON,
        query: Mapping[str, str] = {},
        body: Json | None = None,
    ) -> Json:
        response = self._send(method, path, accept, query, body)
        if response.status_code in (401, 403):
            raise (Rejected if response.status_code == 401 else Forbidden)(response.reason_phrase)
        with suppress(ValueError, TypeError, KeyError):
            answer = dict(response.json())
            if response.is_success and "kind" in answer:
                return answer
            # A proxy without a route says 404 too, but only the API server names the object.
            name = body["metadata"]["name"] if method == "POST" and body else path.rpartition("/")[2]
            if response.status_code in (404, 409) and answer["details"]["name"] == unquote(name):
                return {}
        raise Silent(f"status {response.status_code}, and no Kubernetes object")

    def _send(
        self, method: str, path: str, accept: str, query: Mapping[str, str], body: Json | None
    ) -> httpx2.Response:
        name = self.connection.server_name

        def request() -> httpx2.Response:
            return self._http.request(
                method,
                path,
                params={key: value for key, value in query.items() if value},
                json=body,
                headers={"Accept": accept},
                extensions={"sni_hostname": name} if name else {},
            )

        retrying = Retrying(
            retry=retry_if_result(_asks_for_another_try) | retry_if_exception_type(_CUT_OFF),
            stop=stop_after_attempt(_MOST_TRIES),
            wait=_pause,
            sleep=process.sleep,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            response: httpx2.Response = retrying(request)
            return retrying(request) if response.status_code == 401 and self._has_renewed() else response
        except httpx2.HTTPError as error:
            raise Silent(
                type(error).__name__ if "://" in str(error) or not str(error) else str(error)
            ) from None

    def _has_renewed(self) -> bool:
        """Take new credentials, if there are any for this very server."""
        with suppress(NoConnection):
            fresh = self._renew() if self._renew else self.connection
            if fresh != self.connection and fresh.server == self.connection.server:
                old, self._http, self.connection = self._http, _http_client(fresh, self._seconds), fresh
                old.close()
                return True
        return False


def connect(connection: Connection, seconds: float, renew: Renew | None = None) -> closing[ApiClient]:
    """Open a client. `seconds` limits each request, and `renew` gives the connection with new credentials."""
    return closing(ApiClient(connection, seconds, renew))


def _asks_for_another_try(response: httpx2.Response) -> bool:
    return response.status_code == 429 or (response.is_server_error and "Retry-After" in response.headers)


def _pause(state: RetryCallState) -> float:
    """The seconds to wait before the next try, which are the server's own if it has named any."""
    if not state.outcome or state.outcome.failed:
        return 0.2
    asked = state.outcome.result().headers.get("Retry-After", "")
    return min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else 1


def _http_client(connection: Connection, seconds: float) -> httpx2.Client:
    cluster = Cluster(connection.server, None, _encoded(connection.authority), connection.insecure)
    user = User(
        token=connection.token.strip() or None,
        username=connection.username or None,
        password=connection.password or None,
        client_cert_data=_encoded(connection.certificate),
        client_key_data=_encoded(connection.key),
    )
    config = KubeConfig.from_one(cluster=cluster, user=user).get()
    assert config
    try:
        given = ConnectionParams(
            httpx2.Timeout(seconds), not _is_loopback(connection.server), None, connection.proxy or None
        )
        options = given.httpx_params(config)
        # Go is not strict, and trusts a CA that it is given even if that is not self-signed.
        options["verify"].verify_flags &= ~ssl.VERIFY_X509_STRICT
        options["verify"].verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        # Go does not read ALL_PROXY.
        return httpx2.Client(**options, mounts={} if connection.proxy else {"all://": None})
    except (OSError, ValueError, TypeError, httpx2.InvalidURL):
        raise NoConnection("its address, proxy, certificates or key cannot be used") from None


def _encoded(pem: str) -> str | None:
    return base64.b64encode(pem.encode()).decode() or None


def _is_loopback(server: str) -> bool:
    """Whether a server is on this machine. Go takes no proxy from the environment for such an address."""
    name = urlsplit(server).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"
