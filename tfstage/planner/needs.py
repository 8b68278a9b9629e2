"""Everything that a rule can ask of the world.

A rule is a generator. It reads nothing by itself, but writes `answer = yield from Need(...)`. The observer
makes the read, and sends the answer in or throws the error in. So a rule depends only on its arguments and on
the answers, and a test can give it recorded ones.
"""

from collections.abc import Callable, Generator, Mapping, Set
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, cast

from tfstage.engine.plan_file import PlanFile
from tfstage.engine.request import Request
from tfstage.errors import TfstageError
from tfstage.graph.address import Address
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation, observe
from tfstage.planner.hosts.inside import ClusterContents, ClusterToScan
from tfstage.planner.hosts.questions import IdentityCheck, ReachabilityCheck, Sighting
from tfstage.planner.review.holding import Reviewed

Answer = TypeVar("Answer")
Rule = Generator["Need[Any]", Any, Answer]


@dataclass(frozen=True)
class Need(Generic[Answer]):
    """One read, about one root."""

    root: str

    def __iter__(self) -> Rule[Answer]:
        answer: Answer = yield self
        return answer


@dataclass(frozen=True)
class Probe(Need[PlanFile]):
    """A new plan that starts a round. What was observed of the root and its tenants before is forgotten."""

    request: Request


@dataclass(frozen=True)
class PlanOf(Need[PlanFile]):
    """A plan of the state as it is now. One that has been made since the last write serves again."""

    request: Request
    to_apply: bool = True  # Otherwise it is only read, and takes no lock.


@dataclass(frozen=True)
class ImportPlan(Need[PlanFile]):
    """A plan that imports these objects. Unlike `terraform import`, it configures no other provider."""

    ids: Mapping[Address, str]


class NoShadow(TfstageError):
    """The shadow of a root module cannot be made."""


@dataclass(frozen=True)
class LiveHostPlan(Need[tuple[PlanFile, Set[str]]]):
    """A plan in a shadow, where these providers keep today's connection. It is read, and never applied.

    The answer also has the providers that could not be given their whole connection.
    """

    providers: Set[str]
    request: Request
    unblocked: Set[str] = frozenset()  # data sources and module calls that lose their depends_on there


class ChartTemplate(NamedTuple):
    """A `helm_template` to add beside a provider's block."""

    provider: str
    provider_key: str  # such as `["eu"]`, where OpenTofu's provider has for_each
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class ChartPlan(Need[PlanFile]):
    """A plan in a shadow, where these Helm providers render their charts. It is read, and never applied.

    The providers of the round's live-host plan keep today's connection here too.
    """

    providers: Set[str]
    request: Request
    templates: Mapping[str, ChartTemplate]  # by address


@dataclass(frozen=True)
class ValuesOf(Need[Observation]):
    """A plan with its values, which costs a `show -json`."""

    plan: PlanFile


@dataclass(frozen=True)
class StateOf(Need[Inventory]):
    """The root's state as it is now."""


@dataclass(frozen=True)
class HostAnswers(Need[bool]):
    """Whether anything answers at a host's address. The root is the host's."""

    check: ReachabilityCheck


@dataclass(frozen=True)
class AskCluster(Need[Sighting]):
    """What is at the other end of a provider's connection."""

    check: IdentityCheck


@dataclass(frozen=True)
class AnswersNow(Need[bool]):
    """Whether anything answers at a URL, or at tcp://HOST:PORT. The answer is not kept."""

    url: str


@dataclass(frozen=True)
class KindsServed(Need[Set[str] | None]):
    """The kinds that a provider's cluster serves in an API group now. None if it cannot be asked."""

    provider: str
    group: str


@dataclass(frozen=True)
class LookInside(Need[ClusterContents]):
    """The load balancers, workloads and claims in a cluster."""

    cluster: ClusterToScan


class PolicyVerdict(NamedTuple):
    """What `policy.command` said of a plan."""

    subject: str  # such as "the preview"
    objection: str = ""  # how the command ended, with its output; empty if it passed


@dataclass(frozen=True)
class PolicyOn(Need[PolicyVerdict]):
    """The policy's verdict on a plan or, without one, on the root's preview."""

    plan: PlanFile | None = None
    subject: str = "the preview"


@dataclass(frozen=True)
class ReviewedValues(Need[Reviewed | None]):
    """The values that the root's preview showed. None if it showed none, or came from this very plan."""

    plan: PlanFile | None = None


@dataclass(frozen=True)
class HasWaited(Need[bool]):
    """Whether the run has waited for a person or an apply since a plan was made."""

    plan: PlanFile


def outline_of(root: str, plan: PlanFile) -> Rule[Observation]:
    """What a plan does to each object. It has the values too where the plan's file does not tell."""
    return observe(plan.outline, plan.log) if plan.outline else (yield from ValuesOf(root, plan))


def follow(rule: Rule[Answer], fetch: Callable[[Need[Any]], Any]) -> Answer:
    """Run a rule to its end, with `fetch` for each thing that it needs."""
    try:
        need = next(rule)
        while True:
            try:
                answer = fetch(need)
            except TfstageError as error:
                need = rule.throw(error)
            else:
                need = rule.send(answer)
    except StopIteration as end:
        return cast(Answer, end.value)
