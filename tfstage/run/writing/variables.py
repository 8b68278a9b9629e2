"""The variables that the apply of a plan file needs: ephemeral ones, and those that its key comes from."""

import re
from collections.abc import Mapping, Sequence

from tfstage.engine.client import Planned
from tfstage.engine.plan import decode
from tfstage.engine.request import assignment, is_var_file, var_file_in
from tfstage.errors import NeedsPerson
from tfstage.graph.syntax.tfvars import assigned_in, automatic_files
from tfstage.run.roots.root import Root


def variables_for(root: Root, planned: Planned) -> tuple[Sequence[str], Mapping[str, str]]:
    """The variables that the apply of a plan needs, as flags and as environment variables."""
    if root.encrypted and not root.engine.version().takes_variables_with_a_plan:
        return (), _keys_as_environment(root, planned)
    if planned.file.parent != root.engine.scratch and not planned.made_in_this_run:  # the user's own file
        return root.variable_flags, {}
    needed = root.encrypted or any(variable.ephemeral for variable in root.topology.variables.values())
    return root.engine.flags.variables if needed else (), {}


def _keys_as_environment(root: Root, planned: Planned) -> dict[str, str]:
    """The variables that the encryption uses, as environment variables.

    They have the values that the plan has, so that whichever source won for the plan wins again.
    """
    graph, values = root.topology.graph, planned.json.variables
    named = re.findall(r"\b(?:var|local)\.[\w-]+", root.engine.env.get("TF_ENCRYPTION", ""))
    names = {name for name in values if f"var.{name}" in graph.upstream([*graph.key_sources, *named])}
    _require_unshadowed(root, names)
    plain = {name: decode(values[name].value) for name in names}
    return {
        f"TF_VAR_{name}": value if isinstance(value, str) else bytes(values[name].value).decode()
        for name, value in plain.items()
        if value is not None
    }


def _require_unshadowed(root: Root, names: set[str]) -> None:
    """Raise if both a flag and an automatic variable file set one of these variables.

    A flag wins over terraform.tfvars, but the environment does not.
    """
    flagged = set(root.settings.inputs)
    for word in root.engine.flags.variables:
        path = root.folder / var_file_in(word)
        if is_var_file(word) and path.parent != root.engine.scratch:  # The file is the user's own.
            flagged |= assigned_in(path, str(path))
        else:
            flagged.add(assignment(word)[0])
    if names.isdisjoint(flagged):
        return
    for path in automatic_files(root.folder):
        for name in sorted(names & flagged & assigned_in(path, str(path))):
            raise NeedsPerson(
                f'Both {path.name} and a flag set "{name}", which the encryption uses',
                f"{root.engine.version()} takes no flag for it when it applies a plan, so it would use the "
                "file's value. Set it in one place, or upgrade to OpenTofu 1.11.",
            )
