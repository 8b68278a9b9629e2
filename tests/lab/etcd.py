"""One etcd, shared by every API server under a key prefix of its own."""

import base64
import json
import urllib.request
from pathlib import Path
from typing import Any

from tests.lab.servers import Server, free_port

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Etcd:
    def __init__(self, program: Path, folder: Path) -> None:
        self.url = f"http://127.0.0.1:{free_port()}"
        peer = f"http://127.0.0.1:{free_port()}"
        self.server = Server([
            program, f"--data-dir={folder}/etcd", "--unsafe-no-fsync",
            f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ], folder / "etcd.log")  # fmt: skip

    def keys(self, prefix: str) -> set[str]:
        # "0" is the character after "/", so the range is everything under the prefix.
        query = {"key": _encode(f"{prefix}/"), "range_end": _encode(f"{prefix}0"), "keys_only": True}
        return {base64.b64decode(pair["key"]).decode() for pair in self._call("range", query).get("kvs", [])}

    def delete(self, key: str) -> None:
        self._call("deleterange", {"key": _encode(key)})

    def _call(self, verb: str, query: dict[str, Any]) -> Any:
        with DIRECT.open(f"{self.url}/v3/kv/{verb}", json.dumps(query).encode(), timeout=60) as answer:
            return json.load(answer)


def _encode(key: str) -> str:
    return base64.b64encode(key.encode()).decode()
