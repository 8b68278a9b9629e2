"""Passes one root's outputs to another's variables."""

import msgspec

from tfstage.changes import address_of
from tfstage.engine.events import Output
from tfstage.engine.plan import decode
from tfstage.engine.request import Request
from tfstage.engine.scratch import private_file
from tfstage.errors import NotApplied
from tfstage.planner.configuration.relations import require_sensitive
from tfstage.planner.facts.phase import Phase
from tfstage.run.roots.flags_per_root import INPUTS_FILE
from tfstage.run.roots.root import OpenRoots, Root


def pass_inputs(run: OpenRoots, root: Root) -> None:
    """Give a root the outputs that it takes. They go in a private file, and never on a command line."""
    values = {}
    for variable, source in root.settings.inputs.items():
        output = _output(run, run.roots[source.root], source.output)
        if output is None:
            stale = source.output in run.roots[source.root].state.outputs()
            raise NotApplied(
                f"{source.root}.{source.output} {'is out of date' if stale else 'does not exist yet'}",
                f'The root "{root.name}" needs that output. Apply all of "{source.root}" first.',
            )
        values[variable] = output.value
        _keep_secret(run, root, variable, output)
    if values:
        private_file(root.engine.scratch / INPUTS_FILE, msgspec.json.encode(values))


def check_stored_inputs(run: OpenRoots, root: Root) -> None:
    """Look at a root's inputs as they are before the run changes them.

    A state may mark an output as sensitive where the files do not show that. And a provider may have copied
    the value that is about to be rotated to an attribute that the engine prints.
    """
    for variable, source in root.settings.inputs.items():
        if output := run.roots[source.root].state.outputs().get(source.output):
            _keep_secret(run, root, variable, output)


def _keep_secret(run: OpenRoots, root: Root, variable: str, output: Output) -> None:
    if output.sensitive:
        require_sensitive(root.settings, root.topology, [variable])
        run.session.secrets.add(decode(output.value))


def _output(run: OpenRoots, root: Root, name: str) -> Output | None:
    """An output as it is stored now, or None if that is not what a whole apply would have left."""
    stored, request = root.state.outputs(), root.request
    if name in stored and not _may_be_left_out(root, name):
        return stored[name]
    # A state leaves out a null output. Only a whole apply or a plan tells it from one that is still to come.
    if root.history.finished_phase is Phase.RETIRE and request.mode == "normal" and not request.narrowed:
        return Output()
    if not (stored or root.state.current().resources):
        return None
    pass_inputs(run, root)
    planned = root.engine.plan(Request(refresh=False), "-lock=false").log.outputs or {}
    return stored.get(name, Output()) if name in planned and planned[name].action == "noop" else None


def _may_be_left_out(root: Root, output: str) -> bool:
    """Whether -target may have left an output as it was. It must select all that the output reads."""
    changed = {address_of(item).block for stage in root.history.stages for item in stage.items}
    return root.request.narrowed and not changed.isdisjoint(
        root.topology.graph.upstream([f"output.{output}"])
    )
