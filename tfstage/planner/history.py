"""What a run has done so far. Events are only ever appended, and every question is answered from them."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple, TypeVar

from msgspec import structs

from tfstage.catalog.signatures import Cause
from tfstage.changes import Invocation, Item, Stage
from tfstage.engine.events import Log, Output
from tfstage.engine.plan import Change
from tfstage.engine.state_edit import StateEdit
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.invocations import completed_invocations, missed_invocations
from tfstage.planner.facts.phase import Phase
from tfstage.planner.hosts.inside import Scan
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.steps import PlanStep, Purpose, Schedule
from tfstage.remains import ClusterObject

Wanted = TypeVar("Wanted")


class Approved(NamedTuple):
    """A person has agreed to these changes: at the prompt, by a saved plan, or with -auto-approve."""

    items: Sequence[Item]
    objects: Sequence[ClusterObject] = ()  # load balancers, ingresses and gateways to delete first
    values: Sequence[Change] = ()  # which stand in for those of the preview


class Permitted(NamedTuple):
    """The gate has let these changes through."""

    items: Sequence[Item]


class Began(NamedTuple):
    """The loop has started on a root."""


class RoundEnded(NamedTuple):
    """All steps of a round are done, or the engine has failed in one."""

    schedule: Schedule
    failed: bool = False


class Wrote(NamedTuple):
    """The state or the infrastructure may have changed."""

    is_saved: bool = True  # false if the engine has left the state in errored.tfstate


class Edited(NamedTuple):
    """tfstage has pushed an edit of the state."""

    change: StateEdit
    purpose: Purpose
    renamed: Mapping[Address, Address] = {}  # the new address of each moved object, by the one that was shown
    set_aside: Set[Address] = frozenset()  # parked objects that are to have no successor
    distant_causes: Mapping[str, Loss] = {}  # by token: lost hosts that are not in this state to carry a mark


class Applied(NamedTuple):
    """The engine has applied a plan, or some of it."""

    step: PlanStep
    items: Sequence[Item]
    log: Log
    invokes: Sequence[Invocation] = ()
    is_last: bool = False

    @property
    def touched(self) -> set[str]:
        return {done.resource.addr for done in self.log.completed}

    def completed(self, action: str) -> set[str]:
        return {done.resource.addr for done in self.log.completed if done.action == action}

    def unfinished(self, action: str) -> set[str]:
        return {
            address for (address, kind), left in self.log.unfinished.items() if left > 0 and kind == action
        }

    @property
    def found_existing(self) -> set[str]:
        return {error.address for error in self.log.errors if error.cause is Cause.EXISTS}


class StageEnded(NamedTuple):
    """A stage has been carried out, as the reports show it."""

    stage: Stage


class OutputsKnown(NamedTuple):
    """The root's outputs after a step."""

    outputs: Mapping[str, Output]


class Adopted(NamedTuple):
    """Objects that existed have been brought into the state."""

    addresses: Set[Address]
    is_own_work: bool = False  # This run's failed create made them.


class StageMended(NamedTuple):
    """All that the last stage failed to create has been adopted."""


class Retried(NamedTuple):
    """A round is tried again."""

    reason: str


class Waited(NamedTuple):
    """A round is tried again after a wait for something that the run has started."""

    what: str
    since: float  # on the monotonic clock


class Scanned(NamedTuple):
    """A cluster that is about to be lost has been looked into."""

    scan: Scan


class HookRan(NamedTuple):
    """A host's before_destroy has run."""

    host: Address


class HostWasReady(NamedTuple):
    """A host has passed its `ready` check."""

    host: Address


RunEvent = (
    Approved | Permitted | Began | RoundEnded | Wrote | Edited | Applied | StageEnded | OutputsKnown
    | Adopted | StageMended | Retried | Waited | Scanned | HookRan | HostWasReady
)  # fmt: skip


