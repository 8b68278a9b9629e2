"""A program for `data "external"`: a tunnel on a free port, which lasts as long as the engine's process."""

import json
import os
import select
import socket
import sys
import threading
from pathlib import Path


def relay(client: socket.socket, port: int) -> None:
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        peers = {server: client, client: server}
        while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
            peers[ready].sendall(data)


def main() -> None:
    port = int(json.load(sys.stdin)["host"].rpartition(":")[2])
    engine = Path("/proc", Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
    door = socket.create_server(("127.0.0.1", 0))
    print(json.dumps({"host": f"https://127.0.0.1:{door.getsockname()[1]}"}), flush=True)
    if os.fork():
        os._exit(0)
    os.closerange(0, 3)
    while engine.exists():
        if select.select([door], [], [], 0.05)[0]:
            threading.Thread(target=relay, args=(door.accept()[0], port), daemon=True).start()


main()
