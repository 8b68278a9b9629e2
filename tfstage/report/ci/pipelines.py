"""CI pipelines: one with a job for each root, and one that plans on a pull request and applies after it."""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml

from tfstage.errors import TfstageError

_GITLAB_MOST_NEEDS = 50
_REQUIRE_SOURCE = ': "${TFSTAGE_SOURCE:?Set the CI variable TFSTAGE_SOURCE to the git URL of tfstage}"'
_GITHUB_ENV = {"TF_IN_AUTOMATION": "true", "TFSTAGE_SOURCE": "${{ vars.TFSTAGE_SOURCE }}"}
_PIP_INSTALL = 'pip install "git+${TFSTAGE_SOURCE#git+}"'


class Job(NamedTuple):
    root: str
    needs: tuple[str, ...] = ()


def github_workflow(jobs: Sequence[Job], chdir: str, options: Sequence[str]) -> str:
    seen: dict[str, str] = {}
    for job in jobs:
        if (other := seen.setdefault(job.root.lower(), job.root)) != job.root:
            summary = f'Roots "{other}" and "{job.root}" would be one job'
            raise TfstageError(summary, "GitHub ignores case in job names. Rename one of them.")
    workflow = {
        "name": "tfstage",
        "on": {"workflow_dispatch": {}, "workflow_call": {}},
        "permissions": {"contents": "read"},
        "concurrency": {"group": "tfstage-apply", "cancel-in-progress": False},
        "env": _GITHUB_ENV,
        "jobs": {_job_id(job.root): _github_job(job, chdir, options) for job in jobs},
    }
    return _dump("github", workflow)


def gitlab_pipeline(jobs: Sequence[Job], chdir: str, options: Sequence[str]) -> str:
    pipeline = _gitlab_base(["apply"])
    for job in jobs:
        if len(job.needs) > _GITLAB_MOST_NEEDS:
            summary = f'Root "{job.root}" needs {len(job.needs)} other roots'
            raise TfstageError(summary, f"GitLab allows a job at most {_GITLAB_MOST_NEEDS}.")
        pipeline[_job_id(job.root)] = {
            "extends": ".tfstage",
            "needs": [_job_id(root) for root in job.needs],
            "resource_group": f"tfstage-{job.root}",
            "script": _commands(chdir, options, "--root", job.root),
        }
    return _dump("gitlab", pipeline)


def github_review(branch: str, chdir: str, options: Sequence[str]) -> str:
    """One job plans all roots and comments its report. The other applies them, once the change is merged."""
    init, plan, apply = map(_without_expressions, _review_commands(chdir, options))
    comment = {
        "name": "Comment",
        "if": "${{ !cancelled() }}",
        "env": {"GH_TOKEN": "${{ github.token }}", "PR": "${{ github.event.pull_request.number }}"},
        "run": 'test ! -s "$RUNNER_TEMP/plan.md" || gh pr comment "$PR" --body-file "$RUNNER_TEMP/plan.md"',
    }
    jobs = {
        "plan": {
            # A fork's pull request has neither the credentials nor leave to comment.
            "if": "github.event.pull_request.head.repo.full_name == github.repository",
            "runs-on": "ubuntu-latest",
            "permissions": {"contents": "read", "pull-requests": "write"},
            "concurrency": {"group": "tfstage-plan-${{ github.ref }}", "cancel-in-progress": True},
            "steps": [*_github_steps(init, "Plan", f'{plan} --report "$RUNNER_TEMP/plan.md"'), comment],
        },
        "apply": {
            "if": "github.event_name == 'push'",
            "runs-on": "ubuntu-latest",
            "environment": "tfstage",
            "concurrency": {"group": "tfstage-apply", "cancel-in-progress": False},
            "steps": _github_steps(init, "Apply", apply),
        },
    }
    events = {"pull_request": {"branches": [branch]}, "push": {"branches": [branch]}}
    workflow = {"name": "tfstage", "on": events, "permissions": {"contents": "read"}, "env": _GITHUB_ENV}
    return _dump("github --review", workflow | {"jobs": jobs})


