"""Ways into a cluster: tokens that expire, and proxies."""

import http.client
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

from tests.lab.actors import repeating
from tests.lab.kubernetes import Api
from tests.lab.observe import wait_until
from tests.lab.relay import Relay

_ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"


class Tokens:
    """Short-lived credentials, as a cloud issues them. The newest is in `file`."""

    def __init__(self, cluster: Api, file: Path) -> None:
        self._cluster, self._file = cluster, file
        self.issue()

    def issue(self) -> None:
        self._cluster.request(_ACCOUNTS, "POST", {"metadata": {"name": "pipeline"}})
        _, answer = self._cluster.request(f"{_ACCOUNTS}/pipeline/token", "POST", {"spec": {}})
        self._file.write_text(answer["status"]["token"])
        wait_until(lambda: self._status() == 200)

    def expire(self) -> None:
        """The API server remembers a token for ten seconds."""
        self._cluster.request(f"{_ACCOUNTS}/pipeline", "DELETE")
        wait_until(lambda: self._status() == 401)

    def _status(self) -> int:
        credentials = replace(self._cluster.credentials, token=self._file.read_text())
        return Api(self._cluster.port, credentials).request("/api/v1/namespaces")[0]


@contextmanager
def proxy_to(cluster: Api) -> Iterator[str]:
    """The URL of a proxy that tunnels to this cluster, whatever address is asked for."""

    class Tunnel(StreamRequestHandler):
        def handle(self) -> None:
            while self.rfile.readline().strip():
                pass
            with suppress(OSError), socket.create_connection(("127.0.0.1", cluster.port)) as server:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                peers = {server: self.connection, self.connection: server}
                while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
                    peers[ready].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextmanager
def gateway_to(cluster: Api, has_a_route: Callable[[str], bool]) -> Iterator[str]:
    """The URL of a reverse proxy. It answers 404 by itself to each method for which it has no route."""
    trust = ssl.create_default_context(cafile=cluster.credentials.certificate)

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, kind, payload = 404, "text/plain", b"404 page not found"
            if has_a_route(self.command):
                api = http.client.HTTPSConnection("127.0.0.1", cluster.port, context=trust)
                headers = {name: value for name, value in self.headers.items() if name != "Accept-Encoding"}
                api.request(self.command, self.path, body, headers)
                reply = api.getresponse()
                status, kind, payload = reply.status, reply.getheader("Content-Type", ""), reply.read()
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_: object) -> None:
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.credentials.certificate, cluster.credentials.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def door_to(cluster: Api, is_open: Callable[[], bool]) -> Iterator[str]:
    """The URL of a way to this cluster that refuses connections unless `is_open`, as an allow list does."""
    was_open = [False]

    def follow() -> None:
        if was_open[0] != (now := is_open()):
            door.open(cluster.port) if now else door.shut()
            was_open[0] = now

    with closing(Relay()) as door, repeating(follow):
        yield f"https://127.0.0.1:{door.port}"
