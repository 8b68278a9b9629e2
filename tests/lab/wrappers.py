"""Scripts that stand where the engine does, to watch its calls or to fail as no real one can be made to."""

import fcntl
import json
import shlex
from pathlib import Path

from tests.lab.project import Project

# The engine's path comes from the environment: a script that names this project would be taken for a shim.
_HEAD = r"""#!/usr/bin/env bash
command=version
for word; do [[ $word == -* ]] || { command=$word; break; }; done
exec 8>>"$LAB_LOGS/running" 9>>"$LAB_LOGS/calls"
flock --shared 8
flock 9
echo "$command: ${*//$'\n'/ }" >&9
call=$(wc -l < "$LAB_LOGS/calls")
nth=$(grep -c "^$command:" "$LAB_LOGS/calls")
exec 9>&-
"""


def script(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def wrap_engine(project: Project, before: str = "", after: str = "") -> None:
    """Log each engine call, and run bash before and after it.

    The code may read $command, $call (counted from 1) and $nth (counted among calls of that command).
    """
    run = f'"$LAB_ENGINE" "$@"\nstatus=$?\n{after}\nexit $status' if after else 'exec "$LAB_ENGINE" "$@"'
    path = script(project.scratch / "wrapper/engine", f"{_HEAD}{before}\n{run}\n")
    project.env |= {"LAB_ENGINE": str(project.engine), "TFSTAGE_BINARY": str(path)}


def fake_engine(project: Project, body: str = "exit 1", version: str = "1.15.5") -> None:
    """An engine that tells its version and otherwise runs `body`. No real one is left on PATH."""
    as_json = shlex.quote(json.dumps({"terraform_version": version, "platform": "linux_amd64"}))
    tell = f'if [[ $* == *-json* ]]; then echo {as_json}; else echo "Terraform v{version}"; fi; exit'
    path = script(
        project.scratch / "wrapper/engine", f"{_HEAD}[[ $command != version ]] || {{ {tell}; }}\n{body}\n"
    )
    project.env |= {"TFSTAGE_BINARY": str(path), "PATH": "/usr/bin:/bin"}


def diagnostic(summary: str, detail: str = "", address: str = "") -> str:
    """Bash that prints an error as the engine would, with or without -json."""
    fields = {"severity": "error", "summary": summary, "detail": detail} | (
        {"address": address} if address else {}
    )
    event = {"@level": "error", "@message": f"Error: {summary}", "type": "diagnostic", "diagnostic": fields}
    as_json, as_text = shlex.quote(json.dumps(event)), shlex.quote(f"\nError: {summary}\n\n{detail}")
    return f'if [[ " $* " == *" -json "* ]]; then echo {as_json}; else echo {as_text} >&2; fi'


def hold_applies(project: Project) -> None:
    """Replace `apply` with a wait at the gate that logs each signal to "signals", then fails."""
    wrap_engine(
        project,
        before="""
        if [[ $command == apply ]]; then
          trap 'echo $$ >> "$LAB_LOGS/signals"' INT TERM HUP
          echo $$ >> "$LAB_LOGS/gate"
          until [[ -e $LAB_LOGS/open ]] || ((++i > 2400)); do sleep 0.05; done
          echo $$ >> "$LAB_LOGS/finished"
          exit 1
        fi""",
    )


def calls(project: Project, command: str) -> list[str]:
    """The arguments of each logged call of a command."""
    return [line.partition(": ")[2] for line in project.log("calls") if line.startswith(f"{command}:")]


def wait_for_engines(project: Project) -> None:
    """Return once no wrapped call is running, which matters after their parent was killed."""
    with (project.scratch / "running").open("a") as running:
        fcntl.flock(running, fcntl.LOCK_EX)
