"""The commands that make a run: plan, apply, destroy, adopt, and init for several roots."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import cast

from tfstage.cli.flags import from_environment, parse_options, split_own
from tfstage.engine.request import Flags
from tfstage.errors import TfstageError
from tfstage.run.entry import run
from tfstage.run.options import Command, Options, Own


def run_command(command: str, words: Sequence[str], chdir: str) -> int:
    """typer takes long to load, so it reads tfstage's own options, if any, while the first plan runs."""
    own_words, others = split_own(words)
    options, _ = parse_options(cast(Command, command), others, os.environ, chdir=chdir)

    def read_own() -> Own:
        from tfstage.cli.app import run_app

        return cast(Own, run_app([command, *own_words], chdir))

    early = not any(word.partition("=")[0] in ("--stages", "--root", "--verbose") for word in own_words)
    return run(
        options._replace(typed=tuple(sys.argv[1:])),
        os.environ,
        early=early,
        read_own=read_own if own_words else Own,
    )


def run_adopt(words: Sequence[str], chdir: str, own: Own, *, taint: bool) -> int:
    options, operands = parse_options("adopt", words, os.environ, chdir=chdir, own=own)
    if not operands:
        raise TfstageError(
            "adopt needs an address", "For example: tfstage adopt --taint aws_eks_cluster.main main"
        )
    from tfstage.run.command import adopt

    address, given_id = [*operands, ""][:2]
    return run(
        options._replace(typed=tuple(sys.argv[1:])),
        os.environ,
        partial(adopt, address=address, given_id=given_id, taint=taint),
    )


def run_init(words: Sequence[str], chdir: str, own: Own) -> int:
    from tfstage.run.init import init_roots

    words = (*from_environment("init", os.environ), *words)
    color = "-no-color" not in words and not os.environ.get("NO_COLOR")
    options = Options("init", flags=Flags(chdir=chdir), own=own, engine_words=words, color=color)
    return run(
        options,
        {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"},
        init_roots,
    )
