"""The roots as their files show them. This needs no state and no provider, and an engine only for errors."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfstage.engine.binary import find_engine
from tfstage.engine.client import syntax_error
from tfstage.engine.locations import data_dir_of
from tfstage.engine.scratch import remove_left_imports
from tfstage.errors import TfstageError
from tfstage.graph.cycles import find_cycle
from tfstage.graph.load import load_graph
from tfstage.graph.model import Backend, Graph
from tfstage.graph.syntax.files import configuration_files
from tfstage.graph.syntax.repair import Unparsable
from tfstage.planner.configuration.declared import build_topology
from tfstage.planner.configuration.relations import RootFiles, relate
from tfstage.run.settings import engine_setting, root_environment, workspace_of
from tfstage.settings.model import RootSettings, Settings


def read_roots(
    folder: Path, settings: Settings, environ: Mapping[str, str], *, tofu: bool | None = None
) -> dict[str, RootFiles]:
    """Read the files of every root, and return each root after those that it needs.

    Without `tofu`, the engine's name decides which files count.
    """
    roots = {}
    for name, given in (settings.roots or {".": RootSettings(folder)}).items():
        env = root_environment(name, given, environ)
        reads_tofu = _is_tofu(given.path, settings, environ) if tofu is None else tofu
        remove_left_imports(given.path)
        try:
            graph = load_graph(given.path, data_dir=data_dir_of(env), tofu=reads_tofu)
        except Unparsable as error:
            _ask_the_engine(given.path, error.file, error.line, settings, environ)
            raise
        workspace = workspace_of(given.path, env)
        backend = Backend(graph.backend.type, {**graph.backend.settings, **given.backend_config}, workspace)
        roots[name] = RootFiles(given, build_topology(graph, settings, name), backend)
    if not settings.roots:
        return roots
    relations = relate(settings, roots)
    homes = [home for related in relations.values() if (home := related.home) and home.host.resource]
    for name, related in relations.items():
        exported = tuple(dict.fromkeys(home.host for home in homes if home.root == name))
        files = roots.pop(name)
        roots[name] = files._replace(topology=replace(files.topology, exported=exported), relations=related)
    return roots


def check_valid(folder: Path, graph: Graph, settings: Settings, environ: Mapping[str, str]) -> None:
    """Raise for invalid syntax or a cycle in the configuration.

    This is for a command that makes no plan, since a plan would report these.
    """
    for file in dict.fromkeys(place.file for place in graph.unparsed):
        line = min(place.line for place in graph.unparsed if place.file == file)
        if file.endswith(".json"):
            raise TfstageError("Invalid expression", "Correct it.", file=str(folder / file), line=line)
        _ask_the_engine(folder, file, line, settings, environ)
    if cycle := find_cycle(graph):
        place = graph.nodes[cycle[0]].place
        detail = f"{' -> '.join(cycle)}\nRemove one of these references or depends_on entries."
        raise TfstageError(
            "Cycle in the configuration", detail, file=str(folder / place.file), line=place.line
        )


def _ask_the_engine(
    folder: Path, file: str, line: int, settings: Settings, environ: Mapping[str, str]
) -> None:
    """Raise the engine's error about a file, if there is an engine and it finds one.

    The parser rejects some valid syntax, so the engine judges such a file.
    """
    if (binary := _engine(settings, environ)) and (found := syntax_error(binary, folder, file, environ)):
        line = found.range.start.line if found.range else line
        raise TfstageError(found.summary, found.detail, file=str(folder / file), line=line)


def _engine(settings: Settings, environ: Mapping[str, str]) -> str:
    with suppress(TfstageError):
        return find_engine(engine_setting(settings), environ)
    return ""


def _is_tofu(folder: Path, settings: Settings, environ: Mapping[str, str]) -> bool:
    named = _engine(settings, environ) or environ.get("TFSTAGE_BINARY") or settings.binary
    return "tofu" in Path(named).name if named else not configuration_files(folder, tofu=False)
