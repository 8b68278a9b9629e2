"""Asks hosts whether they answer, and runs the commands that stages.yaml gives for them."""

import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from tfstage.engine import process
from tfstage.errors import NeedsPerson, TfstageError
from tfstage.graph.address import Address, parse_address
from tfstage.planner.hosts.reachability import ReachabilityCheck
from tfstage.run.root import Root
from tfstage.settings.model import Hook, ReadyCheck
from tfstage.words import duration, listed, state_rm

_ANSWER_SECONDS = 10.0
_GATEWAY_ERRORS = (502, 503, 504)


class HostUnreachable(NeedsPerson):
    """A host does not answer."""


def require_reachable(root: Root, checks: Sequence[ReachabilityCheck]) -> None:
    """Raise unless each host answers."""
    for check in checks:
        owner = root.peers[check.owner or root.name]
        # A host that this run made is known to be empty.
        if _answers(owner, check) if check.askable else is_new(root, check):
            continue
        advice = (
            "Check that it is running, and that this machine can reach it. Then run the command again."
            if check.askable
            else "tfstage does not know its address. Give it a `ready` check under `hosts` in stages.yaml."
        )
        raise HostUnreachable(
            f"The {check.noun} {check.name} does not answer"
            if check.askable
            else f"Cannot tell whether the {check.noun} {check.name} answers",
            f"These may still exist, so they stay in the state:\n\n{listed(check.at_risk)}\n\n"
            f"{advice}\n{way_out(root.peers[check.root or root.name], check.at_risk)}",
        )


def is_new(root: Root, check: ReachabilityCheck) -> bool:
    made = map(parse_address, root.peers[check.owner or root.name].progress.new_hosts)
    return isinstance(check.host, Address) and any(map(check.host.matches, made))


def _answers(owner: Root, check: ReachabilityCheck) -> bool:
    if check.ready and not _failure(owner, check.ready, _ANSWER_SECONDS):
        return True
    if check.endpoints:
        return any(map(responds, check.endpoints))
    return bool(check.guesses) and all(map(responds, check.guesses))


def way_out(root: Root, addresses: Iterable[str]) -> str:
    command = state_rm(addresses, root.program)
    return f"If you know that they are gone for good, remove them from the state yourself:\n\n  {command}"


def await_ready(root: Root, host: Address, check: ReadyCheck) -> None:
    from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

    root.note(f"Waiting up to {duration(check.timeout)} for {host} to be ready...")
    retrying = Retrying(
        retry=retry_if_result(bool),
        stop=stop_after_delay(check.timeout),
        wait=wait_exponential(multiplier=0.25, max=min(10.0, check.timeout)),
        sleep=process.sleep,
        retry_error_callback=lambda state: state.outcome.result() if state.outcome else "",
    )
    if failure := retrying(_failure, root, check, check.timeout):
        raise TfstageError(
            f"{host} was not ready after {duration(check.timeout)}",
            f"Its ready check {failure}\n\nRun the command again once it is, or raise the check's timeout.",
        )


def before_destroy(root: Root, host: Address) -> None:
    check = root.topology.settings_of(host).before_destroy
    with root.lock:
        if not check or host in root.progress.emptied:
            return
        root.note(f"Running before_destroy for {host}...")
        root.progress.wrote = True
        if failure := _failure(root, check, check.timeout):
            detail = f"The command {failure}\n\nIts contents were not destroyed."
            raise NeedsPerson(f"before_destroy failed for {host}", detail)
        root.progress.emptied.add(host)


def responds(endpoint: str) -> bool:
    """Whether anything but a gateway answers there. No credentials are sent, and a refusal counts."""
    with suppress(OSError, ValueError):
        parts = urlsplit(endpoint)
        if parts.scheme == "tcp":
            socket.create_connection((parts.hostname, parts.port or 0), _ANSWER_SECONDS).close()
            return True
        status = _status(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/", _ANSWER_SECONDS)
        return status is not None and status not in _GATEWAY_ERRORS
    return False


def _failure(root: Root, check: ReadyCheck | Hook, seconds: float) -> str:
    """How a check failed, or "" if it passed."""
    if isinstance(check, ReadyCheck) and check.url:
        status = _status(check.url, min(seconds, _ANSWER_SECONDS))
        passed = status is not None and (status < 400 or status in (401, 403))
        return "" if passed else f"got status {status}." if status else "got no answer."
    child = process.Child(check.command, root.folder, root.engine.env)
    code = child.wait_or_stop(seconds)
    process.raise_if_interrupted()
    output = (child.stdout().decode(errors="replace") + child.stderr()).strip()[-2000:]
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
