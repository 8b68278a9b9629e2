"""The first plan of a round, and what only trying it can tell: unset variables, and remote execution."""

import re
from collections.abc import Mapping

from tfstage.engine.client import Planned
from tfstage.engine.request import Request
from tfstage.errors import NeedsPerson
from tfstage.graph.model import Node
from tfstage.run.observer.secret_variables import secret_values
from tfstage.run.options import Options
from tfstage.run.prompt import ask
from tfstage.run.roots.root import Root
from tfstage.run.session import Session

_UNSET = "No value for required variable"
_REFUSAL = re.compile(
    r"sav(ing|ed) .*plan|plan.* not allowed|run variables are currently not supported", re.I
)


def run_probe(session: Session, root: Root, request: Request) -> Planned:
    variables = root.topology.variables
    probe = _start(session, root, request)
    if not root.view.has_been_probed and (root.consent.allow_replace or request.replaces or root.encrypted):
        root.state.prefetch()
    session.secrets.add(secret_values(root, {}))
    if _ask_for_variables(session, variables, probe.finished()):
        session.secrets.add(secret_values(root, {}))
        probe = _start(session, root, request).finished()
    root.view.has_been_probed = True
    check_local(root, session.options, probe)
    return probe


def _start(session: Session, root: Root, request: Request) -> Planned:
    """Start a probe, or take over the one that was started early.

    Only the very first may write generated configuration, which the engine does not do twice.
    """
    if head_start := session.head_start:
        session.head_start = None
        return Planned(root.engine, head_start[0], request, head_start[1])
    path = session.options.generate_config_out
    return root.engine.start_plan(
        request, *([f"-generate-config-out={path}"] if path and not root.view.has_been_probed else [])
    )


def _ask_for_variables(session: Session, variables: Mapping[str, Node], probe: Planned) -> bool:
    unset = (re.search(r'variable "([^"]+)"', e.detail) for e in probe.log.errors if e.summary == _UNSET)
    names = sorted(found[1] for found in unset if found and found[1] in variables)
    if not names or not session.options.input:
        return False
    with session.view.lock:
        for name in names:
            variable = variables[name]
            if name not in session.answers:
                answer = ask(session, f"var.{name}", f"  {variable.description}", secret=variable.secret)
                if answer is None:
                    return False
                session.answers[name] = answer
            probe.engine.env[f"TF_VAR_{name}"] = session.answers[name]
    return True


class HandOver(Exception):
    """The engine is to run the user's command itself."""


def check_local(root: Root, options: Options, probe: Planned) -> None:
    """Raise if HCP Terraform made the plan on another machine, where it cannot be staged."""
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
