"""Asks a server whether it answers, and runs the commands that stages.yaml gives."""

import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from tfstage.engine import process
from tfstage.planner.hosts.questions import ReachabilityCheck
from tfstage.settings.model import ReadyCheck
from tfstage.words import duration

ANSWER_SECONDS = 10.0
_MOST_LINES = 100
_GATEWAY_ERRORS = (404, 502, 503, 504)  # A proxy that has lost its route says 404.


def answers(check: ReachabilityCheck, folder: Path, env: Mapping[str, str]) -> bool:
    """Whether a host passes its `ready` check, or responds at its address.

    `folder` and `env` are those of the host's root.
    """
    if check.ready and not ready_failure(check.ready, folder, env, ANSWER_SECONDS):
        return True
    if check.endpoints:
        return any(map(responds, check.endpoints))
    return bool(check.guesses) and all(map(responds, check.guesses))


def responds(endpoint: str) -> bool:
    """Whether anything but a gateway answers there. No credentials are sent, and a refusal counts."""
    with suppress(OSError, ValueError):
        parts = urlsplit(endpoint)
        if parts.scheme == "tcp":
            socket.create_connection((parts.hostname, parts.port or 0), ANSWER_SECONDS).close()
            return True
        status = _status(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/", ANSWER_SECONDS)
        return status is not None and status not in _GATEWAY_ERRORS
    return False


def ready_failure(check: ReadyCheck, folder: Path, env: Mapping[str, str], seconds: float) -> str:
    """Run a `ready` check, and return how it failed, or "" if it passed."""
    if not check.url:
        return command_failure(check.command, folder, env, seconds)
    status = _status(check.url, min(seconds, ANSWER_SECONDS))
    if status is None:
        return "got no answer."
    if status < 400 or status in (401, 403):
        return ""
    return f"got status {status}."


def command_failure(
    command: Sequence[str], folder: Path, env: Mapping[str, str], seconds: float, stdin: bytes | None = None
) -> str:
    """Run a command, and return how it failed with the last lines of its output, or "" if it exited 0."""
    child = process.Child(command, folder, env, stdin=stdin)
    code = child.wait_or_stop(seconds)
    process.raise_if_interrupted()
    lines = (child.stdout().decode(errors="replace") + child.stderr()).strip().splitlines()
    output = "\n".join(lines[-_MOST_LINES:])
    ending = f"did not end within {duration(seconds)}." if code is None else f"exited with code {code}."
    return "" if code == 0 else f"{ending}\n\n{output}".strip()


def _status(url: str, seconds: float) -> int | None:
    import http.client
    import ssl
    import urllib.request

    # A cluster has its own certificate authority. Nothing secret is sent, and only the status is read.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    opener = urllib.request.OpenerDirector()  # follows no redirect, and raises for no status
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(context=context),
    ):
        opener.add_handler(handler)
    try:
        with opener.open(url, timeout=seconds) as response:
            return int(response.status)
    except (OSError, ValueError, TypeError, http.client.HTTPException):
        return None
