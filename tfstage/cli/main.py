"""The entry point. It imports as little as it can before it knows what the command is."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from tfstage.cli.commands import ALWAYS_OURS, RUNS
from tfstage.errors import OutOfMemory, TfstageError

_HELP = ("-help", "--help", "-h")
_PLACES = ("--root", "--stages")
_VERSION = ("-version", "--version", "-v")


def main() -> NoReturn:
    gc.set_threshold(200_000)  # graphs and plans are many objects and little garbage
    try:
        code = _dispatch(sys.argv[1:])
    except TfstageError as error:
        _complain(error)
        code = 1
    except MemoryError:
        _complain(OutOfMemory())
        code = 1
    except (KeyboardInterrupt, BrokenPipeError):
        code = 1
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)  # every file is closed, and taking the interpreter apart would cost 50 ms


def _dispatch(words: list[str]) -> int:
    from tfstage.engine.binary import refuse_recursion

    refuse_recursion(words, os.environ)
    at = next((index for index, word in enumerate(words) if not word.startswith("-")), len(words))
    if at and words[at - 1] in _PLACES:
        raise TfstageError(
            f"Invalid {words[at - 1]} option", f"Before the command, write {words[at - 1]}=VALUE."
        )
    command, before, after = "".join(words[at : at + 1]), words[:at], words[at + 1 :]
    chdir = next((word.partition("=")[2] for word in before if word.startswith("-chdir=")), "")
    if "-chdir" in before or "-chdir=" in before:
        raise TfstageError("Invalid -chdir option", "Write it with an equals sign and a folder: -chdir=DIR.")
    own_help = not command and all(word in _HELP or word.startswith("-chdir=") for word in before)
    if any(word in _VERSION for word in words) or not (own_help or _is_ours(command, after, Path(chdir))):
        return _pass_on(before, words[at:], Path(chdir))
    if stray := [word for word in before if not word.startswith("-chdir=") and word not in _HELP]:
        raise TfstageError(f"{stray[0]} cannot come before the command", f"Write it after `{command}`.")
    asks_help = not command or any(word in _HELP for word in words)
    if command in RUNS and not asks_help:
        from tfstage.cli.runs import run_command

        return run_command(command, after, chdir, lambda own: _run_app([command, *own], chdir))
    if command == "layers" and not after:
        from tfstage.run.commands.describe import layers

        print(layers(Path(chdir), "", (), "text"))
        return 0
    result = _run_app([*words[at : at + 1], "--help"] if asks_help else [command, *after], chdir)
    return result if isinstance(result, int) else 0


def _run_app(words: list[str], chdir: str) -> Any:
    from tfstage.cli.app import run_app

    return run_app(words, chdir)


def _is_ours(command: str, words: list[str], folder: Path) -> bool:
    if command == "init":
        from tfstage.run.settings import find_settings

        own = any(
            word.partition("=")[0] in ("--root", "--stages", "--jobs", "--fail-fast", "--verbose")
            for word in words
        )
        return own or bool(find_settings(folder).roots)
    if command == "show" and words:
        from tfstage.run.planfile.format import is_staged

        return is_staged(folder / words[-1])
    return command in ALWAYS_OURS


def _pass_on(before: list[str], rest: list[str], folder: Path) -> int:
    from tfstage.cli.passthrough import pass_on, pass_on_beside_roots, pass_on_in_root, would_miss_the_roots

    given = {name: value for name, _, value in (word.partition("=") for word in before)}
    root, stages = (given.get(name, "") for name in _PLACES)
    flags = [word for word in before if word.partition("=")[0] not in (*_PLACES, "-chdir")]
    if root:
        pass_on_in_root([*flags, *rest], folder, stages, root)
    asks_the_engine = any(word in (*_HELP, *_VERSION) for word in (*flags, *rest))
    if asks_the_engine or not would_miss_the_roots(rest, folder, stages):
        pass_on([*(word for word in before if word.partition("=")[0] not in _PLACES), *rest], folder, stages)
    return pass_on_beside_roots(rest, given.get("-chdir", ""), stages)


def _complain(error: TfstageError) -> None:
    from tfstage.report.terminal.style import plain

    place = f"  on {error.file}" if error.file else ""
    if error.file and error.line:
        place += f" line {error.line}"
    message = "\n\n".join(filter(None, [f"Error: {error.summary}", place, error.detail]))
    print(f"\n{plain(message)}", file=sys.stderr)
