"""The user's own command, as it is to be run next."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from tfstage.engine.request import assignment, is_var, is_var_file
from tfstage.errors import TfstageError
from tfstage.graph.address import Address
from tfstage.planner.hosts.consent import allows
from tfstage.run.roots.printed_commands import without_secrets
from tfstage.run.roots.root import Root
from tfstage.run.run import Run

_AUTO_APPROVE = re.compile(r"--?auto-approve(=.*)?")


def typed_words(run: Run) -> list[str]:
    """The words of the user's command without secrets.

    For a saved plan, those of the command that made it.
    """
    return _safe(run, run.session.planned_with or run.session.options.typed)


def again(run: Run, more: Sequence[str] = (), *, review: bool = False, without: Collection[str] = ()) -> str:
    """The user's command with `more`, and with only the replacements that are still due.

    With `review` it is the `plan` for that command.
    """
    options, roots = run.session.options, run.roots.values()
    command, typed = options.command, options.typed
    spent = bool(options.plan_file) and (any(root.history.wrote for root in roots) or not more)
    if spent:
        mode = ["-destroy"] if any(root.request.mode == "destroy" for root in roots) else []
        unknown = ("plan", *run.commands.shared, *mode, f"-out={options.plan_file}")
        command, typed = "plan", tuple(run.session.planned_with) or unknown
        more = [word for word in more if word != "--adopt"]
    words = _safe(run, typed[typed.index(command) + 1 :])
    rest = [word for word in words if word not in without and not _is_spent(run, word)]
    if review and command in ("apply", "destroy"):
        rest = [word for word in rest if not _AUTO_APPROVE.fullmatch(word)]
        if command == "destroy":
            rest.insert(0, "-destroy")
        command = "plan"
    due = [_replace_flag(root.name, address) for root in roots for address in _replacements_to_repeat(root)]
    return run.commands.exactly(command, *more, *(due if spent or not options.plan_file else ()), *rest)


def _replacements_to_repeat(root: Root) -> list[str]:
    """The addresses that the next command needs -replace for.

    These are the user's own that are still to do, and the hosts that are still to be rerun. The journal has
    all others, but no consent to lose a host.
    """
    touched = root.history.touched
    hosts = [str(a) for a in root.history.rerun_hosts if root.topology.is_host(a) and str(a) not in touched]
    return list(dict.fromkeys([*root.request.replaces, *sorted(hosts)]))


def without_flags(run: Run, names: Collection[str]) -> str:
    given = (word for word in typed_words(run) if word.startswith("-"))
    return again(run, without=[word for word in given if f"-{word.lstrip('-').partition('=')[0]}" in names])


def apply_the_plan(run: Run) -> str:
    """The command that applies the saved plan, with the variables that it may not hold or that open it."""
    roots = run.roots.values()
    unsaved = {
        name for root in roots for name, v in root.topology.variables.items() if v.ephemeral or v.const
    }
    every = any(root.encrypted for root in roots)

    def is_needed(word: str) -> bool:
        if is_var_file(word):
            return every or bool(unsaved)
        if is_var(word):
            return every or assignment(word)[0] in unsaved
        return True

    out = run.session.options.out
    return run.commands.exactly("apply", *filter(is_needed, run.commands.shared), out)


def _safe(run: Run, words: Sequence[str]) -> list[str]:
    return list(without_secrets(words, [root.topology for root in run.roots.values()]))


def _is_spent(run: Run, word: str) -> bool:
    """Whether a flag has done its work. Consent to lose a host would otherwise cover the next one."""
    flag, _, pattern = word.partition("=")
    if flag == "--allow-replace" and any(root.history.wrote for root in run.roots.values()):
        with suppress(TfstageError):
            return not any(
                allows(pattern, root.name, address.unparked)
                for root in run.roots.values()
                for address in root.stored().objects.keys() - root.new_hosts
            )
    return flag == "-replace"


def _replace_flag(root: str, address: Address | str) -> str:
    return f"-replace={'' if root == '.' else f'{root}:'}{address}"
