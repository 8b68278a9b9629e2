"""Looks at a root that is to be destroyed."""

from tfstage.catalog.signatures import Cause, classify
from tfstage.changes import address_of
from tfstage.engine.client import Planned
from tfstage.engine.events import Diagnostic
from tfstage.engine.request import Request
from tfstage.errors import Refused
from tfstage.graph.address import Address
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.items import items_of_plan
from tfstage.planner.hosts.guards import check_protection
from tfstage.planner.hosts.losses import ContentsInRoot
from tfstage.planner.hosts.reachability import reachability_checks
from tfstage.planner.stages import destroying
from tfstage.planner.stages.round import RoundPlan, Step
from tfstage.run.probe import observation, run_probe
from tfstage.run.progress import Round
from tfstage.run.root import Root
from tfstage.run.surveying import raise_for, survey_of
from tfstage.run.tenants import tenancies


def look_to_destroy(root: Root, request: Request) -> Round:
    def outsiders(host: Address) -> list[ContentsInRoot]:
        return [tenancy for tenancy in tenancies(root, host) if _stays(root.peers[tenancy.root])]

    if not _needs_stages(root):
        probe = run_probe(root, request)
        if not any(map(_is_curable, probe.log.errors)):
            return plain_destroy(root, probe)
    blind = request._replace(refresh=False)
    probe = run_probe(root, Request("refresh-only") if request.refresh else blind)
    inputs = survey_of(root, probe, request)
    if not destroying.restore_files_first(inputs):  # else the errors are from a missing file
        raise_for(root, inputs, destroying.fatal_errors(inputs) if request.refresh else inputs.probe.errors)
    if inputs.narrowed:
        inputs.lookahead = observation(root, root.engine.plan(blind)) if request.refresh else inputs.probe
    course = destroying.restore_files_first(inputs) or destroying.plan_destroy(inputs, outsiders)
    found = Round(course, probe, inputs)
    try:
        check_protection(inputs.stored, destroying.doomed_objects(inputs).values())
        for step in (step for step in course.steps if step.root):
            other = Inventory(root.peers[step.root].topology, root.peers[step.root].state())
            check_protection(other, (other.objects[address_of(item)] for item in step.items))
    except Refused as error:
        found.refusal = error
    return found


def plain_destroy(root: Root, probe: Planned) -> Round:
    inputs = survey_of(root, probe.checked(), probe.request)
    doomed = {address for address, _ in inputs.probe.pending}
    check_protection(
        inputs.stored, (found for address, found in inputs.stored.objects.items() if address in doomed)
    )
    step = Step("infrastructure", probe.request, items_of_plan(inputs.probe.plan))
    course = RoundPlan([step], final=True, checks=reachability_checks(inputs, doomed | inputs.probe.vanished))
    return Round(course, probe, inputs, {probe.request: probe})


def _stays(tenant: Root) -> bool:
    """Whether the run leaves some of a root that lives in this one."""
    return not tenant.selected or tenant.request.narrowed


def _needs_stages(root: Root) -> bool:
    if root.home or any(map(_stays, root.tenants)):
        return True
    topology = root.topology
    return bool(topology.hosts or topology.links) and destroying.needs_stages(
        Inventory(topology, root.state())
    )


def _is_curable(error: Diagnostic) -> bool:
    """`plan -destroy` first runs a normal plan, whose errors a destroy can do without."""
    half_known = error.summary.startswith("Provider configuration")
    return half_known or classify(error.summary, error.detail).cause in (
        Cause.UNCONFIGURED,
        Cause.UNKNOWN_KEYS,
        Cause.MISSING_CRD,
    )
