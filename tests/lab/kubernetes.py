"""Real Kubernetes control planes. There are no nodes, so no pod ever runs."""

import base64
import json
import secrets
import shutil
import ssl
import subprocess
import tempfile
import threading
import urllib.error
import urllib.request
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tests.lab import install
from tests.lab.etcd import Etcd
from tests.lab.servers import Server, free_port

Json = dict[str, Any]
Reply = tuple[int, Any]

TOKEN_PREFIX = "labsecret-"


@dataclass(frozen=True)
class Credentials:
    """A server's certificate and key, and the one token that it accepts."""

    certificate: Path
    key: Path
    token: str

    @property
    def authority(self) -> str:
        return base64.b64encode(self.certificate.read_bytes()).decode()


class Api:
    """A client of one Kubernetes API."""

    def __init__(self, port: int, credentials: Credentials) -> None:
        self.port, self.credentials = port, credentials
        self.url = f"https://127.0.0.1:{port}"

    def request(self, path: str, method: str = "GET", body: Json | None = None) -> Reply:
        """The status and JSON body of a call. Status 0 means that the server did not answer."""
        headers = {"Authorization": f"Bearer {self.credentials.token}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        tls = ssl.create_default_context(cafile=self.credentials.certificate)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        )
        try:
            call = urllib.request.Request(self.url + path, data, headers, method=method)
            with opener.open(call, timeout=60) as answer:
                return answer.status, json.load(answer)
        except urllib.error.HTTPError as error:
            return error.code, None
        except OSError:
            return 0, None

    def kubeconfig(self) -> str:
        server = {"server": self.url, "certificate-authority-data": self.credentials.authority}
        return json.dumps({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": "lab", "user": {"token": self.credentials.token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        })  # fmt: skip


class ControlPlane(Api):
    """A kube-apiserver and a controller manager."""

    def __init__(self, programs: Path, etcd: Etcd, folder: Path, credentials: Credentials) -> None:
        super().__init__(free_port(), credentials)
        self._etcd, self._prefix = etcd, f"/{folder.name}"
        (folder / "tokens.csv").write_text(f"{credentials.token},admin,admin,system:masters\n")
        (folder / "kubeconfig").write_text(self.kubeconfig())
        api = Server([
            programs / "kube-apiserver", f"--etcd-servers={etcd.url}", f"--etcd-prefix={self._prefix}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none", f"--cert-dir={folder}",
            f"--tls-cert-file={credentials.certificate}", f"--tls-private-key-file={credentials.key}",
            f"--token-auth-file={folder}/tokens.csv", "--authorization-mode=AlwaysAllow",
            f"--service-account-key-file={credentials.certificate}",
            f"--service-account-signing-key-file={credentials.key}",
            "--service-account-issuer=https://127.0.0.1", "--service-cluster-ip-range=10.96.0.0/16",
            "--watch-cache=false", "--enable-priority-and-fairness=false",
        ], folder / "apiserver.log")  # fmt: skip
        # The built-in service comes last. A wipe would remove an address range that was not there yet.
        api.wait_until(lambda: self.request("/api/v1/namespaces/default/services/kubernetes")[0] == 200)
        # Without the namespace controller a deleted namespace never goes away.
        controllers = Server([
            programs / "kube-controller-manager", f"--kubeconfig={folder}/kubeconfig",
            "--controllers=namespace,serviceaccount", "--leader-elect=false", "--secure-port=0",
            "--kube-api-qps=500", "--kube-api-burst=1000",
        ], folder / "controllers.log")  # fmt: skip
        self._servers = [controllers, api]
        self._built_in = etcd.keys(self._prefix)

    def wipe(self) -> None:
        """Remove every object made since the start, at once and past any finalizer."""
        for key in self._etcd.keys(self._prefix) - self._built_in:
            self._etcd.delete(key)

    def stop(self) -> None:
        for server in self._servers:
            server.stop()


class Datacentre:
    """Starts control planes, and stops them all when closed. Starts nothing until asked."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="tfstage-lab-"))
        self._lock = threading.Lock()
        self._etcd: Etcd | None = None
        self._planes: list[ControlPlane] = []
        self._idle: list[ControlPlane] = []

    @cached_property
    def shared_credentials(self) -> Credentials:
        """The credentials of every control plane that `borrow` returns."""
        return self._new_credentials()

    def start(self, credentials: Credentials | None = None) -> ControlPlane:
        """A new control plane, with its own port, certificate and token."""
        with self._lock:
            self._etcd = self._etcd or Etcd(self._programs / "etcd", self._folder)
            plane = ControlPlane(
                self._programs, self._etcd, self._new_folder(), credentials or self._new_credentials()
            )
            self._planes.append(plane)
            return plane

    def borrow(self) -> ControlPlane:
        """An empty control plane, already running if one is idle."""
        try:
            return self._idle.pop()
        except IndexError:
            return self.start(self.shared_credentials)

    def give_back(self, plane: ControlPlane) -> None:
        plane.wipe()
        self._idle.append(plane)

    def close(self) -> None:
        with self._lock:
            for plane in self._planes:
                plane.stop()
            if self._etcd:
                self._etcd.server.stop()
            shutil.rmtree(self._folder, ignore_errors=True)

    @cached_property
    def _programs(self) -> Path:
        return install.prefix("kubernetes") / "bin"

    def _new_folder(self) -> Path:
        folder = self._folder / uuid.uuid4().hex
        folder.mkdir()
        return folder

    def _new_credentials(self) -> Credentials:
        folder = self._new_folder()
        certificate, key = folder / "tls.crt", folder / "tls.key"
        subprocess.run([
            self._programs / "openssl", "req", "-x509", "-newkey", "ec",
            "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "7", "-subj", f"/CN={folder.name}",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate,
        ], check=True, capture_output=True)  # fmt: skip
        return Credentials(certificate, key, TOKEN_PREFIX + secrets.token_hex(12))
