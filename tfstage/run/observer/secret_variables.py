"""Finds the values of a root's secret variables, which a provisioner's output or an error may quote."""

from collections.abc import Mapping
from contextlib import suppress

from tfstage.engine.request import assignment, var_file_in
from tfstage.errors import TfstageError
from tfstage.graph.syntax.tfvars import automatic_files, values_in
from tfstage.run.roots.root import Root


def secret_values(root: Root, planned: Mapping[str, object]) -> list[object]:
    """Every value that such a variable has in a plan, a flag, the environment or its default."""
    secret = {name: variable for name, variable in root.topology.variables.items() if variable.secret}
    words = root.engine.flags.variables
    given: list[tuple[str, object]] = [*planned.items(), *map(assignment, words)]
    for name, variable in secret.items():
        given += [(name, root.engine.env.get(f"TF_VAR_{name}")), (name, list(variable.default_texts))]
    if any(variable.ephemeral for variable in secret.values()):  # No plan has such a value.
        named = (root.folder / file for file in map(var_file_in, words) if file)
        for path in (*automatic_files(root.folder), *named):
            with suppress(TfstageError):  # Whether a file can be used is for the engine to say.
                given += values_in(path, path.name).items()
    return [value for name, value in given if name in secret]
