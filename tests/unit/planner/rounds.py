"""Planning facts, from recordings or made up, and the round that the planner makes of one."""

import json
from functools import cache
from pathlib import Path

from msgspec import structs

from tests.lab.project import PARTS
from tfstage.engine.events import Log, parse_event
from tfstage.engine.journal import PARKED
from tfstage.engine.plan import Delta, Plan, parse_plan
from tfstage.engine.request import Request
from tfstage.engine.state import parse_state
from tfstage.graph.address import Address, parse_address
from tfstage.graph.load import load_graph
from tfstage.planner.configuration.declared import build_topology
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import Observation, observe
from tfstage.planner.gate.proofs import questions_of_round
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.round import Round
from tfstage.planner.schedule.schedule import assess, make_schedule
from tfstage.settings.model import Settings

RECORDINGS = Path(__file__).parent / "recordings"
EKS_ROOT = PARTS / "eks"
REPLACE, CREATE_FIRST = "delete create", "create delete"
UNKNOWN = object()


@cache
def _recording(case):
    configuration = EKS_ROOT if case.startswith("eks_") else RECORDINGS / case
    return load_graph(configuration), json.loads((RECORDINGS / case / "engine.json").read_text())


def recorded_state(case):
    return json.dumps(_recording(case)[1]["state"]).encode()


def recorded_log(case, name="probe"):
    log = Log()
    for event in _recording(case)[1][name]["events"]:
        log.add(parse_event(json.dumps(event).encode()))
    return log


def recorded(case, probe="probe", *, hosts=None, **request):
    """`probe` names the recorded plan to start from, and `request` has the user's flags."""
    graph, found = _recording(case)

    def observed(name):
        if name not in found:
            return None
        return observe(parse_plan(json.dumps(found[name]["plan"]).encode()), recorded_log(case, name))

    return Facts(
        build_topology(graph, Settings(hosts=hosts or {})),
        Request(**request),
        observed(probe),
        parse_state(recorded_state(case)),
        config_only=observed("lookahead"),
        old_host=observed("inspection"),
    )


def without_values(plan):
    """The outline that a plan's file would give. One that invokes an action has none."""
    if plan.action_invocations:
        return None

    def bare(change):
        importing = None if change.change.importing is None else {}
        return structs.replace(change, change=Delta(change.change.actions, importing=importing))

    return Plan(
        resource_changes=[*map(bare, plan.resource_changes)], resource_drift=[*map(bare, plan.resource_drift)]
    )


def made_up(topology, stored, actions, *, vanished=(), errors=(), **request):
    """`stored` lists addresses, or maps them to attributes.

    `actions` has the probe's, such as "delete create". It finds the other objects unchanged.
    """
    attributes = stored if isinstance(stored, dict) else {text: {} for text in stored}
    state = {"resources": [_resource(topology.graph, text, values) for text, values in attributes.items()]}
    changes = {text: "no-op" for text in stored if text not in vanished} | actions
    plan = {
        "resource_changes": [_change(text, words) for text, words in changes.items()],
        "resource_drift": [_change(text, "delete") for text in vanished],
    }
    probe = Observation(parse_plan(json.dumps(plan).encode()), errors, list(stored))
    return Facts(topology, Request(**request), probe, parse_state(json.dumps(state).encode()))


def replacement(address, before, order=REPLACE, **changed):
    """A change with values. All of `changed` forces it, and any of that may be UNKNOWN."""
    delta = {
        "actions": order.split(),
        "before": before,
        "after": {key: value for key, value in (before | changed).items() if value is not UNKNOWN},
        "after_unknown": {key: True for key, value in changed.items() if value is UNKNOWN},
        "replace_paths": [[key] for key in changed],
    }
    plan = {"resource_changes": [{"address": address, "change": delta}]}
    return parse_plan(json.dumps(plan).encode()).resource_changes[0]


def with_changes(facts, *changes):
    """Puts these into a made-up probe, in place of what it has for their objects."""
    planned, addresses = facts.probe.plan.resource_changes, {change.address for change in changes}
    planned[:] = [*(change for change in planned if change.address not in addresses), *changes]
    return facts


def schedule_of(facts, **consent):
    found = assess(facts)
    assert not found.deferral.fatal
    return make_schedule(facts, found, Consent(facts.request, **consent))


def actions(stage):
    """Of a step, or of a stage in the preview."""
    return {item.address: item.action for item in stage.items}


def parks(step):
    return set(map(str, step.edit.parks))


def taints(step, root="."):
    return [str(one.address) for one in step.owed.get(root, ()) if one.by_taint]


def carried(step, root="."):
    """What the journal is to have replaced with -replace."""
    return [str(one.address) for one in step.owed.get(root, ()) if not one.by_taint]


def questions(facts, **consent):
    """What is asked before a round's first step: of clusters, and of hosts."""
    return questions_of_round(Round(facts, schedule_of(facts, **consent)))


def addresses(instances):
    return {str(instance.address) for instance in instances}


def _change(text, words):
    return {"address": text, "change": {"actions": words.split()}}


def _resource(graph, text, attributes):
    address = parse_address(text)
    needs = [name for name in graph.upstream([address.block]) - {address.block} if graph.nodes[name].provider]
    needs += [str(PARKED)] if address != address.unparked else []
    return {
        "module": str(Address(address.module)),
        "mode": "managed",
        "type": address.type,
        "name": address.resource.partition(".")[2],
        "provider": f'provider["example.com/test/{address.type.partition("_")[0]}"]',
        "instances": [{"index_key": address.key, "dependencies": sorted(needs), "attributes": attributes}],
    }
