"""What the user asked for."""

from pathlib import Path
from typing import Literal, NamedTuple

from tfstage.engine.request import Flags, Request
from tfstage.report.files import ReportTarget
from tfstage.settings.model import OnReplace

Command = Literal["plan", "apply", "destroy", "adopt", "init"]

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


class Options(NamedTuple):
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

    @property
    def folder(self) -> Path:
        return Path(self.flags.chdir or ".")
