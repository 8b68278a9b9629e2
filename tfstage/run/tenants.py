"""What passes between roots: outputs, and the fate of a host that another root lives in."""

import msgspec

from tfstage.changes import address_of
from tfstage.engine.events import Output
from tfstage.engine.plan import decode
from tfstage.engine.request import Request
from tfstage.errors import TfstageError
from tfstage.graph.address import Address
from tfstage.planner.facts.inputs import ExternalHost
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.disposal import refuse_impostors
from tfstage.planner.hosts.endpoints import host_endpoints
from tfstage.planner.hosts.losses import ContentsInRoot, Loss
from tfstage.planner.roots import is_inside, tenancy
from tfstage.planner.stages.round import RoundPlan
from tfstage.run.probe import observation
from tfstage.run.root import Root
from tfstage.words import listed

INPUTS_FILE = "inputs.tfvars.json"


class NotApplied(TfstageError):
    """A root needs an output or a host that another root has not made yet."""


def tenancies(root: Root, host: Address) -> list[ContentsInRoot]:
    """What lives in a host, in other roots; then what lives in that."""
    found = []
    for tenant in root.tenants:
        if tenant.home and tenant.home[1].matches(host):
            with tenant.lock:
                found.append(tenancy(tenant.name, tenant.topology, tenant.engine.state(), host))
            found += [
                inner for instance in found[-1].contents for inner in tenancies(tenant, instance.address)
            ]
    return found


def losses_around(root: Root) -> list[tuple[Loss, ContentsInRoot]]:
    """The lost hosts, in other roots, that this one lives in."""
    losses = (loss for peer in root.peers.values() if peer.round for loss in peer.round.course.losses)
    return [(loss, tenant) for loss in losses for tenant in loss.tenants if tenant.root == root.name]


def find_landlord(root: Root) -> ExternalHost | None:
    if not root.home:
        return None
    owner, pattern = root.peers[root.home[0]], root.home[1]
    inputs = owner.round.inputs if owner.round and not owner.progress.wrote else None
    hosts = (inputs.stored if inputs else Inventory(owner.topology, owner.engine.state())).matching(pattern)
    return ExternalHost(
        owner.name,
        pattern,
        tuple(endpoint for host in hosts for endpoint in host_endpoints(host)),
        owner.topology.settings_of(pattern).ready,
        gone=bool(inputs and hosts)
        and all(inputs and host.address in inputs.probe.vanished for host in hosts),
    )


def pass_inputs(root: Root) -> None:
    """Values go in a private file, with their types, and never on a command line."""
    if not root.settings.inputs:
        return
    values = {}
    for variable, source in root.settings.inputs.items():
        output = _output(root.peers[source.root], source.output)
        if output is None:
            raise NotApplied(
                f"{source.root}.{source.output} does not exist yet",
                f'The root "{root.name}" needs that output. Apply "{source.root}" first.',
            )
        values[variable] = output.value
        if output.sensitive:
            root.session.secrets.add(decode(output.value))
    root.private_file(INPUTS_FILE, msgspec.json.encode(values))


def check_home(root: Root, course: RoundPlan) -> None:
    """Nothing is put into a host that does not exist, and nothing drained from the wrong one."""
    for step in course.steps:
        if step.root and step.request:
            tenant = root.peers[step.root]
            pass_inputs(tenant)
            inspection = tenant.engine.plan(Request("refresh-only", step.request.targets), "-lock=false")
            refuse_impostors(observation(tenant, inspection), [address_of(item) for item in step.items])
    if not root.home:
        return
    owner, host, nodes = root.peers[root.home[0]], root.home[1], root.topology.graph.nodes
    built = [address_of(item) for step in course.steps for item in step.items if item.action == "create"]
    inside = [
        str(a) for a in built if a.block in nodes and is_inside(host, a, nodes[nodes[a.block].provider].type)
    ]
    if inside and not Inventory(owner.topology, owner.engine.state()).matching(host):
        raise NotApplied(
            f"{owner.name}:{host} does not exist",
            f'The root "{root.name}" lives in it, and would create:\n\n{listed(inside)}\n\n'
            f'Apply "{owner.name}" first, or switch these off too.',
        )


def _output(root: Root, name: str) -> Output | None:
    """As it is stored now, or None if it has never been applied."""
    with root.lock:
        embedded = root.round.probe.embedded if root.round and not root.progress.wrote else None
        stored = embedded.outputs if embedded else root.state().outputs
        if name in stored:
            return stored[name]
        if root.record.status == "applied":
            return Output()
        # A state leaves out a null output, so only a plan tells it from one that is still to come.
        if not root.state().resources and not stored:
            return None
        pass_inputs(root)
        planned = root.engine.plan(Request(refresh=False), "-lock=false").log.outputs
        return Output() if name in planned and planned[name].action == "noop" else None
