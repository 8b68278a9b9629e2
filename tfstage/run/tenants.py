"""What passes between roots: outputs, and the fate of a host that another root lives in."""

import msgspec

from tfstage.engine.events import Output
from tfstage.engine.plan import decode
from tfstage.errors import TfstageError
from tfstage.graph.address import Address
from tfstage.planner.endpoints import host_endpoints
from tfstage.planner.losses import Loss, Tenancy
from tfstage.planner.roots import tenancy
from tfstage.planner.survey import Inventory, Landlord
from tfstage.run.root import Root

INPUTS_FILE = "inputs.tfvars.json"


class NotApplied(TfstageError):
    """A root reads an output of one that has no state."""


def tenancies(root: Root, host: Address) -> list[Tenancy]:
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


def losses_around(root: Root) -> list[tuple[Loss, Tenancy]]:
    """The lost hosts, in other roots, that this one lives in."""
    losses = (loss for peer in root.peers.values() if peer.round for loss in peer.round.course.losses)
    return [(loss, tenant) for loss in losses for tenant in loss.tenants if tenant.root == root.name]


def find_landlord(root: Root) -> Landlord | None:
    if not root.home:
        return None
    owner, pattern = root.peers[root.home[0]], root.home[1]
    survey = owner.round.survey if owner.round and not owner.ledger.wrote else None
    hosts = (survey.stored if survey else Inventory(owner.topology, owner.engine.state())).matching(pattern)
    return Landlord(
        owner.name,
        pattern,
        tuple(endpoint for host in hosts for endpoint in host_endpoints(host)),
        owner.topology.settings_of(pattern).ready,
        gone=bool(survey and hosts)
        and all(survey and host.address in survey.probe.vanished for host in hosts),
    )


def pass_inputs(root: Root) -> None:
    """Values go in a private file, with their types, and never on a command line."""
    if not root.settings.inputs:
        return
    values = {}
    for variable, source in root.settings.inputs.items():
        outputs = outputs_of(root.peers[source.root])
        if outputs is None:
            raise NotApplied(
                f"{source.root}.{source.output} does not exist yet",
                f'The root "{root.name}" needs that output. Apply "{source.root}" first.',
            )
        output = outputs.get(source.output, Output())  # a null output is not stored
        values[variable] = output.value
        if output.sensitive:
            root.session.secrets.add(decode(output.value))
    root.private_file(INPUTS_FILE, msgspec.json.encode(values))


def outputs_of(root: Root) -> dict[str, Output] | None:
    """As stored now. None if the root has no state."""
    with root.lock:
        embedded = root.round.probe.embedded if root.round and not root.ledger.wrote else None
        if embedded and embedded.outputs:
            return embedded.outputs
        state = root.known or root.engine.state()
        return state.outputs if state.outputs or state.resources else None
