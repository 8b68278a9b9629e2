"""What a preview says about the hosts that a run loses."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from tfstage.changes import Problem
from tfstage.commands import Commands
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import forcing
from tfstage.planner.hosts.candidates import settling_for
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import noun_of_hosts, parked_hosts
from tfstage.planner.hosts.standing import called
from tfstage.words import listed


def loss_warnings(losses: Sequence[Loss], consent: Consent) -> Iterator[Problem]:
    for loss in losses:
        if loss.how == "absent" and any(other.unlinked for other in losses):
            continue
        if loss.population or (loss.live and loss.is_inhabited):
            detail = "Volume data and objects that Terraform does not manage will not come back."
            if loss.parked:
                old = called(loss.own.stored.objects[loss.host], loss.noun)
                detail += f"\nUntil the last stage, {old} serves."
            elif loss.name_is_taken:
                detail += (
                    f"\nThe new {loss.noun} needs the old one's name, so that is deleted first. "
                    "There is a gap, which a new name avoids."
                )
            elif loss.how == "deleted" and loss.returns and loss.own.stored.objects[loss.host].created_first:
                detail += (
                    "\nIt is deleted first, despite create_before_destroy, since its successor has another "
                    "address. If that is only a rename, add a `moved` block."
                )
            if consent.is_missing_for(loss):
                detail += f"\nTo go ahead unattended, add {allow_flags([loss])}"
            if settling := settling_of(loss):
                detail += f"\n\n{settling}"
            yield Problem("warning", headline(loss), detail, str(loss.host))
        if loss.parked and loss.own.stored.topology.settings_of(loss.host).before_destroy:
            yield _hook_warning(loss)
        if spared := [part.label(address) for part in loss.parts for address in part.not_rerun]:
            yield Problem(
                "warning",
                f"Some provisioners behind {loss.host} do not run again",
                f"{listed(spared)}\n\nOther resources live in these, so they are never replaced unasked. "
                f"If their work goes with the {loss.noun}, add -replace for them.",
            )


def retiring_warning(loss: Loss) -> Problem:
    detail = "Volume data and objects that Terraform does not manage will not come back."
    detail += "\nAfter that, no rollback is possible."
    return Problem("warning", f"This run deletes {loss.title}", detail, str(loss.home))


def still_parked(stored: Inventory, roots_after: Sequence[str], commands: Commands) -> Problem:
    noun = noun_of_hosts(stored, parked_hosts(stored))
    roots = f", with this root and {', '.join(roots_after)}" if roots_after else ""
    return Problem(
        "warning",
        f"The old {noun} stays, since this run leaves out some of what may still use it",
        f"{listed(map(str, stored.parked))}\n\nTo finish the switch-over and delete it, apply "
        f"without -target or -exclude{roots}:\n  {commands.for_all_roots('apply')}\n"
        "Until then, plain `terraform apply` stops with `Error: Cycle`.",
    )


def _hook_warning(loss: Loss) -> Problem:
    return Problem(
        "warning",
        f"before_destroy of {loss.host} runs when the new {loss.noun} is serving",
        f"By then a kubeconfig or an output names the new {loss.noun}. Check that the command finds the old "
        "one by TFSTAGE_HOST_ID or TFSTAGE_HOST_NAME.",
    )


def settling_of(loss: Loss) -> str:
    """The lines for stages.yaml, if this host or one inside it is only a candidate."""
    return settling_for(loss.own.stored, loss.own.contents, loss.takes(loss.root))


def headline(loss: Loss) -> str:
    if loss.how == "absent":
        return f"{loss.host} is a new {loss.noun}, so what the state has in the old one is created again"
    if not loss.live:
        return f"The {loss.noun} {loss.host} no longer exists, and nor does what was in it"
    names = forcing(loss.change) if loss.change else ""
    verb = "Deleting" if loss.how == "deleted" else "Replacing"
    cause = f"Changing {names}" if names else f"{verb} {loss.host}"
    return f"{cause} destroys a live {loss.noun} and everything in it"


def allow_flags(losses: Iterable[Loss]) -> str:
    return " ".join(f"--allow-replace={shlex.quote(loss.own.label(loss.host))}" for loss in losses)