class History:
    """One root's view of the events of a run."""

    def __init__(self, root: str = ".", shared: list[tuple[str, RunEvent]] | None = None) -> None:
        """Make one root's view.

        `shared` is the run's one list, in which each event has the name of its root.
        """
        self._root, self._shared = root, [] if shared is None else shared

    def add(self, event: RunEvent) -> None:
        self._shared.append((self._root, event))

    def __iter__(self) -> Iterator[RunEvent]:
        return (event for root, event in self._shared if root == self._root)

    def of(self, kind: type[Wanted]) -> list[Wanted]:
        return [event for event in self if isinstance(event, kind)]

    def last(self, kind: type[Wanted]) -> Wanted | None:
        return next(reversed(self.of(kind)), None)

    @property
    def wrote(self) -> bool:
        return bool(self.of(Wrote))

    @property
    def is_unsaved(self) -> bool:
        return not all(event.is_saved for event in self.of(Wrote))

    @property
    def finished_phase(self) -> Phase | None:
        """The last phase that the root has finished. None unless its last round was a final one."""
        ended = next((e for e in reversed(list(self)) if isinstance(e, Began | RoundEnded)), None)
        if isinstance(ended, RoundEnded) and ended.schedule.final and not ended.failed:
            return ended.schedule.finishes_phase
        return None

    @property
    def rest(self) -> Phase:
        """The phase after which the root's upgrades rest, as its last round has it."""
        ended = self.last(RoundEnded)
        return ended.schedule.rest if ended else Phase.RETIRE

    @property
    def stages(self) -> list[Stage]:
        stages: list[Stage] = []
        for event in self:
            if isinstance(event, StageEnded):
                stages.append(event.stage)
            elif isinstance(event, StageMended) and stages:
                stages[-1] = structs.replace(stages[-1], status="applied")
        return stages

    @property
    def outputs(self) -> Mapping[str, Output]:
        known = self.last(OutputsKnown)
        return known.outputs if known else {}

    @property
    def done(self) -> set[tuple[str, str]]:
        """The addresses and actions that have been applied."""
        done = set[tuple[str, str]]()
        for applied in self.of(Applied):
            created, touched = applied.completed("create"), applied.touched
            for item in applied.items:
                finished = created if item.action == "replace" else touched
                if not applied.log.errors or item.address in finished:
                    done.add((item.address, item.engine_action))
        return done

    @property
    def touched(self) -> set[str]:
        return {address for applied in self.of(Applied) for address in applied.touched}

    @property
    def created(self) -> set[Address]:
        return self.changed("create")

    @property
    def has_changed_an_early_stage(self) -> bool:
        """Whether a host or a CRD may be new, and so may need time."""
        return any(applied.touched and not applied.is_last for applied in self.of(Applied))

    @property
    def half_made(self) -> set[Address]:
        """The objects whose create began, and has neither finished nor been adopted."""
        found = set[Address]()
        for event in self:
            if isinstance(event, Applied):
                found.update(map(parse_address, event.unfinished("create")))
                found.difference_update(map(parse_address, event.completed("create")))
            elif isinstance(event, Adopted):
                found -= event.addresses
        return found

    @property
    def abandoned(self) -> set[Address]:
        """The objects whose create failed for another reason than that they exist."""
        failed = (applied.unfinished("create") - applied.found_existing for applied in self.of(Applied))
        return {parse_address(text) for some in failed for text in some}

    @property
    def parked(self) -> set[Address]:
        """The objects that this run has parked and not put back, by their own addresses."""
        found = set[Address]()
        for edited in self.of(Edited):
            found.update(edited.change.parks)
            found.difference_update(old.unparked for old in edited.change.restores)
        return found

    @property
    def set_aside(self) -> set[Address]:
        """The parked objects that are to have no successor."""
        return self.parked & {address for edited in self.of(Edited) for address in edited.set_aside}

    @property
    def own_moves(self) -> dict[Address, Address]:
        """The moves that this run has made in the state, and not taken back."""
        moves: dict[Address, Address] = {}
        for edited in self.of(Edited):
            if edited.change.moves:
                moves = {} if edited.purpose == "repair" else {**moves, **edited.change.moves}
        return moves

    @property
    def rerun_hosts(self) -> set[Address]:
        """What is to run again for a host that the run has begun to replace. Some of that are hosts too."""
        steps = (applied.step for applied in self.of(Applied) if applied.touched)
        return {instance.address for step in steps for loss in step.lost for instance in loss.own.blind}

    @property
    def still_deferred(self) -> Mapping[str, str]:
        """What waits for the stage that has just failed, with the reason."""
        ended = self.last(RoundEnded)
        return ended.schedule.blockers if ended and ended.failed else {}

    @property
    def retries(self) -> list[str]:
        """The reason for each retry of the current stage."""
        return [event.reason for event in self._of_this_stage() if isinstance(event, Retried)]

    def waits_for(self, what: str) -> list[Waited]:
        """The current stage's waits for one thing."""
        return [event for event in self._of_this_stage() if isinstance(event, Waited) and event.what == what]

    def _of_this_stage(self) -> Iterator[RunEvent]:
        events = list(self)
        ends = (at for at, event in enumerate(events) if isinstance(event, RoundEnded) and not event.failed)
        return iter(events[max(ends, default=0) :])

    def changed(self, *actions: str) -> set[Address]:
        """The objects on which the engine has finished one of these actions."""
        done = (applied.completed(action) for applied in self.of(Applied) for action in actions)
        return {parse_address(text) for some in done for text in some}

    @property
    def scans(self) -> dict[str, Scan]:
        """By the address at which each cluster is deleted."""
        return {event.scan.cluster.loss.deleted_at: event.scan for event in self.of(Scanned)}

    @property
    def missed_actions(self) -> list[Invocation]:
        """The actions that the last apply left undone, and that no later plan holds."""
        applied = self.last(Applied)
        return missed_invocations(applied.invokes, applied.log) if applied else []

    @property
    def premature_actions(self) -> list[Invocation]:
        """The actions that ran before a change which then failed.

        A new plan for that change has them again.
        """
        done = {address for address, _ in self.done}
        failed = (applied.log for applied in self.of(Applied) if applied.log.errors)
        invoked = (one for log in failed for one in completed_invocations(log))
        return [one for one in invoked if one.event.startswith("before") and one.trigger not in done]
