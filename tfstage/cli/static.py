"""The commands that read only files: layers and pipeline."""

import gc
import os
from collections.abc import Sequence
from pathlib import Path

from tfstage.errors import TfstageError
from tfstage.planner.layers import describe
from tfstage.report.formats.layers import render_layers
from tfstage.run.settings import find_settings
from tfstage.run.sites import check_valid, read_sites
from tfstage.words import suggest


def layers(folder: Path, stages: str, chosen: Sequence[str], format: str) -> str:
    gc.disable()  # the graph is many objects and no garbage
    settings = find_settings(folder, stages)
    sites, relations = read_sites(folder, settings, os.environ)
    for name in chosen:
        if name not in sites:
            raise TfstageError(f'Unknown root "{name}"', suggest(name, sites))
    names = [name for name in relations.order if name in (chosen or sites)]
    for name in names:
        check_valid(sites[name].folder, sites[name].topology.graph, settings, os.environ)
    return render_layers(
        [describe(name, sites[name].topology, sorted(relations.needs[name])) for name in names], format
    )


def pipeline(system: str, chdir: str, stages: str, options: Sequence[str]) -> str:
    from tfstage.report.ci.pipelines import Job, github_workflow, gitlab_pipeline

    settings = find_settings(Path(chdir), stages)
    if not settings.roots:
        raise TfstageError("A pipeline needs several roots", "List them under `roots` in stages.yaml.")
    _, relations = read_sites(Path(chdir), settings, os.environ)
    jobs = [Job(name, tuple(sorted(relations.needs[name]))) for name in relations.order]
    write = github_workflow if system == "github" else gitlab_pipeline
    return write(jobs, chdir, [*(["--stages", stages] if stages else []), *options])
