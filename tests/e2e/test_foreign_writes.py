"""Someone else writes the state while a run is under way. The run stops, and their work stays."""

import copy
import itertools
import json

import pytest

from tests.lab.engines import all_engines_if_exhaustive, on_engine
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE
from tests.lab.plain import (
    BOOTSTRAP,
    CLUSTER,
    CONTENTS,
    LINK,
    OLD,
    RENAMED,
    THEIRS,
    TWO_STAGES,
    colleague,
    deploy,
    stored,
    stored_ids,
)
from tests.lab.reasons import FOREIGN_WRITE
from tests.lab.staged import ENCRYPTION

APPLY = ("apply", "-auto-approve")
LIMIT = 'resource "terraform_data" "limit" { input = "low" }\n'


def after_each_write(project, action, *args):
    """Repeat an apply from one state. `action` runs after its first write, then after its second, and so on.

    Yields the output of each run in which more was to be written.
    """
    backend, start, outputs = project.cloud.backend, copy.deepcopy(project.cloud.states), []
    serve = backend.route
    for nth in itertools.count(1):
        seen, results = [], []

        def route(method, *rest, nth=nth, seen=seen, results=results):
            reply = serve(method, *rest)
            seen.append(method)
            writes = [m for m, _ in itertools.groupby(m for m in seen if m in ("POST", "UNLOCK"))].count(
                "POST"
            )
            if method == "UNLOCK" and writes == nth and not results:
                results.append(False)
                results[0] = action()
            return reply

        backend.states.clear()
        backend.states.update(copy.deepcopy(start))
        backend.route = route
        outputs.append(project.apply(*args, expect=None))
        backend.route = serve
        assert all(results), "the colleague's command failed"
        if "Apply complete!" in outputs[-1]:
            assert nth > 1, "the run went on after a write that was not its own"
            return
        assert FOREIGN_WRITE in outputs[-1]
        assert "Next: tfstage plan" in outputs[-1]
        yield outputs[-1]


@all_engines_if_exhaustive
def test_an_object_that_is_made_after_any_write_of_a_replacement_stays(project):
    project.remote_state()
    project.write("stages.yaml", LINK)
    deploy(project, text := CLUSTER + CONTENTS + BOOTSTRAP)
    theirs = colleague(project, text + THEIRS, *APPLY, "-target=terraform_data.theirs")

    for output in after_each_write(project, theirs, ALLOW_STAND_IN, ELSEWHERE):
        assert "terraform_data.theirs" in output
        assert "theirs" in stored(project)


def test_an_object_that_is_made_after_the_moves_stays(project):
    project.remote_state()
    deploy(project, OLD)
    theirs = colleague(project, THEIRS, *APPLY, "-target=terraform_data.theirs")
    project.write("main.tf", RENAMED + TWO_STAGES)

    assert [("theirs" in stored(project)) for _ in after_each_write(project, theirs)] == [True, True]


@pytest.mark.parametrize(("engine", "encrypted"), [("terraform", False), ("tofu", True)])
def test_an_update_in_place_is_not_overwritten(project, encrypted):
    project.env |= {"TF_ENCRYPTION": ENCRYPTION} if encrypted else {}
    project.remote_state()
    deploy(project, LIMIT)
    theirs = colleague(project, LIMIT.replace("low", "high"), *APPLY, "-target=terraform_data.limit")
    project.write("main.tf", LIMIT + TWO_STAGES)

    assert ["high" in json.dumps(stored(project)["limit"]) for _ in after_each_write(project, theirs)] == [
        True
    ]


@pytest.mark.parametrize("command", [("destroy", "-auto-approve"), ("taint", "terraform_data.zone")], ids=str)
def test_a_write_to_the_stages_own_objects_is_noticed_too(project, command):
    project.remote_state()
    deploy(project, "")
    project.write("main.tf", TWO_STAGES)
    theirs = colleague(project, TWO_STAGES, *command)

    assert ["terraform_data.zone" in output for output in after_each_write(project, theirs)] == [True]


@on_engine("terraform", "tofu")
def test_what_is_destroyed_while_an_edit_waits_for_the_lock_does_not_come_back(project):
    project.remote_state()
    deploy(project, OLD)
    destroy = colleague(project, OLD, "destroy", "-auto-approve")
    project.write("main.tf", RENAMED + TWO_STAGES)
    backend, locks = project.cloud.backend, []
    serve = backend.route

    def held_for_the_edit(method, *rest):
        locks.extend([method] * (method == "LOCK"))
        if method == "LOCK" and len(locks) == 2:
            assert destroy()
            return 423, {"ID": "colleague", "Operation": "destroy"}
        return serve(method, *rest)

    backend.route = held_for_the_edit
    project.apply("-lock-timeout=60s", fails=FOREIGN_WRITE)
    assert stored(project) == {}


def test_an_edit_waits_for_a_lock_that_is_released_without_a_write(project):
    project.remote_state()
    project.write("stages.yaml", "retry: {attempts: 1}")
    before = deploy(project, OLD)
    project.write("main.tf", RENAMED + TWO_STAGES)
    backend, locks = project.cloud.backend, []
    serve = backend.route

    def held_once(method, *rest):
        locks.extend([method] * (method == "LOCK"))
        return (423, {"ID": "reader"}) if method == "LOCK" and len(locks) == 2 else serve(method, *rest)

    backend.route = held_once
    project.apply("-lock-timeout=60s")
    assert stored_ids(project)["new"] == before["old"]
