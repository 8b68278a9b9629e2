"""What a printed command repeats of the user's own, without its secrets."""

import os
import re
from collections.abc import Collection, Iterable, Iterator

from tfstage.commands import REDACTED, Commands
from tfstage.engine.client import Engine
from tfstage.planner.configuration.topology import Topology
from tfstage.run.session import Session

_JOINED = {
    "-var": "-var", "--var": "-var", "-var-file": "-var-file", "--var-file": "-var-file",
    "-replace": "-replace", "--replace": "-replace", "--allow-replace": "--allow-replace",
}  # fmt: skip
_SOUNDS_SECRET = re.compile("secret|token|pass(wd|word|phrase)|credential|(private|access|api)_?key", re.I)


def commands_for(session: Session, name: str, engine: Engine, roots: Collection[Topology]) -> Commands:
    options, flags = session.options, engine.flags
    planned_with = (word for word in without_secrets(session.planned_with, roots) if word.startswith("-var"))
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
    )


def without_secrets(words: Iterable[str], roots: Collection[Topology]) -> Iterator[str]:
    """Also makes one word of each flag that advice may drop or repeat."""
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if flag := _JOINED.get(name):
            value = value if equals else next(rest, "")
            yield f"{flag}={_redacted(value, roots) if flag == '-var' else value}"
        else:
            yield word


def _redacted(assignment: str, roots: Collection[Topology]) -> str:
    name = assignment.partition("=")[0]
    declared = [root.variables[name] for root in roots if name in root.variables]
    opens_a_state = any(f"var.{name}" in root.graph.upstream(root.graph.key_sources) for root in roots)
    secret = not declared or opens_a_state or any(variable.secret for variable in declared)
    return f"{name}={REDACTED}" if secret or _SOUNDS_SECRET.search(name) else assignment
