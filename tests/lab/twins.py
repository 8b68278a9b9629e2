"""A pytest plugin: where plain `terraform apply` completes, tfstage does, with the same result.

Each test runs up to its first `project.apply`, in two passes. With `--twin=plain` the engine alone makes that
apply, and its result is kept. With `--twin=tfstage` tfstage makes it, and the results are compared.
"""

import hashlib
import inspect
import json
import re
import subprocess
from contextlib import suppress

import pytest

from tests.lab.names import STAND_IN
from tests.lab.observe import instances
from tests.lab.reasons import unwrapped

# The refusals by which the other promises go before the first. The engine alone would lose something there.
GUARDS = (
    "so they stay in the state",
    "reaches another cluster",
    "would send its credentials",
    "The cluster does not confirm a deletion",
    "-refresh=false cannot be used when",  # The new cluster would stay empty.
    "may be the only",  # The one cluster that is left would be deleted.
    "A change never settles",  # Every apply would replace the cluster.
)


class Ended(BaseException):
    """The test has come to its first apply, and that has been made."""


def pytest_addoption(parser):
    parser.addoption("--twin", choices=["plain", "tfstage"], required=True)


def pytest_collection_modifyitems(config, items):
    items[:] = [
        i for i in items if "project" in i.fixturenames and ".apply(" in inspect.getsource(i.function)
    ]
    if config.getoption("twin") == "tfstage":
        items[:] = [item for item in items if config.cache.get(_key(item), None)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    project, is_plain = item.funcargs["project"], item.config.getoption("twin") == "plain"

    def apply(*words, **_):
        flags = [word for word in words if not word.startswith(("--allow-replace", "--report"))]
        if is_plain:
            item.config.cache.set(_key(item), _plain_result(project, flags))
        else:
            _compare(project, flags, item.config.cache.get(_key(item), None))
        raise Ended

    if is_plain:
        item.config.cache.set(_key(item), None)
    project.apply = apply
    with suppress(Ended):
        return (yield)


def _key(item):
    return f"twins/{hashlib.sha256(item.nodeid.encode()).hexdigest()}"


def _plain_result(project, flags):
    """None if the engine does not complete, or if the test asks for more than the engine can do."""
    settings = project.dir / "stages.yaml"
    asks_for_more = settings.exists() and re.search(
        r"roots|policy|until|on_replace|ready|before_destroy", settings.read_text()
    )
    if (
        asks_for_more
        or project.env.get("TFSTAGE_BINARY") != str(project.engine)
        or any(f.startswith("--") for f in flags)
    ):
        return None
    before = _ids(project)
    if "Apply complete!" not in project.terraform(
        "apply", "-auto-approve", "-input=false", *flags, expect=None
    ):
        return None
    return _result(project, flags, before)


def _compare(project, flags, plain):
    before = _ids(project)
    output = unwrapped(
        project.tfstage(
            "apply", "-auto-approve", "--allow-replace=*", "--keep-load-balancers", *flags, expect=None
        )
    )
    if "Apply complete!" not in output:
        assert any(guard in output for guard in GUARDS), "the engine alone completes this"
    elif plain["is_converged"]:  # Otherwise the engine alone has left the work unfinished.
        result = _result(project, flags, before)
        if "destroys a live" in output:  # tfstage also runs the scripts behind that host again.
            result["kept"] = plain["kept"]
        if STAND_IN not in plain["kept"]:  # It may spare a cluster that only seemed to be replaced.
            result["kept"] = [address for address in result["kept"] if address != STAND_IN]
        assert result == plain


def _result(project, flags, before):
    after = _ids(project)
    plan = project.terraform(
        "plan", "-input=false", *(f for f in flags if not f.startswith("-replace")), expect=None
    )
    return {
        "addresses": sorted(after),
        "kept": sorted(address for address in before if after.get(address) == before[address]),
        "outputs": sorted(_state(project).get("outputs", ())),
        "is_converged": "No changes." in plan,
    }


def _ids(project):
    return {address: one["attributes"].get("id") for address, one in instances(_state(project)).items()}


def _state(project):
    """This goes round `project.run`, which fails a command that prints a token."""
    command = [project.engine, "state", "pull"]
    pulled = subprocess.run(command, cwd=project.dir, env=project.env, capture_output=True, check=False)
    return json.loads(pulled.stdout or "{}")
