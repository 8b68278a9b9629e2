"""`tfstage pipeline`."""

import os
from collections.abc import Sequence
from pathlib import Path

from tfstage.errors import TfstageError
from tfstage.report.ci.pipelines import Job, github_workflow, gitlab_pipeline
from tfstage.run.roots.files import read_roots
from tfstage.run.settings import find_settings


def pipeline(system: str, chdir: str, stages: str, options: Sequence[str]) -> str:
    settings = find_settings(Path(chdir), stages)
    if not settings.roots:
        raise TfstageError("A pipeline needs several roots", "List them under `roots` in stages.yaml.")
    roots = read_roots(Path(chdir), settings, os.environ)
    jobs = [Job(name, tuple(sorted(files.relations.needs))) for name, files in roots.items()]
    write = github_workflow if system == "github" else gitlab_pipeline
    return write(jobs, chdir, [*(["--stages", stages] if stages else []), *options])
