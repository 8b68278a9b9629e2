"""The commands that make a run. `init` and `validate` make one only for several roots."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal, cast

from tfstage.cli.flags import from_environment, parse_options, split_own, with_added_flags
from tfstage.engine.request import Flags, Request
from tfstage.errors import TfstageError
from tfstage.run.entry import run
from tfstage.run.options import Command, Options, Own


def run_command(command: str, words: Sequence[str], chdir: str, read_own: Callable[[list[str]], Own]) -> int:
    """Run plan, apply or destroy, and return the exit code.

    typer takes long to load, so `read_own` reads tfstage's own options while the first plan runs.
    """
    own_words, others = split_own(words)
    options, _ = _options(cast(Command, command), others, chdir, Own())
    early = not any(word.partition("=")[0] in ("--stages", "--root", "--verbose") for word in own_words)
    return run(options, os.environ, early=early, read_own=partial(read_own, own_words) if own_words else Own)


def run_adopt(words: Sequence[str], chdir: str, own: Own) -> int:
    options, operands = _options("adopt", words, chdir, own)
    if not operands:
        raise TfstageError(
            "adopt needs an address", "For example: tfstage adopt --taint aws_eks_cluster.main main"
        )
    from tfstage.run.commands.adopt import adopt

    address, given_id = [*operands, ""][:2]
    return run(options, os.environ, partial(adopt, address=address, given_id=given_id))


def run_rollback(words: Sequence[str], chdir: str, own: Own) -> int:
    options, operands = _options("rollback", words, chdir, own)
    if options.request != Request():
        raise TfstageError(
            "rollback makes no plan, so it takes no flag of one",
            "To limit it, give an address: rollback ADDRESS",
        )
    from tfstage.run.commands.rollback import rollback

    return run(options, os.environ, partial(rollback, address="".join(operands)))


def run_restore(words: Sequence[str], chdir: str, own: Own) -> int:
    from tfstage.run.commands.restore import WHICH_FILE, restore

    options, files = _options("restore", words, chdir, own)
    if not files:
        raise TfstageError("restore needs a file", WHICH_FILE)
    if options.request != Request():
        raise TfstageError(
            "restore makes no plan, so it takes no flag of one", "It restores the whole state."
        )
    return run(options, _without_a_summary(), partial(restore, file=files[0]))


def run_in_each_root(command: Literal["init", "validate"], words: Sequence[str], chdir: str, own: Own) -> int:
    from tfstage.run.commands.init import init_roots, validate_roots

    def read(added: Mapping[str, str]) -> Options:
        given = (*from_environment(command, with_added_flags(os.environ, added)), *words)
        color = "-no-color" not in given and not os.environ.get("NO_COLOR")
        return Options(
            command, flags=Flags(chdir=chdir), own=own, engine_words=given, color=color, reread=read
        )

    return run(read({}), _without_a_summary(), init_roots if command == "init" else validate_roots)


def _without_a_summary() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}


def _options(command: Command, words: Sequence[str], chdir: str, own: Own) -> tuple[Options, list[str]]:
    def read(added: Mapping[str, str]) -> tuple[Options, list[str]]:
        return parse_options(command, words, with_added_flags(os.environ, added), chdir=chdir, own=own)

    options, operands = read({})
    return options._replace(typed=tuple(sys.argv[1:]), reread=lambda added: read(added)[0]), operands
