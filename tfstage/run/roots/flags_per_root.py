"""Each root's share of the flags that were given for all of them."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tfstage.engine.request import (
    Flags,
    Request,
    anchored,
    assignment,
    is_var_file,
    var_file_flag,
    var_file_in,
)
from tfstage.engine.scratch import private_file
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.planner.configuration.relations import RootFiles
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.hosts.consent import root_named_by
from tfstage.run.options import Options
from tfstage.settings.model import RootSettings, Settings
from tfstage.words import suggest

INPUTS_FILE = "inputs.tfvars.json"


def check_shared(options: Options, settings: Settings, roots: Sequence[Topology]) -> None:
    """Stop for a flag that no root would get, or that one root's `env` cannot have to itself."""
    flags, request = options.flags, options.request
    if flags.state or flags.state_out or flags.backup or options.generate_config_out:
        raise TfstageError(
            "-state, -state-out, -backup and -generate-config-out cannot be used with several roots",
            "Use -chdir to run in one root's folder.",
        )
    declared = {variable for root in roots for variable in root.variables}
    for name, _ in map(assignment, flags.variables):
        if name and name not in declared:
            raise TfstageError(f'No root declares the variable "{name}"', suggest(name, declared))
    for text in (*request.targets, *request.excludes, *request.replaces, *flags.invokes):
        if not any(_address_in(root, text) for root in roots):
            raise TfstageError(
                f"No root has {text}", "For one that has left the configuration, write ROOT:ADDRESS."
            )
    for name, given in settings.roots.items():
        for index, file in enumerate(given.var_files):
            if not file.is_file():
                keys = ("roots", name, "var_files", index)
                raise settings.error(keys, f"There is no file {file}", "It is relative to the root's folder.")
        own = options.with_flags_from(given.env).run_wide if name in (options.own.roots or [name]) else {}
        if differing := [flag for flag, value in own.items() if value != options.run_wide[flag]]:
            raise settings.error(
                ("roots", name, "env"),
                f'The TF_CLI_ARGS of the root "{name}" hold {differing[0]}, which concerns the whole run',
                "One root can have its own -var, -var-file, -lock, -lock-timeout and -parallelism. Give the "
                "others on the command line, where an address may start with ROOT:",
            )


def request_for(request: Request, root: Topology) -> Request:
    """One root's share of a request. An address goes to each root that has it, or with `ROOT:` to one."""
    if root.root == ".":
        return request
    targets, excludes, replaces = (
        tuple(filter(None, (_address_in(root, text) for text in texts)))
        for texts in (request.targets, request.excludes, request.replaces)
    )
    return request._replace(targets=targets, excludes=excludes, replaces=replaces)


def flags_for(options: Options, files: RootFiles) -> Flags:
    """One root's share of the flags.

    A -var goes to each root that declares it. The TF_CLI_ARGS in a root's `env` go to that root.
    """
    if files.topology.root == ".":
        return options.flags
    flags, variables = options.with_flags_from(files.settings.env).flags, []
    own = Counter(flags.variables) - Counter(options.flags.variables)
    for word in flags.variables:
        shared = own[word] <= 0
        own[word] -= 1
        if is_var_file(word) and not shared:  # the engine would look in the root's folder
            path = files.settings.path / var_file_in(word)
            variables.append(var_file_flag(os.path.relpath(path, options.folder)))
        elif is_var_file(word) or not shared or assignment(word)[0] in files.topology.variables:
            variables.append(word)
    invokes = filter(None, (_address_in(files.topology, text) for text in flags.invokes))
    return flags._replace(variables=tuple(variables), chdir="", invokes=tuple(invokes))


def unknown_flags(options: Options, settings: Settings) -> tuple[str, ...]:
    """The names of the flags that tfstage does not know, in any root.

    All roots count, since one may live in the host that another loses.
    """
    every = (options, *(options.with_flags_from(given.env) for given in settings.roots.values()))
    return tuple(dict.fromkeys(name for one in every for name in one.flags.unknown))


def engine_flags(flags: Flags, folder: Path, given: RootSettings, scratch: Path) -> Flags:
    """The flags for a root's engine, with the root's variable files and inputs added.

    The user's variables come last, and so win over a root's files and inputs.
    """
    files = [*given.var_files, *([private_file(scratch / INPUTS_FILE, b"{}")] if given.inputs else [])]
    words = (*map(var_file_flag, files), *(anchored(word, folder) for word in flags.variables))
    return flags._replace(variables=words)


def _address_in(root: Topology, text: str) -> str:
    if named := root_named_by(text):
        return text.partition(":")[2] if named == root.root else ""
    return text if parse_address(text).block in root.graph.nodes else ""
