"""HCP Terraform's remote execution, where plans are made on another machine and cannot be staged."""

import re

from tfstage.engine.client import Planned
from tfstage.errors import NeedsPerson
from tfstage.run.options import Options
from tfstage.run.roots.root import Root

_REFUSAL = re.compile(
    r"sav(ing|ed) .*plan|plan.* not allowed|run variables are currently not supported", re.I
)


class HandOver(Exception):
    """The engine is to run the user's command itself."""


def check_local(root: Root, options: Options, probe: Planned) -> None:
    if root.topology.graph.backend.type not in ("cloud", "remote") or not _ran_remotely(probe):
        return
    if root.consent.policy:
        raise NeedsPerson(
            "The policy cannot judge remote runs",
            "This workspace executes remotely, on HCP Terraform or Terraform Enterprise, where tfstage "
            "cannot read its plans.\nSet its execution mode to local, or remove `policy` from stages.yaml.",
        )
    dependent = sorted(provider for provider in root.topology.links if root.topology.served.get(provider))
    speculative = options.command == "plan" and not options.out  # it is never applied, so it can do no harm
    if root.name == "." and options.command != "adopt" and (speculative or not dependent):
        staging = (
            f"tfstage cannot stage remote runs, and {', '.join(dependent)} may need that" if dependent else ""
        )
        root.view.note(
            f"This workspace executes remotely, so the engine runs the command itself. {staging}".strip()
        )
        raise HandOver
    why = f"{', '.join(dependent)} must wait for resources" if dependent else "this run reads each plan"
    raise NeedsPerson(
        "tfstage cannot stage remote runs",
        f"This workspace executes remotely, on HCP Terraform or Terraform Enterprise, and {why}.\n"
        "Set its execution mode to local, which keeps the state there, or use the engine with -target.",
    )


def _ran_remotely(probe: Planned) -> bool:
    if any(_REFUSAL.search(error.summary) for error in probe.log.errors):
        return True
    with probe.file.open("rb") as file:
        return b'"remote_plan_format"' in file.read(200)
