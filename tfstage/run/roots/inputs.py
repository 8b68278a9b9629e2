"""Passes one root's outputs to another's variables."""

import msgspec

from tfstage.engine.events import Output
from tfstage.engine.plan import decode
from tfstage.engine.request import Request
from tfstage.engine.scratch import private_file
from tfstage.errors import TfstageError
from tfstage.run.roots.root import Root, Run
from tfstage.run.roots.shares import INPUTS_FILE


class NotApplied(TfstageError):
    """A root needs an output or a host that another root has not made yet."""


def pass_inputs(run: Run, root: Root) -> None:
    """Values go in a private file, with their types, and never on a command line."""
    values = {}
    for variable, source in root.settings.inputs.items():
        output = _output(run, run.roots[source.root], source.output)
        if output is None:
            raise NotApplied(
                f"{source.root}.{source.output} does not exist yet",
                f'The root "{root.name}" needs that output. Apply all of "{source.root}" first.',
            )
        values[variable] = output.value
        if output.sensitive:
            run.session.secrets.add_input(decode(output.value))
    if values:
        private_file(root.engine.scratch / INPUTS_FILE, msgspec.json.encode(values))


def secret_inputs(run: Run, root: Root) -> list[str]:
    """The variables that get a sensitive output. The engine does not know that they are sensitive."""
    return [
        variable
        for variable, source in root.settings.inputs.items()
        if run.roots[source.root].topology.graph.nodes[f"output.{source.output}"].sensitive
    ]


def note_stored_secrets(run: Run, root: Root) -> None:
    """For a root that is shown from its state alone, where an earlier input may be an instance key."""
    for source in (root.settings.inputs[variable] for variable in secret_inputs(run, root)):
        if output := run.roots[source.root].state.outputs().get(source.output):
            run.session.secrets.add_input(decode(output.value))


def _output(run: Run, root: Root, name: str) -> Output | None:
    """As it is stored now, or None if it has never been applied."""
    stored, request = root.state.outputs(), root.request
    if name in stored:
        return stored[name]
    # A state leaves out a null output. Only a whole apply or a plan tells it from one that is still to come.
    if root.progress.record.status == "applied" and request.mode == "normal" and not request.narrowed:
        return Output()
    if not (stored or root.state.current().resources):
        return None
    pass_inputs(run, root)
    planned = root.engine.plan(Request(refresh=False), "-lock=false").log.outputs or {}
    return Output() if name in planned and planned[name].action == "noop" else None
