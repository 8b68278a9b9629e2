"""CI pipelines with one job for each root, so that the CI system schedules them across machines."""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml

from tfstage.errors import TfstageError

_GITLAB_MOST_NEEDS = 50
_REQUIRE_SOURCE = ': "${TFSTAGE_SOURCE:?Set the CI variable TFSTAGE_SOURCE to the git URL of tfstage}"'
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
        "env": {"TF_IN_AUTOMATION": "true", "TFSTAGE_SOURCE": "${{ vars.TFSTAGE_SOURCE }}"},
        "jobs": {_job_id(job.root): _github_job(job, chdir, options) for job in jobs},
    }
    return _dump("github", workflow)


def gitlab_pipeline(jobs: Sequence[Job], chdir: str, options: Sequence[str]) -> str:
    pipeline: dict[str, Any] = {
        "stages": ["apply"],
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
    for job in jobs:
        if len(job.needs) > _GITLAB_MOST_NEEDS:
            summary = f'Root "{job.root}" needs {len(job.needs)} other roots'
            raise TfstageError(summary, f"GitLab allows a job at most {_GITLAB_MOST_NEEDS}.")
        pipeline[_job_id(job.root)] = {
            "extends": ".tfstage",
            "needs": [_job_id(root) for root in job.needs],
            "resource_group": f"tfstage-{job.root}",
            "script": _commands(job, chdir, options),
        }
    return _dump("gitlab", pipeline)


def _github_job(job: Job, chdir: str, options: Sequence[str]) -> dict[str, Any]:
    # GitHub expands ${{ }} before the shell starts. It can only occur inside single quotes, so split those.
    init, apply = (command.replace("${{", "$''{{") for command in _commands(job, chdir, options))
    return {
        "name": job.root,
        **({"needs": [_job_id(root) for root in job.needs]} if job.needs else {}),
        "runs-on": "ubuntu-latest",
        "steps": [
            {"uses": "actions/checkout@v4"},
            {"uses": "actions/setup-python@v5", "with": {"python-version": "3.12"}},
            {"uses": "hashicorp/setup-terraform@v3", "with": {"terraform_wrapper": False}},
            {"name": "Install tfstage", "run": f"{_REQUIRE_SOURCE}\n{_PIP_INSTALL}\n"},
            {"name": "Init", "run": init},
            {"name": "Apply", "run": f"exec {apply}"},  # a cancel signals only the step's first process
        ],
    }


def _commands(job: Job, chdir: str, options: Sequence[str]) -> list[str]:
    tfstage = ["tfstage"] if chdir in ("", ".") else ["tfstage", f"-chdir={chdir}"]
    stages = [
        option
        for before, option in zip(["", *options], options, strict=False)
        if "--stages" in (before, option.partition("=")[0])
    ]
    return [
        shlex.join([*tfstage, "init", "--root", job.root, *stages]),
        shlex.join([*tfstage, "apply", "-auto-approve", "-input=false", "--root", job.root, *options]),
    ]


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
