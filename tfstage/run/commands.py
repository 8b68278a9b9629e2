"""Commands for the user to run next."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from tfstage.catalog.hosts import is_credential_argument
from tfstage.graph.address import Address
from tfstage.run.root import Root
from tfstage.run.session import Session


def again(session: Session, roots: Sequence[Root], more: Sequence[str] = ()) -> str:
    """The user's command with `more`, and with only the replacements that are still due."""
    options = session.options
    command, typed = options.command, options.typed
    spent = bool(options.plan_file) and (any(root.progress.wrote for root in roots) or not more)
    if spent:
        mode = ["-destroy"] if any(root.request.mode == "destroy" for root in roots) else []
        command, typed = "plan", tuple(session.planned_with) or ("plan", *mode, f"-out={options.plan_file}")
        more = [word for word in more if word != "--adopt"]
    rest = [
        word
        for word in without_secrets(typed[typed.index(command) + 1 :], roots)
        if not word.startswith("-replace=")
    ]
    due = [
        f"-replace={'' if root.name == '.' else f'{root.name}:'}{a}"
        for root in roots
        for a in root.progress.replaces
    ]
    return own_command(session, command, *more, *(due if spent or not options.plan_file else ()), *rest)


def adopt_command(root: Root, address: Address, import_id: str | None, *, taint: bool) -> str:
    variables = without_secrets(root.session.options.flags.variables, [root])
    where = [] if root.name == "." else ["--root", root.name]
    return own_command(
        root.session,
        "adopt",
        *variables,
        *where,
        *(["--taint"] if taint else []),
        str(address),
        import_id or "ID",
    )


def own_command(session: Session, *words: str) -> str:
    chdir = session.options.flags.chdir
    return shlex.join(["tfstage", *([f"-chdir={chdir}"] if chdir else []), *words])


def engine_command(root: Root, *words: str) -> str:
    return f"{root.program} {shlex.join(words)}"


def without_secrets(words: Iterable[str], roots: Sequence[Root]) -> Iterator[str]:
    """Also gives -var and -replace one spelling."""
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if name not in ("-var", "--var", "-replace", "--replace"):
            yield word
            continue
        value = value if equals else next(rest, "")
        yield f"-var={_assignment(value, roots)}" if name.endswith("var") else f"-replace={value}"


def _assignment(text: str, roots: Sequence[Root]) -> str:
    name = text.partition("=")[0]
    declared = [root.variables[name] for root in roots if "topology" in vars(root) if name in root.variables]
    secret = not declared or any(variable.secret for variable in declared)
    return f"{name}=REDACTED" if secret or is_credential_argument(name) or "secret" in name else text
