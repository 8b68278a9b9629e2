"""The root modules of a run, as the rules see them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from tfstage.commands import Commands
from tfstage.engine.request import Request
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import closure
from tfstage.planner.configuration.relations import Relations
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.facts.phase import Phase
from tfstage.planner.history import History
from tfstage.planner.hosts.consent import Consent
from tfstage.settings.model import RootSettings

Manner = Literal["prompt", "auto", "saved"]


@dataclass(frozen=True, eq=False)
class RootModule:
    """What was read and asked for when a root was opened, and what the run has done there since."""

    settings: RootSettings
    topology: Topology
    relations: Relations
    consent: Consent
    manner: Manner  # how its changes are approved
    commands: Commands
    history: History

    @property
    def name(self) -> str:
        return self.topology.root

    @property
    def request(self) -> Request:
        """The user's request, without the replacements that are done, and with what the run has parked."""
        request = self.consent.request
        if request.targets:
            parked = sorted(str(address.parked) for address in self.history.parked)
            request = request._replace(targets=(*request.targets, *parked))
        touched = self.history.touched if request.replaces else ()
        spelt = (str(parse_address(text)) for text in request.replaces)
        return request._replace(replaces=tuple(text for text in spelt if text not in touched))

    @property
    def new_hosts(self) -> set[Address]:
        """The hosts that this run has made."""
        return set(filter(self.topology.is_host, self.history.created))


Member = TypeVar("Member", bound=RootModule, covariant=True)


class Roots(Generic[Member]):
    """The roots of one command, each after those that it needs. A lone root is named "."."""

    def __init__(self) -> None:
        self.roots: dict[str, Member] = {}
        self.left_out: set[str] = set()  # only read, or changed for the sake of a selected root

    @property
    def selected(self) -> list[Member]:
        return [root for name, root in self.roots.items() if name not in self.left_out]

    def tenants_of(self, *names: str) -> list[Member]:
        """The roots that live in the named ones, directly or not, outermost first."""
        inside: dict[str, list[str]] = {}
        for root in self.roots.values():
            if root.relations.home:
                inside.setdefault(root.relations.home.root, []).append(root.name)
        found = closure((tenant for name in names for tenant in inside.get(name, ())), inside)
        return [root for name, root in self.roots.items() if name in found]

    def roots_after(self, name: str) -> list[Member]:
        """The roots that need this one, directly or not."""
        return [other for other in self.roots.values() if name in other.relations.after]

    def has_changed_before(self, name: str) -> bool:
        """Whether this run has changed an early stage of a root, or any root that it needs."""
        root = self.roots[name]
        needed = (self.roots[other] for other in root.relations.after)
        return root.history.has_changed_an_early_stage or any(other.history.stages for other in needed)

    def until_now(self, name: str) -> Phase:
        """The last phase of an upgrade that a root may do before other roots have had their turn."""
        if self.tenants_of(name):
            return Phase.FILL
        return Phase.SWITCH if self.roots_after(name) else Phase.RETIRE

    def run_until(self, name: str) -> Phase:
        """The last phase that this run may do in a root. Each phase needs all of the roots that take part."""
        root, tenants = self.roots[name], self.tenants_of(name)
        if tenants and not self._are_whole([root, *tenants]):
            return Phase.FILL
        return Phase.RETIRE if self._are_whole([root, *self.roots_after(name)]) else Phase.SWITCH

    def _are_whole(self, roots: Iterable[RootModule]) -> bool:
        return not any(root.name in self.left_out or root.consent.request.narrowed for root in roots)


AllRoots = Roots[RootModule]
