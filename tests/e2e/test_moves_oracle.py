"""Random `moved` blocks over a random state: tfstage must foresee the moves that the engine makes."""

import json
import random
from itertools import pairwise

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.observe import local_state
from tests.lab.plain import moved
from tfstage.engine.state import parse_state
from tfstage.graph.load import load_graph
from tfstage.planner.facts.moves import pending_moves

NAMES, MODULES = "abcd", "mnop"
COUNTED = 'resource "terraform_data" "{}" {{ count = 2 }}\n'


def chains(chance, ends):
    """Each address is at most one move's source and one's target, in no cycle, as the engine demands."""
    ends = chance.sample(ends, len(ends))
    return [moved(*pair) for pair in pairwise(ends) if chance.random() < 0.55]


def resource_moves(chance, prefix=""):
    whole = [f"{prefix}terraform_data.{name}" for name in NAMES]
    keyed = [f"{text}[{key}]" for text in whole[:3] for key in (0, 1)]
    return chains(chance, whole) * (chance.random() < 0.6) + chains(chance, keyed) * (chance.random() < 0.6)


def compare(project, seeds):
    """Returns how many of the cases moved anything."""
    everything = "".join(map(COUNTED.format, NAMES))
    project.write("m/main.tf", everything)
    project.write(
        "main.tf",
        everything + "".join(f'module "{m}" {{\n source = "./m"\n count = 2\n}}\n' for m in MODULES),
    )
    project.init()
    project.terraform("apply", "-auto-approve")
    full, accepted = local_state(project), 0
    for seed in seeds:
        chance = random.Random(seed)
        modules = {resource.get("module") for resource in full["resources"]}
        kept = {module for module in sorted(modules, key=str) if not module or chance.random() < 0.4}
        resources = [
            resource | {"instances": some}
            for resource in full["resources"]
            if resource.get("module") in kept
            if (some := [one for one in resource["instances"] if chance.random() < 0.4])
        ]
        project.write("terraform.tfstate", json.dumps(full | {"resources": resources}))
        whole = [f"module.{name}" for name in MODULES]
        calls = chains(
            chance, whole if chance.random() < 0.5 else [f"{m}[{k}]" for m in whole[:3] for k in (0, 1)]
        )
        blocks = [*resource_moves(chance), *calls]
        # Only the end of a chain may be declared. Its own moves are inside it.
        last = [name for name in MODULES if not any(f"from = module.{name}" in block for block in calls)]
        declared = "".join(f'module "{name}" {{\n source = "./m"\n count = 2\n}}\n' for name in last)
        project.write("main.tf", declared + "".join(chance.sample(blocks, len(blocks))))
        project.write("m/main.tf", "".join(resource_moves(chance)))
        project.terraform("get")

        output = project.terraform("plan", "-json", "-refresh=false", expect=None)
        assert '"change_summary"' in output or "Cyclic dependency" in output  # which moves nothing
        changes = [event.get("change", {}) for event in map(json.loads, output.splitlines())]
        made = {
            c["previous_resource"]["addr"]: c["resource"]["addr"] for c in changes if "previous_resource" in c
        }
        state = parse_state(project.read("terraform.tfstate").encode())
        foreseen = pending_moves(
            load_graph(project.dir), [instance.address for instance in state.instances()]
        )
        assert {str(old): str(new) for old, new in foreseen.items()} == made, f"seed {seed}"
        accepted += bool(made)
    return accepted


@all_engines_if_exhaustive
def test_some_seeds(project):
    assert compare(project, range(15)) >= 5


@pytest.mark.exhaustive
def test_many_seeds(project):
    assert compare(project, range(15, 400)) >= 150