def gitlab_review(branch: str, chdir: str, options: Sequence[str]) -> str:
    init, plan, apply = _review_commands(chdir, options)
    reports = '--report "$CI_PROJECT_DIR/plan.md" --report "gitlab:$CI_PROJECT_DIR/plan.json"'
    jobs = {
        "plan": {
            "extends": ".tfstage",
            "stage": "plan",
            "interruptible": True,
            "rules": [{"if": f'$CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "{branch}"'}],
            "script": [init, f"{plan} {reports}"],
            "artifacts": {
                "when": "always",
                "expose_as": "plan",
                "paths": ["plan.md"],
                "reports": {"terraform": "plan.json"},
            },
        },
        "apply": {
            "extends": ".tfstage",
            "rules": [{"if": f'$CI_COMMIT_BRANCH == "{branch}" && $CI_PIPELINE_SOURCE == "push"'}],
            "environment": "tfstage",
            "resource_group": "tfstage",
            "script": [init, apply],
        },
    }
    return _dump("gitlab --review", _gitlab_base(["plan", "apply"]) | jobs)


def _gitlab_base(stages: list[str]) -> dict[str, Any]:
    return {
        "stages": stages,
        "variables": {"TF_IN_AUTOMATION": "true", "TFSTAGE_IMAGE": "hashicorp/terraform:1.15"},
        ".tfstage": {
            "stage": "apply",
            "image": {"name": "$TFSTAGE_IMAGE", "entrypoint": [""]},
            "interruptible": False,
            "before_script": [
                _REQUIRE_SOURCE,
                "command -v python3 || apk add --no-cache python3",
                'venv="$(mktemp -d)" && python3 -m venv "$venv" && . "$venv/bin/activate"',
                _PIP_INSTALL,
            ],
        },
    }


def _github_job(job: Job, chdir: str, options: Sequence[str]) -> dict[str, Any]:
    init, apply = map(_without_expressions, _commands(chdir, options, "--root", job.root))
    return {
        "name": job.root,
        **({"needs": [_job_id(root) for root in job.needs]} if job.needs else {}),
        "runs-on": "ubuntu-latest",
        "steps": _github_steps(init, "Apply", apply),
    }


def _github_steps(init: str, name: str, command: str) -> list[dict[str, Any]]:
    return [
        {"uses": "actions/checkout@v4"},
        {"uses": "actions/setup-python@v5", "with": {"python-version": "3.12"}},
        {"uses": "hashicorp/setup-terraform@v3", "with": {"terraform_wrapper": False}},
        {"name": "Install tfstage", "run": f"{_REQUIRE_SOURCE}\n{_PIP_INSTALL}\n"},
        {"name": "Init", "run": init},
        {"name": name, "run": f"exec {command}"},  # A cancel signals only the step's first process.
    ]


def _without_expressions(command: str) -> str:
    """GitHub expands ${{ }} before the shell starts. That stands only in single quotes, so split those."""
    return command.replace("${{", "$''{{")


def _commands(chdir: str, options: Sequence[str], *selection: str) -> list[str]:
    """The commands that initialise and apply."""
    stages = [
        option
        for before, option in zip(["", *options], options, strict=False)
        if "--stages" in (before, option.partition("=")[0])
    ]
    return [
        _spelt(chdir, "init", *selection, *stages),
        _spelt(chdir, "apply", "-auto-approve", "-input=false", *selection, *options),
    ]


def _review_commands(chdir: str, options: Sequence[str]) -> list[str]:
    """The commands that initialise, plan and apply. The plan takes no lock, so it may be cancelled."""
    init, apply = _commands(chdir, options)
    return [init, _spelt(chdir, "plan", "-input=false", "-lock=false", *options), apply]


def _spelt(chdir: str, *words: str) -> str:
    return shlex.join(["tfstage", *([] if chdir in ("", ".") else [f"-chdir={chdir}"]), *words])


def _job_id(root: str) -> str:
    """Return the ID of a root's job.

    The prefix keeps clear of GitLab's keywords, and of a digit at the start of a GitHub job's ID.
    """
    return f"apply-{root}"


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _dump(system: str, document: dict[str, Any]) -> str:
    header = (
        f"# Written by `tfstage pipeline {system}`. Write it again when the roots in stages.yaml change.\n"
    )
    return header + yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)
