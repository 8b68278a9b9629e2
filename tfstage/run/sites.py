"""The roots as their files show them, for the commands that need no state, provider or engine."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfstage.engine.binary import find_engine
from tfstage.engine.events import failure
from tfstage.engine.launcher import without_cli_args
from tfstage.engine.process import Child
from tfstage.errors import TfstageError
from tfstage.graph.cycles import find_cycle
from tfstage.graph.load import load_graph
from tfstage.graph.model import Backend, Graph
from tfstage.graph.syntax.files import configuration_files
from tfstage.planner.facts.declared import build_topology
from tfstage.planner.roots import Relations, Site, relate
from tfstage.run.settings import engine_setting, root_environment, workspace_of
from tfstage.settings.model import RootSettings, Settings


def read_sites(
    folder: Path, settings: Settings, environ: Mapping[str, str], *, tofu: bool | None = None
) -> tuple[dict[str, Site], Relations]:
    """Without `tofu`, the engine's name decides which files count."""
    sites = {}
    for name, given in (settings.roots or {".": RootSettings(folder)}).items():
        env = root_environment(name, given, environ)
        data_dir = Path(env.get("TF_DATA_DIR") or ".terraform")
        graph = load_graph(
            given.path,
            data_dir=data_dir,
            tofu=_is_tofu(given.path, settings, environ) if tofu is None else tofu,
        )
        workspace = workspace_of(given.path, env)
        backend = Backend(graph.backend.type, {**graph.backend.settings, **given.backend_config}, workspace)
        sites[name] = Site(given.path, build_topology(graph, settings, name), backend)
    if not settings.roots:
        return sites, Relations(["."], {".": set()}, {".": set()}, {})
    relations = relate(settings, sites)
    for name, site in sites.items():
        exported = (host for owner, host in relations.homes.values() if owner == name and host.resource)
        sites[name] = site._replace(topology=replace(site.topology, exported=tuple(dict.fromkeys(exported))))
    return sites, relations


def check_valid(folder: Path, graph: Graph, settings: Settings, environ: Mapping[str, str]) -> None:
    """The parser rejects some valid syntax, so the engine, where there is one, judges such files."""
    for file in dict.fromkeys(place.file for place in graph.unparsed):
        if binary := _engine(settings, environ):
            env = without_cli_args(environ)
            child = Child([binary, "fmt", "-no-color", "-"], folder, env, stdin=(folder / file).read_bytes())
            if file.endswith(".json") or child.wait():
                found = failure(child.stderr(), child.wait())
                line = min(place.line for place in graph.unparsed if place.file == file)
                summary, detail = (
                    ("Invalid JSON", "Correct it.")
                    if file.endswith(".json")
                    else (found.summary, found.detail.replace("<stdin>", file))
                )
                raise TfstageError(summary, detail, file=str(folder / file), line=line)
    if cycle := find_cycle(graph):
        place = graph.nodes[cycle[0]].place
        detail = f"{' -> '.join(cycle)}\nRemove one of these references or depends_on entries."
        raise TfstageError(
            "Cycle in the configuration", detail, file=str(folder / place.file), line=place.line
        )


def _engine(settings: Settings, environ: Mapping[str, str]) -> str:
    with suppress(TfstageError):
        return find_engine(engine_setting(settings), environ)
    return ""


def _is_tofu(folder: Path, settings: Settings, environ: Mapping[str, str]) -> bool:
    named = _engine(settings, environ) or environ.get("TFSTAGE_BINARY") or settings.binary
    return "tofu" in Path(named).name if named else not configuration_files(folder, tofu=False)
