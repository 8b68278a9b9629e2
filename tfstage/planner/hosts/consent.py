"""What the user has said about losing hosts."""

import re
from typing import NamedTuple

from tfstage.engine.request import Request
from tfstage.graph.address import Address, parse_address
from tfstage.planner.hosts.losses import Loss
from tfstage.settings.model import OnReplace, Until

_ROOT = re.compile(r"([\w.-]+):(.*)", re.S)


class Consent(NamedTuple):
    """What a person's command asks for in one root. Nothing that tfstage does by itself adds to it."""

    request: Request = Request()  # a -replace that tfstage carries over is not in it
    allow_replace: tuple[str, ...] = ()
    on_replace: OnReplace | None = None
    unattended: bool = False
    adopt: bool = False
    adopt_tainted: bool = False  # `adopt --taint`
    policy: bool = False  # a policy must pass each plan
    rollback: bool = False
    restore: bool = False
    invokes: bool = False  # -invoke, which runs actions and changes no object
    keep_load_balancers: bool = False
    unknown_flags: tuple[str, ...] = ()  # by name
    until: Until | None = None

    def mode_for(self, loss: Loss) -> OnReplace:
        modes = [given.on_replace for given in loss.own.stored.entries_for(loss.host).values()]
        return "refuse" if "refuse" in modes else next(filter(None, [self.on_replace, *modes]), "recreate")

    def is_missing_for(self, loss: Loss) -> bool:
        """Whether an unattended run lacks consent to a loss, and so must stop.

        A taint counts as consent, so tfstage never taints a host unasked.
        """
        if self.request.mode == "destroy" or not (loss.live and loss.is_inhabited):
            return False
        tainted = loss.change is not None and loss.change.is_for_a_taint
        named = loss.host in map(parse_address, self.request.replaces)
        return not (
            tainted or named or any(allows(text, loss.root, loss.host) for text in self.allow_replace)
        )


def allows(pattern: str, root: str, host: Address) -> bool:
    """Whether a pattern of --allow-replace covers a host.

    The pattern may leave out instance keys, use `*`, and start with `ROOT:`.
    """
    if prefixed := _ROOT.fullmatch(pattern):
        if prefixed[1] != root:
            return False
        pattern = prefixed[2]
    if "*" not in pattern:
        return parse_address(pattern).matches(host)
    expression = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.S)
    return any(expression.fullmatch(text) for text in (str(host), str(host._replace(key=None)), host.block))


def root_named_by(pattern: str) -> str | None:
    """The root in a pattern's `ROOT:` prefix, if it has one. Raise if the pattern's syntax is invalid."""
    prefixed = _ROOT.fullmatch(pattern)
    if "*" not in pattern:
        parse_address(prefixed[2] if prefixed else pattern)
    return prefixed[1] if prefixed else None
