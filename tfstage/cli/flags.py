"""Terraform's flag syntax: one dash or two, `-name=value` or `-name value`, and the last one wins."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tfstage.engine.request import Flags, Mode, Request
from tfstage.errors import TfstageError
from tfstage.run.options import Command, Options, Own

_TAKES_A_VALUE = frozenset({
    "var", "var-file", "target", "target-file", "exclude", "exclude-file", "replace", "lock-timeout",
    "parallelism", "state", "state-out", "backup", "out", "generate-config-out", "json-into", "deprecation",
    "invoke",
})  # fmt: skip
_SWITCHES = frozenset({
    "auto-approve", "destroy", "refresh", "refresh-only", "lock", "input", "no-color", "compact-warnings",
    "json", "detailed-exitcode", "concise", "consolidate-warnings", "consolidate-errors", "show-sensitive",
    "suppress-forget-errors",
})  # fmt: skip
_ONLY_FOR = {
    "out": ("plan",),
    "detailed-exitcode": ("plan",),
    "generate-config-out": ("plan",),
    "auto-approve": ("apply", "destroy", "adopt", "rollback", "restore"),
}
# The options that app.py declares for plan, apply and destroy, and whether each takes a value.
OWN_OPTIONS = {
    "--allow-replace": True, "--on-replace": True, "--max-duration": True, "--report": True, "--stages": True,
    "--root": True, "--jobs": True, "--adopt": False, "--fail-fast": False, "--verbose": False,
    "--keep-load-balancers": False, "--until": True,
}  # fmt: skip
_TRUE, _FALSE = ("1", "t", "T", "true", "TRUE", "True"), ("0", "f", "F", "false", "FALSE", "False")


class Flag(NamedTuple):
    name: str
    value: str | None

    def __str__(self) -> str:
        return f"-{self.name}" if self.value is None else f"-{self.name}={self.value}"


def flags_of(command: str) -> list[str]:
    return [
        f"-{name}"
        for name in sorted(_TAKES_A_VALUE | _SWITCHES)
        if command in _ONLY_FOR.get(name, (command,))
    ]


def split_own(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split a command's words into tfstage's own options and the engine's words."""
    own, others, rest = list[str](), list[str](), iter(words)
    for word in rest:
        name, equals, _ = word.partition("=")
        takes_a_value = OWN_OPTIONS.get(name, word.startswith("-") and name.lstrip("-") in _TAKES_A_VALUE)
        side = own if name in OWN_OPTIONS else others
        side.append(word)
        if takes_a_value and not equals:
            side.extend(islice(rest, 1))
    return own, others


def split_flags(words: Sequence[str], *, operands: int) -> tuple[list[Flag], list[str]]:
    """Split words into the flags, in order, and the other words.

    An unknown flag takes the next word as its value, unless that may be one of the last `operands` words.
    """
    flags, rest = [], list(reversed(words))
    while rest and rest[-1].startswith("-") and rest[-1] != "-":
        word = rest.pop()
        if word == "--":
            break
        name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
        if not equals and name in _TAKES_A_VALUE and not rest:
            raise TfstageError(f"The flag -{name} needs a value", f"Write -{name}=VALUE.")
        guessed = name not in _SWITCHES and len(rest) > operands and not rest[-1].startswith("-")
        if equals:
            flags.append(Flag(name, value))
        elif name in _TAKES_A_VALUE or guessed:
            flags.append(Flag(name, rest.pop()))
        else:
            flags.append(Flag(name, None))
    return flags, rest[::-1]


def from_environment(command: str, environ: Mapping[str, str]) -> list[str]:
    """Return the words of TF_CLI_ARGS_command, then those of TF_CLI_ARGS.

    That is the order in which the engine puts them before typed flags.
    """
    words = []
    for name in (f"TF_CLI_ARGS_{command}", "TF_CLI_ARGS"):
        try:
            words += shlex.split(environ.get(name, ""))
        except ValueError as error:
            raise TfstageError(f"Cannot read {name}", f"{error}. Quote it as in a shell.") from None
    return words


