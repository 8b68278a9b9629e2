"""The plans that come before a probe, where a waiting provider would turn to another cluster."""

import signal
from collections.abc import Mapping

from tfstage.catalog.variables import PROVIDER_VARIABLES
from tfstage.engine.client import Planned
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.request import Request
from tfstage.planner.configuration.fallbacks import at_risk, refuse_overridden, without_fallbacks
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import observe
from tfstage.planner.facts.unsettled import would_fall_back
from tfstage.planner.schedule.extra_plans import reading_request
from tfstage.run.observer.probe import run_probe
from tfstage.run.roots.root import Root
from tfstage.run.session import Session


def hiding_for(session: Session, root: Root, request: Request) -> Mapping[str, str]:
    """The variables for a round's plans that are only read, so that no credentials go to another server.

    What each such provider reads is planned by itself first. Only if that leaves the provider waiting is its
    fallback hidden, so a plan that is applied has the user's own environment.
    """
    topology, env, planned = root.topology, root.engine.env, dict[Request, Planned]()
    if (
        any(map(env.get, PROVIDER_VARIABLES.values()))
        and (lock := root.folder / ".terraform.lock.hcl").is_file()
    ):
        refuse_overridden(topology, env, lock.read_text(errors="replace"))
    for provider in at_risk(topology, env):
        if session.head_start:
            session.head_start[1].tell(signal.SIGINT)
            session.head_start[1].wait()
            session.head_start = None
        stored = root.stored()
        reading = request._replace(
            mode="refresh-only" if request.mode == "refresh-only" else "normal",
            targets=reading_request(stored, [provider]).targets,
            excludes=(),
        )
        if reading not in planned:
            planned[reading] = run_probe(session, root, reading)
        plan = planned[reading]
        if plan.log.errors and not plan.written:
            raise EngineFailed(plan.log.errors, plan.log.warnings)
        facts = Facts(topology, request, observe(plan.json, plan.log), stored.state)
        if would_fall_back(facts, provider):
            return without_fallbacks(topology, provider, env, plan.json.variable_values())
    return {}
