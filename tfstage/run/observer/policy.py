"""Asks `policy.command` about a plan. Its verdict is for the gate to act on."""

import shlex
from pathlib import Path

import msgspec

from tfstage.errors import Interrupted, TfstageError
from tfstage.planner.charts.secrecy import words_in
from tfstage.planner.needs import PolicyVerdict
from tfstage.remains import Charts
from tfstage.report.formats.plan_json import sensitive_values
from tfstage.report.secrets import Secrets
from tfstage.run.host_checks import command_failure
from tfstage.run.session import Session


def ask_policy(session: Session, plan: bytes, charts: Charts, subject: str) -> PolicyVerdict:
    """Run `policy.command` with a plan's JSON on its standard input."""
    policy, folder = session.settings.policy, (session.settings.path or Path()).parent
    assert policy
    try:
        failure = command_failure(policy.command, folder, session.environ, policy.timeout, plan)
    except Interrupted:
        raise
    except TfstageError as error:
        return PolicyVerdict(
            subject, f"{error.summary}. {error.detail} Check `policy.command` in stages.yaml."
        )
    if not failure:
        return PolicyVerdict(subject)
    secrets = Secrets()  # the command has seen them all, and may quote one
    secrets.add(list(sensitive_values(msgspec.json.decode(plan))))
    for one in (one for objects in charts.values() for one in objects):
        public = _texts([one.namespace, one.name, one.before, one.after])
        secrets.add(list(_texts([*one.for_policy.values()]) - public))
    return PolicyVerdict(subject, secrets.mask(f"`{shlex.join(policy.command)}` {failure}"))


def _texts(value: object) -> set[str]:
    """The keys and the values anywhere in a value, and the words of each, since a rule may quote a part."""
    if isinstance(value, dict):
        return _texts(list(value.items()))
    if isinstance(value, list | tuple):
        return set[str]().union(*map(_texts, value))
    return {str(value), *words_in(str(value))}
