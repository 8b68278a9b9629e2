"""Generated root modules and plans, against an oracle that knows only the generated edges."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.planner.rounds import REPLACE, actions, made_up, schedule_of
from tfstage.graph.address import parse_address
from tfstage.graph.load import load_graph
from tfstage.graph.model import closure
from tfstage.planner.configuration.declared import build_topology
from tfstage.settings.model import Settings

SEEDED = settings(derandomize=True, deadline=None, max_examples=120, database=None)


class Root(NamedTuple):
    text: str
    needs: dict[str, set[str]]  # a release needs its cluster
    homes: dict[str, str]
    planned: dict[str, str]


@st.composite
def roots(draw):
    text, needs, homes, planned, clusters = [], {}, {}, {}, []
    for number in range(draw(st.integers(3, 9))):
        kinds = ["aws_eks_cluster", "aws_iam_role", "helm_release", "helm_release"]
        kind = draw(st.sampled_from(kinds)) if clusters else kinds[0]
        name = f"{kind}.r{number}"
        earlier = sorted(draw(st.sets(st.sampled_from(list(needs)), max_size=2))) if needs else []
        body = [f"{draw(st.sampled_from(['depends_on', 'input']))} = [{', '.join(earlier)}]"]
        needs[name] = set(earlier)
        if kind == "aws_eks_cluster":
            clusters.append(name)
            text.append(f'provider "helm" {{\n alias = "r{number}"\n host = {name}.endpoint\n}}')
        elif kind == "helm_release":
            homes[name] = draw(st.sampled_from(clusters))
            needs[name].add(homes[name])
            body.append(f"provider = helm.{homes[name].partition('.')[2]}")
        text.append("\n".join([f'resource "{kind}" "r{number}" {{', *body, "}"]))
        planned[name] = draw(st.sampled_from(["create", REPLACE, "update", "no-op", "create delete"]))
    return Root("\n".join(text), needs, homes, planned)


def plan(root):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.tf").write_text(root.text)
        stored = [name for name, action in root.planned.items() if action != "create"]
        return schedule_of(
            made_up(build_topology(load_graph(Path(folder)), Settings()), stored, root.planned)
        )


@SEEDED
@given(roots())
def test_a_stage_never_reaches_what_waits_and_the_preview_leaves_nothing_out(root):
    unconnected = {release for release, cluster in root.homes.items() if "create" in root.planned[cluster]}

    found = plan(root)

    assert found.final == (not unconnected)
    (stage,) = [step for step in found.steps if step.request.mode == "normal"]
    assert bool(stage.request.targets) == bool(unconnected)
    reached = closure((parse_address(target).block for target in stage.request.targets), root.needs)
    assert reached.isdisjoint(unconnected)
    assert reached.isdisjoint(stage.deferred)
    shown = {address for part in (*found.steps, *found.later) for address in actions(part)}
    assert shown >= {name for name, action in root.planned.items() if action != "no-op"}
