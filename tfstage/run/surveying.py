"""Gathers a inputs from a probe, and raises the errors in one."""

from collections.abc import Sequence

from tfstage.catalog.signatures import Cause, classify
from tfstage.engine.client import EngineFailed, Planned
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Plan
from tfstage.engine.request import Request
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.observation import observe
from tfstage.planner.hosts.contents import contents_by_host
from tfstage.planner.stages.deferral import unrefreshed_manifests
from tfstage.run.checks import way_out
from tfstage.run.probe import observation
from tfstage.run.root import Root
from tfstage.run.tenants import find_landlord


def survey_of(root: Root, probe: Planned, request: Request, sketched: Plan | None = None) -> PlanningInputs:
    if not probe.written:
        probe.checked()
    if not sketched:
        probe.prefetch(json=True)
    state = root.state_behind(probe)
    seen = observe(sketched, probe.log) if sketched else observation(root, probe)
    return PlanningInputs(
        root.topology, request, seen, state, find_landlord(root), root.progress.still_deferred
    )


def raise_for(root: Root, inputs: PlanningInputs, errors: Sequence[Diagnostic]) -> None:
    if not errors:
        return
    failure = EngineFailed(errors)
    failure.refreshed = set(inputs.probe.refreshed)
    causes = (Cause.CONNECTION, Cause.UNCONFIGURED)
    silent = {error.address for error in errors if classify(error.summary, error.detail).cause in causes}
    for host, contents in contents_by_host(inputs).items() if silent else ():
        addresses = [str(instance.address) for instance in contents]
        if silent & {"", *addresses} and inputs.probe.answered.isdisjoint(i.address for i in contents):
            failure.advice.append(
                f"{host} does not answer, so its contents stay in the state.\n{way_out(root, addresses)}"
            )
    no_crd = any(not e.address and classify(e.summary, e.detail).cause is Cause.MISSING_CRD for e in errors)
    if no_crd and (manifests := unrefreshed_manifests(inputs)):
        failure.advice.append(
            "The state has custom resources that cannot be read without their CRD. An apply that installs it "
            f"mends that.\n{way_out(root, map(str, manifests))}"
        )
    raise failure
