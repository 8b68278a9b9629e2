"""What stops a run before it destroys a host or its contents."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfstage.catalog.hosts import host_type
from tfstage.changes import Problem
from tfstage.engine.state import Instance
from tfstage.errors import Refused
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.facts.items import forcing
from tfstage.planner.hosts.losses import Loss
from tfstage.settings.model import OnReplace
from tfstage.words import counted, listed

_ROOT = re.compile(r"([\w.-]+):(.*)", re.S)


class Consent(NamedTuple):
    """What the user has said about losing hosts."""

    root: str = "."
    allow_replace: tuple[str, ...] = ()
    on_replace: OnReplace | None = None
    unattended: bool = False
    replaces: tuple[str, ...] = ()  # the user's own -replace; one that tfstage carries over is no consent


class NotAllowed(Refused):
    """An unattended run would lose live hosts."""

    def __init__(self, summary: str, detail: str, flags: Sequence[str]) -> None:
        super().__init__(summary, detail)
        self.flags = flags


def mode_of(inputs: PlanningInputs, loss: Loss, consent: Consent) -> OnReplace:
    configured = inputs.topology.settings_of(loss.host).on_replace
    return "refuse" if configured == "refuse" else consent.on_replace or configured or "recreate"


def check_losses(inputs: PlanningInputs, losses: Sequence[Loss], consent: Consent) -> None:
    for loss in losses:
        if loss.returns and loss.population and not inputs.request.refresh:
            raise Refused(
                f"-refresh=false cannot be used when {loss.host} is rebuilt",
                f"Only a refresh finds what the new {loss.noun} lacks. Run without -refresh=false.",
            )
        if not loss.live:
            continue
        if mode_of(inputs, loss, consent) == "refuse":
            raise Refused(
                f"{loss.host} must not be replaced",
                f"{_headline(loss)}, and on_replace is refuse. Undo the change, or that setting.",
            )
        check_protection(inputs.stored, [inputs.stored.objects[loss.host], *loss.contents, *loss.blind])
        for tenant in loss.tenants:
            check_protection(tenant.stored, [*tenant.contents, *tenant.blind])
    unasked = [loss for loss in losses if _needs_consent(loss, consent)]
    if unasked and consent.unattended:
        flags = [f"--allow-replace={loss.host}" for loss in unasked]
        lines = "\n".join(
            f"{_headline(loss)}: {loss.host}, with {counted(loss.population, 'resource')}."
            for loss in unasked
        )
        raise NotAllowed(
            f"An unattended run does not destroy a live {unasked[0].noun} unasked",
            f"{lines}\n\nUndo the change or, if you mean it, add {_shown(flags)}",
            flags,
        )


def check_protection(stored: Inventory, doomed: Iterable[Instance]) -> None:
    """Read from the files and the state, because a failed probe reports neither."""
    nodes = stored.topology.graph.nodes
    protected = {}
    for instance in doomed:
        known = host_type(instance.address.type)
        for path in known.protection if known else ():
            if attribute(instance, path) is True:
                raise Refused(
                    f"{instance.address} has deletion protection",
                    f"Undo the change, or set {path} = false and apply that alone first.",
                )
        if (node := nodes.get(instance.address.block)) and node.prevent_destroy:
            protected[f"{instance.address} ({node.place})"] = node
    if protected:
        raise Refused(
            "This run would destroy resources that have prevent_destroy",
            f"{listed(protected)}\n\nUndo the change, or remove prevent_destroy from their lifecycle blocks.",
        )


def loss_warnings(losses: Sequence[Loss], consent: Consent) -> list[Problem]:
    warnings = []
    for loss in losses:
        if not loss.population or (loss.how == "absent" and any(other.unlinked for other in losses)):
            continue
        detail = "Volume data and objects that Terraform does not manage will not come back."
        if _needs_consent(loss, consent):
            detail += f"\nTo go ahead unattended, add {_shown([f'--allow-replace={loss.host}'])}"
        warnings.append(Problem("warning", _headline(loss), detail, str(loss.host)))
    return warnings


def allows(pattern: str, root: str, host: Address) -> bool:
    """The pattern may leave out instance keys, use `*`, and start with `ROOT:`."""
    if prefixed := _ROOT.fullmatch(pattern):
        if prefixed[1] != root:
            return False
        pattern = prefixed[2]
    if "*" not in pattern:
        return parse_address(pattern).matches(host)
    expression = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.S)
    return any(expression.fullmatch(text) for text in (str(host), str(host._replace(key=None)), host.block))


def root_named_by(pattern: str) -> str | None:
    """Also checks the pattern's syntax."""
    prefixed = _ROOT.fullmatch(pattern)
    if "*" not in pattern:
        parse_address(prefixed[2] if prefixed else pattern)
    return prefixed[1] if prefixed else None


def _needs_consent(loss: Loss, consent: Consent) -> bool:
    tainted = loss.change is not None and loss.change.action_reason == "replace_because_tainted"
    named = str(loss.host) in consent.replaces
    allowed = any(allows(pattern, consent.root, loss.host) for pattern in consent.allow_replace)
    return loss.live and bool(loss.population) and not (tainted or named or allowed)


def _headline(loss: Loss) -> str:
    if loss.how == "absent":
        return f"{loss.host} is a new {loss.noun}, so what the state has in the old one is created again"
    if not loss.live:
        return f"The {loss.noun} {loss.host} no longer exists, and nor does what was in it"
    names = forcing(loss.change) if loss.change else ""
    cause = (
        f"Changing {names}"
        if names
        else f"{'Deleting' if loss.how == 'deleted' else 'Replacing'} {loss.host}"
    )
    return f"{cause} destroys a live {loss.noun} and everything in it"


def _shown(flags: Sequence[str]) -> str:
    return " ".join(
        f"{name}={shlex.quote(value)}" for name, _, value in (flag.partition("=") for flag in flags)
    )
