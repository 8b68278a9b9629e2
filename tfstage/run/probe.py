"""The first plan of a round, and what can only be learnt by trying it."""

import re
from contextlib import suppress

import msgspec

from tfstage.engine.client import EngineFailed, Planned
from tfstage.engine.plan import decode
from tfstage.engine.request import Request
from tfstage.planner.facts.observation import Observation, observe
from tfstage.run.prompt import ask
from tfstage.run.remote import check_local
from tfstage.run.root import Root

_UNSET = "No value for required variable"


def run_probe(root: Root, request: Request) -> Planned:
    probe = _start(root, request)
    if (root.consent.allow_replace or request.replaces) and not root.relay.probed:
        root.expect_to_need_state()
    _note_secrets(root)  # reads the configuration while the engine plans
    if _ask_for_variables(root, probe.finished()):
        probe = _start(root, request).finished()
    root.relay.probed = True
    check_local(root, probe)
    return probe


def observation(root: Root, planned: Planned) -> Observation:
    """A failed plan still has its partial JSON, unless the engine rejected the configuration."""
    log = planned.log
    if not planned.written:
        planned.checked()
    try:
        plan = planned.json
    except EngineFailed:
        planned.checked()
        raise
    for name, variable in root.variables.items():
        if variable.secret and name in plan.variables:
            root.session.secrets.add(decode(plan.variables[name].value))
    return observe(plan, log)


def _start(root: Root, request: Request) -> Planned:
    """Only the very first plan may write generated configuration: the engine refuses to do it twice."""
    session = root.session
    if head_start := session.head_start:
        session.head_start = None
        return Planned(root.engine, head_start[0], request, head_start[1])
    path = session.options.generate_config_out
    return root.engine.start_plan(
        request, *([f"-generate-config-out={path}"] if path and not root.relay.probed else [])
    )


def _note_secrets(root: Root) -> None:
    """An engine's error may quote a sensitive variable, as a failed provisioner's does."""
    given = [
        word.removeprefix("-var=").partition("=")[::2]
        for word in root.engine.flags.variables
        if word.startswith("-var=")
    ]
    given += [
        (name.removeprefix("TF_VAR_"), text)
        for name, text in root.engine.env.items()
        if name.startswith("TF_VAR_")
    ]
    variables = root.variables
    for name, text in given:
        if name in variables and variables[name].secret:
            root.session.secrets.add(text)
            with suppress(msgspec.DecodeError, UnicodeError):
                root.session.secrets.add(msgspec.json.decode(text))


def _ask_for_variables(root: Root, probe: Planned) -> bool:
    session = root.session
    unset = (
        re.search(r'variable "([^"]+)"', error.detail)
        for error in probe.log.errors
        if error.summary == _UNSET
    )
    names = sorted(found[1] for found in unset if found and found[1] in root.variables)
    if not names or not session.options.input:
        return False
    with session.view.lock:
        for name in names:
            variable = root.variables[name]
            if name not in session.answers:
                answer = ask(session, f"var.{name}", f"  {variable.description}", secret=variable.secret)
                if answer is None:
                    return False
                session.answers[name] = answer
            root.engine.env[f"TF_VAR_{name}"] = session.answers[name]
    _note_secrets(root)
    return True
