"""What the lab's API servers cannot be made to show: a client certificate, many pages, and other servers."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tfstage.kubernetes.client import Forbidden, Rejected, Silent, connect
from tfstage.kubernetes.connection import Connection, NoConnection


class Handler(BaseHTTPRequestHandler):
    busy = iter([True] * 3)

    def do_GET(self):
        name = self.path.split("?")[0].strip("/")
        page = {"kind": "List", "items": [{"metadata": {"name": self.headers["Accept"]}}]}
        page["metadata"] = {"continue": "" if "continue=more" in self.path else "more"}
        status, body = (int(name), "<html>") if name.isdecimal() else (200, json.dumps(page))
        if name in ("absent", "unrouted"):
            status, body = 404, json.dumps({"kind": "Status", "details": {"name": "absent"}})
        elif name == "busy" and next(self.busy, False):
            status = 429
        elif name == "private" and self.headers["Authorization"] != "Bearer new":
            status = 401
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    """To a server named "inner", which wants a client certificate."""
    certificate, key = (tmp_path_factory.mktemp("tls") / name for name in ("crt", "key"))
    subprocess.run([
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=inner", "-addext", "subjectAltName=DNS:inner", "-keyout", key, "-out", certificate,
    ], check=True, capture_output=True)  # fmt: skip
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        pem, url = certificate.read_text(), f"https://127.0.0.1:{server.server_port}"
        yield Connection(url, "", pem, server_name="inner", certificate=pem, key=key.read_text())
        server.shutdown()


def test_a_list_is_read_in_pages_and_as_metadata_only(connection):
    with connect(connection, 10) as client:
        first, second = client.list_metadata("/pages")
    assert first == second
    assert "as=PartialObjectMetadataList" in first["name"]


@pytest.mark.parametrize(
    ("path", "change", "error", "reason"),
    [
        ("/401", {}, Rejected, "Unauthorized"),
        ("/403", {}, Forbidden, "Forbidden"),
        ("/404", {}, Silent, "status 404, and no Kubernetes object"),
        ("/unrouted", {}, Silent, "status 404, and no Kubernetes object"),
        ("/429", {}, Silent, "status 429"),
        ("/503", {}, Silent, "status 503"),
        ("/pages", {"server_name": "another"}, Silent, "certificate"),
        ("/pages", {"key": "no key"}, NoConnection, "cannot be used"),
        ("/pages", {"proxy": "gopher://proxy"}, NoConnection, "cannot be used"),
    ],
)
def test_only_a_cluster_can_say_that_an_object_is_missing(connection, path, change, error, reason):
    with pytest.raises(error, match=reason), connect(connection._replace(**change), 10) as client:
        client.get(path)


def test_an_object_is_missing_if_the_server_names_it(connection):
    with connect(connection, 10) as client:
        assert client.get("/absent") == {}


def test_a_throttled_request_is_made_again(connection):
    with connect(connection, 10) as client:
        assert client.get("/busy")["kind"] == "List"


def test_rejected_credentials_are_renewed_but_never_taken_from_another_server(connection):
    old, new = connection._replace(token="old"), connection._replace(token="new")
    with connect(old, 10, lambda: new) as client:
        assert client.get("/private")["kind"] == "List"

    elsewhere = new._replace(server="https://another")
    with pytest.raises(Rejected, match="Unauthorized"), connect(old, 10, lambda: elsewhere) as client:
        client.get("/private")