def with_added_flags(environ: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """Return the environment with a root's own TF_CLI_ARGS appended, so that they win over the run's."""
    return {**environ, **{name: f"{environ.get(name, '')} {words}" for name, words in added.items()}}


def parse_options(
    command: Command,
    words: Sequence[str],
    environ: Mapping[str, str],
    *,
    chdir: str = "",
    own: Own | None = None,
) -> tuple[Options, list[str]]:
    """Parse the engine's flags, and return the options and the words that are not flags."""
    most = {"apply": 1, "adopt": 2, "rollback": 1, "restore": 1}.get(command, 0)
    flags, operands = split_flags([*from_environment(command, environ), *words], operands=most)
    if len(operands) > most:
        raise TfstageError(
            "Too many command line arguments",
            f"{operands[most]!r} is not expected. Put flags first, and name a folder with -chdir=DIR.",
        )
    for flag in flags:
        if command not in _ONLY_FOR.get(flag.name, (command,)):
            raise TfstageError(
                f"flag provided but not defined: -{flag.name}",
                f"It is a flag of `{_ONLY_FOR[flag.name][0]}`.",
            )

    def values(name: str) -> Iterator[str]:
        return (flag.value or "" for flag in flags if flag.name == name)

    def last(name: str) -> str:
        return ["", *values(name)][-1]

    def switch(name: str, default: bool = False) -> bool:
        return [default, *(_truth(flag) for flag in flags if flag.name == name)][-1]

    def given(*names: str) -> tuple[str, ...]:
        return tuple(str(flag) for flag in flags if flag.name in names)

    def addresses(name: str) -> tuple[str, ...]:
        return (
            *values(name),
            *(line for file in values(f"{name}-file") for line in _lines(Path(chdir, file))),
        )

    plan_file = operands[0] if command == "apply" and operands else ""
    request = Request(
        _mode(command, switch("destroy"), switch("refresh-only")),
        addresses("target"),
        addresses("exclude"),
        tuple(values("replace")),
        switch("refresh", True),
    )
    unknown = tuple(str(flag) for flag in flags if flag.name not in _TAKES_A_VALUE | _SWITCHES)
    options = Options(
        command,
        Request() if plan_file else request,
        Flags(
            variables=given("var", "var-file"),
            locking=given("lock", "lock-timeout"),
            walking=given("parallelism", "deprecation", "consolidate-warnings", "consolidate-errors"),
            planning=(*given("concise", "show-sensitive"), *unknown),
            invokes=tuple(values("invoke")),
            unknown=tuple(word.partition("=")[0] for word in unknown),
            applying=(*given("suppress-forget-errors"), *(unknown if plan_file else ())),
            showing=given("show-sensitive"),
            state=last("state"),
            state_out=last("state-out"),
            backup=last("backup"),
            chdir=chdir,
            locks=switch("lock", True),
            lock_timeout=last("lock-timeout") or "0s",
        ),
        own or Own(),
        engine_words=tuple(words),
        plan_file=plan_file,
        out=last("out"),
        generate_config_out=last("generate-config-out"),
        auto_approve=switch("auto-approve"),
        input=switch("input", environ.get("TF_INPUT") not in _FALSE) and not switch("json"),
        color=not (switch("no-color") or environ.get("NO_COLOR")),
        json=switch("json"),
        json_into=last("json-into"),
        compact_warnings=switch("compact-warnings"),
        concise=switch("concise"),
        detailed_exitcode=switch("detailed-exitcode"),
    )
    _check(options)
    return options, operands


def _check(options: Options) -> None:
    request = options.request
    if (
        options.json
        and options.command not in ("plan", "status")
        and not (options.auto_approve or options.plan_file)
    ):
        raise TfstageError(
            "Plan file or auto-approve required",
            "-json cannot ask for approval. Add -auto-approve, or apply a saved plan.",
        )
    if options.json and options.json_into:
        raise TfstageError("-json and -json-into cannot be used together", "Choose one of them.")
    if request.mode == "refresh-only" and not request.refresh:
        raise TfstageError("Incompatible refresh options", "-refresh-only does nothing with -refresh=false.")
    if request.mode != "normal" and request.replaces:
        raise TfstageError(
            "Unsupported plan mode", "-replace cannot be used to destroy, or with -refresh-only."
        )


def _mode(command: str, destroy: bool, refresh_only: bool) -> Mode:
    if command == "destroy" and (destroy or refresh_only):
        raise TfstageError("Invalid mode option", "`destroy` takes neither -destroy nor -refresh-only.")
    if destroy and refresh_only:
        raise TfstageError("Incompatible plan mode options", "Choose either -destroy or -refresh-only.")
    if destroy or command == "destroy":
        return "destroy"
    return "refresh-only" if refresh_only else "normal"


def _truth(flag: Flag) -> bool:
    if flag.value is not None and flag.value not in (*_TRUE, *_FALSE):
        raise TfstageError(f"Invalid value {flag.value!r} for -{flag.name}", "Write true or false.")
    return flag.value not in _FALSE


def _lines(path: Path) -> list[str]:
    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, UnicodeError) as error:
        raise TfstageError(
            f"Cannot read the addresses in {path}", f"{getattr(error, 'strerror', error)}. Check the file."
        ) from None
    return [line for line in lines if line and not line.startswith("#")]
