"""Keeps a root's variables as they were when its plan was saved."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from tfstage.engine.plan import Plan, decode
from tfstage.engine.request import anchored, assignment, is_var_file, var_file_flag, var_file_in
from tfstage.engine.scratch import private_file
from tfstage.errors import Refused
from tfstage.graph.syntax.tfvars import assigned_in, automatic_files
from tfstage.run.planfile.format import AGAIN, SavedRoot
from tfstage.run.planfile.held_files import file_digest
from tfstage.run.roots.root import Root


def use_planned_variables(root: Root, plan: Plan, *, check: bool) -> None:
    """Give a root the variable values that a plan has.

    They come last, and so win. Inputs from other roots are passed when they are real. With `check`, a -var
    that gives another value is refused.
    """
    engine, declared = root.engine, root.topology.variables
    values = {
        name: variable.value
        for name, variable in plan.variables.items()
        if name in declared and not declared[name].ephemeral and name not in root.settings.inputs
    }
    if check and (name := _contradicted(root, values)):
        raise Refused(
            f'The saved plan has another value for the variable "{name}"',
            "Leave that -var out, or plan again.",
        )
    file = private_file(engine.scratch / "planned.tfvars.json", msgspec.json.encode(values))
    engine.flags = engine.flags._replace(variables=(*engine.flags.variables, var_file_flag(file)))


def _contradicted(root: Root, planned: Mapping[str, msgspec.Raw]) -> str:
    """The name of a variable whose last flag is a -var with another value than the plan's, or ""."""
    differing = set[str]()
    for word in root.engine.flags.variables:
        name, text = assignment(word)
        if differing and (file := var_file_in(word)):
            differing -= assigned_in(root.folder / file, file)
        elif name in planned and isinstance(value := decode(planned[name]), str) and value != text:
            differing.add(name)
        else:
            differing.discard(name)
    return min(differing, default="")


def unset_ephemeral(root: Root) -> str:
    """The name of a required ephemeral variable that certainly has no value, or "" if there is none.

    With a variable file, only the engine can tell.
    """
    words = root.engine.flags.variables
    files = [word for word in words if is_var_file(word) and str(root.engine.scratch) not in word]
    if files or any(root.folder.glob("*.tfvars*")):
        return ""
    given = {*(assignment(word)[0] for word in words), *root.settings.inputs}
    for name, variable in root.topology.variables.items():
        is_set = name in given or f"TF_VAR_{name}" in root.engine.env
        if variable.ephemeral and variable.required and not is_set:
            return name
    return ""


def save_variables(root: Root, folder: Path, saved: SavedRoot) -> None:
    """Record in `saved` the variables of a root that has no plan to hold them."""
    kept, env = _kept(root), root.engine.env
    saved.environment = {key: env[key] for name in kept if (key := f"TF_VAR_{name}") in env}
    saved.variables = [w for w in root.variable_flags if var_file_in(w) or assignment(w)[0] in kept]
    saved.var_files = _variable_files(root, folder, saved)


def use_saved_variables(root: Root, saved: SavedRoot, folder: Path) -> None:
    engine, files = root.engine, _variable_files(root, folder, saved)
    for name in sorted({*saved.var_files, *files}):
        if files.get(name) != saved.var_files.get(name):
            raise Refused("Saved plan is stale", f"{name} has changed since it was made. {AGAIN}")
    if saved.holds_all_variables:
        _allow_no_others(root, saved, folder)
    engine.env |= saved.environment
    words = (anchored(word, folder) for word in saved.variables)
    engine.flags = engine.flags._replace(variables=(*engine.flags.variables, *words))


def _allow_no_others(root: Root, saved: SavedRoot, folder: Path) -> None:
    """Refuse a flag that sets a variable otherwise than the saved plan did.

    The environment is passed over, as by the engine, except for a variable that would have no value.
    """
    kept = _kept(root)
    for word in root.variable_flags:
        if word in saved.variables:
            continue
        file = var_file_in(word)
        given = assigned_in(folder / file, file) if file else {assignment(word)[0]}
        if unplanned := sorted(given & kept):
            raise Refused(
                f'The saved plan was not made with this value for the variable "{unplanned[0]}"',
                f"Leave {word if file else 'that -var'} out, or plan again.",
            )
    optional = {f"TF_VAR_{name}" for name in kept if not root.topology.variables[name].required}
    root.engine.env = {key: value for key, value in root.engine.env.items() if key not in optional}


def _kept(root: Root) -> set[str]:
    """The variables whose values may be saved.

    Ephemeral values are never saved, nor any where plans are encrypted.
    """
    variables = root.topology.variables
    return {name for name, variable in variables.items() if not (variable.ephemeral or root.encrypted)}


def _variable_files(root: Root, folder: Path, saved: SavedRoot) -> dict[str, str]:
    """A digest of each file that a root takes variables from."""
    paths = [*root.settings.var_files, *automatic_files(root.folder)]
    names = [
        *(os.path.relpath(path, folder) for path in paths),
        *filter(None, map(var_file_in, saved.variables)),
    ]
    return {name: file_digest(folder / name) for name in names}
