import shlex
import subprocess

import pytest
import yaml

from tfstage.errors import TfstageError
from tfstage.report.ci.pipelines import Job, github_workflow, gitlab_pipeline

JOBS = [Job("default", ()), Job("2apps", ("default",))]
OPTIONS = ["--stages", "prod.yaml", "-var=a=it's ${{ secrets.X }} $(id)\nb"]
INIT = ["tfstage", "-chdir=my infra", "init", "--root", "2apps", "--stages", "prod.yaml"]
APPLY = ["tfstage", "-chdir=my infra", "apply", "-auto-approve", "-input=false", "--root", "2apps", *OPTIONS]


def test_github():
    jobs = yaml.safe_load(github_workflow(JOBS, "my infra", OPTIONS))["jobs"]
    assert {name: job.get("needs") for name, job in jobs.items()} == {
        "apply-default": None,
        "apply-2apps": ["apply-default"],
    }
    init, apply = (step["run"] for step in jobs["apply-2apps"]["steps"][-2:])
    assert (shlex.split(init), shlex.split(apply)) == (INIT, ["exec", *APPLY])
    assert "${{" not in apply


def test_gitlab():
    pipeline = yaml.safe_load(gitlab_pipeline(JOBS, "my infra", OPTIONS))
    assert (pipeline["apply-default"]["needs"], pipeline["apply-2apps"]["needs"]) == ([], ["apply-default"])
    assert [shlex.split(line) for line in pipeline["apply-2apps"]["script"]] == [INIT, APPLY]


@pytest.mark.parametrize("chdir", ["", "."])
def test_the_current_folder_needs_no_chdir(chdir):
    assert "- tfstage init --root default\n" in gitlab_pipeline(JOBS, chdir, [])


def test_a_job_without_a_source_says_what_to_set():
    github = yaml.safe_load(github_workflow(JOBS, "", []))["jobs"]["apply-default"]["steps"][-3]["run"]
    gitlab = "\n".join(yaml.safe_load(gitlab_pipeline(JOBS, "", []))[".tfstage"]["before_script"])
    for script in (github, gitlab):
        done = subprocess.run(
            ["/bin/sh", "-ec", script], env={"PATH": "/absent"}, capture_output=True, text=True
        )
        assert done.returncode != 0
        assert "Set the CI variable TFSTAGE_SOURCE" in done.stderr


def test_what_the_ci_system_would_reject_is_refused():
    with pytest.raises(TfstageError, match="one job"):
        github_workflow([Job("apps"), Job("Apps")], "", [])
    with pytest.raises(TfstageError, match="51 other roots"):
        gitlab_pipeline([Job("last", tuple(map(str, range(51))))], "", [])
