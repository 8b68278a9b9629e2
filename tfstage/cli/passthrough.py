"""Hands a command to the engine untouched, in the folder that it is meant for."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from tfstage.engine.binary import find_engine, mark_call
from tfstage.engine.process import hand_over
from tfstage.errors import TfstageError
from tfstage.run.settings import DEFAULT_NAME, engine_setting, find_settings, root_environment, unknown_root
from tfstage.settings.model import Settings

if TYPE_CHECKING:
    from tfstage.settings.document import Document

# The engine's commands that act on one root module.
_FOR_A_ROOT = frozenset({
    "console", "fmt", "force-unlock", "get", "graph", "import", "modules", "output", "providers", "query",
    "refresh", "show", "state", "taint", "test", "untaint", "validate", "workspace",
})  # fmt: skip


def pass_on(words: Sequence[str], folder: Path, stages: str) -> NoReturn:
    named = os.environ.get("TFSTAGE_BINARY")
    argv = [
        find_engine(None if named else _configured(folder / (stages or DEFAULT_NAME)), os.environ),
        *words,
    ]
    hand_over(argv, mark_call(argv, Path(), os.environ))


def pass_on_in_root(words: Sequence[str], folder: Path, stages: str, name: str) -> NoReturn:
    """Hand a command to the engine in a root's folder, with the root's workspace and `env`."""
    settings = find_settings(folder, stages)
    if name not in settings.roots:
        raise unknown_root(name, settings)
    root = settings.roots[name]
    argv = [find_engine(engine_setting(settings), os.environ), f"-chdir={root.path}", *words]
    hand_over(argv, mark_call(argv, Path(), root_environment(name, root, os.environ)))


def would_miss_the_roots(words: Sequence[str], folder: Path, stages: str) -> bool:
    """Whether a command is about a root module, but would run beside a settings file that lists the roots."""
    command, *rest = words or [""]
    names = [word.lstrip("-").partition("=")[0] for word in rest if word.startswith("-")]
    has_operand = any(word == "-" or not word.startswith("-") for word in rest)
    names_its_files = "state" in names or (command == "fmt" and ("recursive" in names or has_operand))
    if command not in _FOR_A_ROOT or names_its_files or (command == "show" and has_operand):
        return False
    try:
        document = _document(folder / (stages or DEFAULT_NAME))
    except TfstageError:
        from tfstage.graph.syntax.files import configuration_files

        if configuration_files(folder, tofu=True):  # A fault in the file is not to block `state push` here.
            return False
        raise
    return bool(document and isinstance(document.value, dict) and document.value.get("roots"))


def pass_on_beside_roots(words: Sequence[str], chdir: str, stages: str) -> int:
    """Validate every root, or run another command in the root that this folder is. Otherwise ask which."""
    from tfstage.cli.runs import run_in_each_root
    from tfstage.commands import Commands
    from tfstage.run.options import Own

    if words[0] == "validate" and not any(word.lstrip("-").startswith("json") for word in words):
        return run_in_each_root("validate", words[1:], chdir, Own(stages))
    folder = Path(chdir)
    roots = find_settings(folder, stages).roots
    here = [name for name, root in roots.items() if root.path.resolve() == folder.resolve()]
    if len(here) == 1 and words[0] != "validate":
        pass_on_in_root(words, folder, stages, here[0])
    place = [f"--stages={stages}"] if stages else []
    example = Commands(chdir).exactly(*place, "--root=NAME", words[0])
    everywhere = " To format them all, add -recursive." if words[0] == "fmt" else ""
    raise TfstageError(
        f"`{words[0]}` needs one root, and {stages or DEFAULT_NAME} lists its roots",
        f"Name one before the command:\n\n  {example} ...\n\nThe roots are {', '.join(roots)}.{everywhere}",
    )


def _configured(file: Path) -> str | None:
    """Return the engine that a settings file names, if any.

    Only `binary` is read, so that a fault in the file rarely blocks `state push`.
    """
    try:
        document = _document(file)
    except TfstageError:
        if b"binary" in file.read_bytes():
            raise
        return None
    return engine_setting(Settings(binary=document.text("binary"), path=file)) if document else None


def _document(file: Path) -> "Document | None":
    if not (os.access(file, os.R_OK) and file.is_file()):
        return None
    from tfstage.settings.document import read_document

    return read_document(file)
