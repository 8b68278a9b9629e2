"""Asks `policy.command` about a plan. Its verdict is for `authorize` to act on."""

import shlex
from pathlib import Path

import msgspec

from tfstage.engine.client import Planned, output_of
from tfstage.errors import Interrupted, TfstageError
from tfstage.planner.authorize import authorize
from tfstage.planner.writes import Expected, Hosts, PolicyVerdict
from tfstage.report.formats.plan_json import sensitive_values
from tfstage.report.secrets import Secrets
from tfstage.run.host_checks import command_failure
from tfstage.run.roots.previewed import Previewed
from tfstage.run.roots.root import Root, Run
from tfstage.run.roots.schedule import Failures
from tfstage.run.session import Session


def judge_previews(run: Run) -> Failures:
    """Each root's by itself, so that a rule sees the same addresses there as in a stage's plan."""
    failures: Failures = {}
    for name, root in run.roots.items():
        previewed, preview = root.progress.previewed, root.progress.record.preview
        if not root.consent.policy or not (previewed or preview):
            continue
        previewed = previewed or Previewed({}, None)
        if previewed.whole:
            verdict = judge_plan(run, root, previewed.plans["first"], "the plan")
        else:
            verdict = _ask(run.session, msgspec.json.encode(previewed.as_json(preview)), "the preview")
        answer = authorize(Expected(name, policy=verdict), root.approval, Hosts(root.stored()), root.consent)
        if isinstance(answer, TfstageError):
            failures[name] = answer
    return failures


def judge_plan(run: Run, root: Root, planned: Planned, subject: str) -> PolicyVerdict:
    verdicts = root.progress.verdicts
    if planned.file not in verdicts:
        verdicts[planned.file] = _ask(run.session, output_of(planned.prefetch(json=True)), subject)
    return verdicts[planned.file]


def _ask(session: Session, plan: bytes, subject: str) -> PolicyVerdict:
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
    return PolicyVerdict(subject, secrets.mask(f"`{shlex.join(policy.command)}` {failure}"))
