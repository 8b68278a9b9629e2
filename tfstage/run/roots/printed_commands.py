"""What a printed command repeats of the user's own, without its secrets."""

import os
import re
from collections.abc import Collection, Iterable, Iterator

from tfstage.commands import REDACTED, Commands
from tfstage.engine.client import Engine
from tfstage.engine.request import VARIABLE_FLAGS, assignment, gives_variables, is_var, var_flag
from tfstage.planner.configuration.topology import Topology
from tfstage.run.session import Session
from tfstage.run.settings import selected_workspace

_JOINED = VARIABLE_FLAGS | {
    "-replace": "-replace",
    "--replace": "-replace",
    "--allow-replace": "--allow-replace",
}
_SOUNDS_SECRET = re.compile("secret|token|pass(wd|word|phrase)|credential|(private|access|api)_?key", re.I)


def commands_for(session: Session, name: str, engine: Engine, roots: Collection[Topology]) -> Commands:
    options, flags = session.options, engine.flags
    planned_with = filter(gives_variables, without_secrets(session.planned_with, roots))
    variables = (*planned_with, *without_secrets(options.flags.variables, roots))
    stages = (f"--stages={options.own.stages}",) if options.own.stages else ()
    state = (f"-state={flags.state_out or flags.state}",) if flags.state_out or flags.state else ()
    kept = (word for word in engine.key_variables() if str(engine.scratch) not in word)
    return Commands(
        options.flags.chdir,
        (*stages, *state, *variables),
        name,
        os.path.relpath(engine.folder, options.folder),
        tuple(without_secrets(kept, roots)),
        engine.version().tofu,
        choosing_the_state(session, lone=name == "."),
    )


def choosing_the_state(session: Session, *, lone: bool) -> tuple[tuple[str, str], ...]:
    """The environment with which a later command reaches the state that this run does.

    A lone root's selected workspace is named too, since another may be selected by then. With several roots
    TF_WORKSPACE would reach them all.
    """
    environ = session.environ
    selected = selected_workspace(session.options.folder, environ) if lone else ""
    chosen = {
        "TF_DATA_DIR": environ.get("TF_DATA_DIR"),
        "TF_WORKSPACE": environ.get("TF_WORKSPACE") or selected,
    }
    return tuple((name, value) for name, value in chosen.items() if value)


def without_secrets(words: Iterable[str], roots: Collection[Topology]) -> Iterator[str]:
    """The words of a command, with the value of each secret -var redacted.

    Each flag that advice may drop or repeat also becomes one word.
    """
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if flag := _JOINED.get(name):
            value = value if equals else next(rest, "")
            joined = f"{flag}={value}"
            yield _redacted(joined, roots) if is_var(joined) else joined
        else:
            yield word


def _redacted(word: str, roots: Collection[Topology]) -> str:
    """A -var flag, without its value if that may be a secret."""
    name, _ = assignment(word)
    declared = [root.variables[name] for root in roots if name in root.variables]
    opens_a_state = any(f"var.{name}" in root.graph.upstream(root.graph.key_sources) for root in roots)
    secret = not declared or opens_a_state or any(variable.secret for variable in declared)
    return var_flag(name, REDACTED) if secret or _SOUNDS_SECRET.search(name) else word
