"""`tfstage layers`, `tfstage pipeline` and `tfstage about`, which need no state and no provider."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from tfstage.engine.binary import find_engine
from tfstage.errors import TfstageError
from tfstage.planner.layers import describe
from tfstage.report.ci.pipelines import Job, github_review, github_workflow, gitlab_pipeline, gitlab_review
from tfstage.report.formats.layers import render_layers
from tfstage.run.roots.files import check_valid, read_roots
from tfstage.run.session import engine_version
from tfstage.run.settings import engine_setting, find_settings
from tfstage.words import suggest


def layers(folder: Path, stages: str, chosen: Sequence[str], format: str) -> str:
    settings = find_settings(folder, stages)
    roots = read_roots(folder, settings, os.environ)
    for name in chosen:
        if name not in roots:
            raise TfstageError(f'Unknown root "{name}"', suggest(name, roots))
    shown = {name: files for name, files in roots.items() if name in (chosen or roots)}
    for files in shown.values():
        check_valid(files.settings.path, files.topology.graph, settings, os.environ)
    tenants = defaultdict[str, dict[str, list[str]]](dict)
    for name, files in roots.items():
        if home := files.relations.home:
            tenants[home.root].setdefault(home.host.block, []).append(name)
    return render_layers(
        [describe(name, f.topology, sorted(f.relations.needs), tenants[name]) for name, f in shown.items()],
        format,
    )


def pipeline(system: str, chdir: str, stages: str, options: Sequence[str], branch: str | None) -> str:
    """`branch` is the one whose pull requests are planned. Without it, each root gets a job that applies."""
    settings = find_settings(Path(chdir), stages)
    options = [*(["--stages", stages] if stages else []), *options]
    if branch is not None:
        if not re.fullmatch(r"\w[\w./-]*", branch, re.ASCII):
            raise TfstageError("Invalid --branch", "Give one branch's name, of letters, digits and . / _ -")
        return (github_review if system == "github" else gitlab_review)(branch, chdir, options)
    if not settings.roots:
        detail = "List them under `roots` in stages.yaml, or add --review for a plan and an apply job."
        raise TfstageError("A pipeline needs several roots", detail)
    roots = read_roots(Path(chdir), settings, os.environ)
    jobs = [Job(name, tuple(sorted(files.relations.needs))) for name, files in roots.items()]
    write = github_workflow if system == "github" else gitlab_pipeline
    return write(jobs, chdir, options)


def about(folder: Path, stages: str, environ: Mapping[str, str]) -> str:
    """The versions of tfstage and of the engine, as text.

    tfstage's own version needs no engine, so a missing one is only mentioned.
    """
    try:
        binary = find_engine(engine_setting(find_settings(folder, stages)), environ)
        engine = f"{engine_version(binary, folder, environ)} ({binary})"
    except TfstageError as error:
        engine = f"The engine's version is not known: {error.summary}"
    return f"tfstage {version('tfstage-cli')}\n{engine}"
