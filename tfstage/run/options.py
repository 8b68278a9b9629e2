"""What the user asked for."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple, cast, get_args

from tfstage.engine.request import Flags, Request
from tfstage.report.files import ReportTarget
from tfstage.settings.model import OnReplace, Until

Reported = Literal["plan", "apply", "destroy", "adopt", "rollback"]
Command = Reported | Literal["init", "validate", "show", "restore", "status"]

DEFAULT_JOBS = 4


class Own(NamedTuple):
    """tfstage's own options, which have two dashes."""

    stages: str = ""
    roots: tuple[str, ...] = ()
    reports: tuple[ReportTarget, ...] = ()
    verbose: bool = False
    allow_replace: tuple[str, ...] = ()
    on_replace: OnReplace | None = None
    adopt: bool = False
    jobs: int = DEFAULT_JOBS
    fail_fast: bool = False
    max_duration: float | None = None
    taint: bool = False
    keep_load_balancers: bool = False
    until: Until | None = None


class Options(NamedTuple):
    """One command line, read."""

    command: Command
    request: Request = Request()
    flags: Flags = Flags()
    own: Own = Own()
    typed: tuple[str, ...] = ()  # every word after the program's name
    engine_words: tuple[str, ...] = ()  # those after the command that are not tfstage's own
    plan_file: str = ""
    out: str = ""
    generate_config_out: str = ""
    auto_approve: bool = False
    input: bool = True
    color: bool = True
    json: bool = False
    json_into: str = ""
    compact_warnings: bool = False
    concise: bool = False
    detailed_exitcode: bool = False
    reread: Callable[[Mapping[str, str]], "Options"] | None = None  # with these TF_CLI_ARGS added

    @property
    def folder(self) -> Path:
        return Path(self.flags.chdir or ".")

    @property
    def makes_plans(self) -> bool:
        return self.command in ("plan", "apply", "destroy", "adopt")

    @property
    def reported_as(self) -> Reported:
        """The command in the run's record. One that writes no report ends as quietly as a plan."""
        return cast(Reported, self.command) if self.command in get_args(Reported) else "plan"

    @property
    def run_wide(self) -> dict[str, object]:
        """The options that cannot differ from one root to another, by flag."""
        request, flags = self.request, self.flags
        return {
            "-destroy or -refresh-only": request.mode, "-refresh": request.refresh,
            "-target": request.targets, "-exclude": request.excludes, "-replace": request.replaces,
            "a saved plan": self.plan_file, "-auto-approve": self.auto_approve, "-out": self.out,
            "-json": self.json, "-json-into": self.json_into, "-detailed-exitcode": self.detailed_exitcode,
            "-state": flags.state, "-state-out": flags.state_out, "-backup": flags.backup,
            "-generate-config-out": self.generate_config_out,
        }  # fmt: skip

    def with_flags_from(self, env: Mapping[str, str]) -> "Options":
        """These options as they are for a root with this `env` in stages.yaml."""
        added = {name: words for name, words in env.items() if name.startswith("TF_CLI_ARGS")}
        return self.reread(added) if added and self.reread else self
