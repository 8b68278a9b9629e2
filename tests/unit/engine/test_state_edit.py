"""An edit changes what it names, and loses no object, dependency or private data."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tfstage.engine.journal import PARKED, STOP_MODULE, Mark
from tfstage.engine.state import parse_state
from tfstage.engine.state_edit import StateEdit, edited
from tfstage.errors import TfstageError
from tfstage.graph.address import Address, parse_address

SEEDED = settings(
    derandomize=True,
    deadline=None,
    max_examples=100,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
PLACES = [
    parse_address(f"{module}{resource}{key}")
    for module in ("", "module.m.", 'module.m["a.b"].module.n[0].')
    for resource in ("t.a", "t.b")
    for key in ("", "[0]", '["x"]', '["é \\"q\\""]')
]
BLOCKS = sorted({address.block for address in PLACES})
HUGE = "123456789012345678901234567890.100"  # more than a float holds


@st.composite
def objects(draw):
    """By address and deposed key. Each has an ID of its own."""
    slots = draw(
        st.sets(st.tuples(st.sampled_from(PLACES), st.sampled_from(["", "", "00000001"])), min_size=1)
    )
    return {
        (address, deposed): {
            "schema_version": 2,
            "attributes": {"id": f"id-{number}", "size": "HUGE", "empty": None},
            "sensitive_attributes": [[{"type": "get_attr", "value": "id"}]],
            "private": f"private-{number}",
            "dependencies": sorted(draw(st.sets(st.sampled_from(BLOCKS), min_size=1, max_size=3))),
            "of_a_later_engine": [number],
            **({"deposed": deposed} if deposed else {}),
            **({"status": "tainted"} if draw(st.booleans()) else {}),
        }
        for number, (address, deposed) in enumerate(sorted(slots, key=str))
    }


def document(found):
    resources = {}
    for (address, _), instance in found.items():
        resource = resources.setdefault(
            address._replace(key=None),
            {
                **({"module": str(Address(address.module))} if address.module else {}),
                "mode": "managed",
                "type": address.type,
                "name": address.resource.partition(".")[2],
                "provider": 'provider["example.com/test/t"]',
                "instances": [],
            },
        )
        resource["instances"].append(instance | ({} if address.key is None else {"index_key": address.key}))
    state = {
        "version": 4,
        "lineage": "ours",
        "serial": 7,
        "outputs": {"o": {"value": 1}},
        "check_results": [],
    }
    return json.dumps(state | {"resources": list(resources.values())}).replace('"HUGE"', HUGE).encode()


def read(data):
    """The objects of the next version, once all else is seen to be as it was."""
    state = json.loads(data.replace(HUGE.encode(), b'"HUGE"'))
    resources, found = state.pop("resources"), {}
    assert state == {
        "version": 4,
        "lineage": "ours",
        "serial": 8,
        "outputs": {"o": {"value": 1}},
        "check_results": [],
    }
    for resource in (one for one in resources if one["module"] != STOP_MODULE):
        assert resource["provider"] == 'provider["example.com/test/t"]'
        whole = parse_address(
            ".".join(filter(None, [resource["module"], resource["type"], resource["name"]]))
        )
        for instance in resource["instances"]:
            slot = whole._replace(key=instance.pop("index_key")), instance.get("deposed", "")
            assert slot not in found
            found[slot] = instance
    return found


def some(data, found):
    return data.draw(st.sets(st.sampled_from(sorted({address for address, _ in found}, key=str))))


def without(instance, key):
    return {name: value for name, value in instance.items() if name != key}


@SEEDED
@given(objects(), st.data())
def test_a_taint_marks_the_current_objects_that_it_names(found, data):
    named = some(data, found)

    assert read(edited(document(found), StateEdit(taints=named))) == {
        (address, deposed): one | ({"status": "tainted"} if address in named and not deposed else {})
        for (address, deposed), one in found.items()
    }


@SEEDED
@given(objects(), st.data())
def test_parking_moves_current_objects_and_restoring_them_undoes_it(found, data):
    named = {address for address in some(data, found) if (address, "") in found}

    parked = read(edited(document(found), StateEdit(parks=named)))
    back = read(edited(document(parked), StateEdit(restores=[address.parked for address in named])))

    assert parked.keys() == {(a.parked if a in named and not key else a, key) for a, key in found}
    assert {address for (address, _), one in parked.items() if str(PARKED) in one["dependencies"]} == {
        address.parked for address in named
    }
    assert back == found


@pytest.mark.parametrize(
    ("kind", "stop", "has_stop"),
    [("replace", "", True), ("replace", "lift", False), ("tainted", "", False), ("cause", "update", False)],
)
def test_the_stop_is_there_just_while_a_plain_run_could_do_harm(kind, stop, has_stop):
    address, mark = parse_address("t.a"), Mark(kind, "1")
    before = document({(address, ""): {"dependencies": ["t.b"]}})

    marked = edited(before, StateEdit(marks={address: [mark]}, stop=stop))

    (instance,) = parse_state(marked).instances()
    assert (parse_state(marked).has_stop, instance.marks, instance.dependencies) == (
        has_stop,
        (mark,),
        ("t.b",),
    )
    unmarked = edited(marked, StateEdit(unmarks=[mark]))
    assert json.loads(unmarked)["resources"] == json.loads(edited(before, StateEdit()))["resources"]


def test_a_journal_of_a_later_version_is_refused():
    later = document({(parse_address("t.a"), ""): {"dependencies": [str(PARKED).replace("_1.", "_2.")]}})

    with pytest.raises(TfstageError, match="A newer tfstage has left an unfinished run"):
        list(parse_state(later).instances())


@SEEDED
@given(objects(), st.data())
def test_an_untaint_clears_the_current_objects_that_it_names(found, data):
    named = some(data, found)

    assert read(edited(document(found), StateEdit(untaints=named))) == {
        (address, deposed): without(one, "status") if address in named and not deposed else one
        for (address, deposed), one in found.items()
    }


@SEEDED
@given(objects(), st.data())
def test_forgetting_removes_only_what_it_names(found, data):
    named = some(data, found)

    after = read(edited(document(found), StateEdit(forgets=named)))

    assert after == {slot: one for slot, one in found.items() if slot[0] not in named}


@SEEDED
@given(objects(), st.permutations(PLACES), st.data())
def test_moves_keep_each_object_and_what_it_must_be_destroyed_before(found, shuffled, data):
    moving = some(data, found)
    free = [place for place in shuffled if place in moving or place not in {address for address, _ in found}]
    moves = dict(zip(sorted(moving, key=str), free, strict=False))

    after = read(edited(document(found), StateEdit(moves=moves)))

    assert {slot: without(one, "dependencies") for slot, one in after.items()} == {
        (moves.get(address, address), deposed): without(one, "dependencies")
        for (address, deposed), one in found.items()
    }
    stored = {address.block for address, _ in found}
    for (address, deposed), one in found.items():
        needed = {moves.get(other, other).block for other, _ in found if other.block in one["dependencies"]}
        kept = after[moves.get(address, address), deposed]["dependencies"]
        assert set(kept) == needed | (set(one["dependencies"]) - stored)


@SEEDED
@given(objects(), objects(), st.data())
def test_an_import_takes_the_named_objects_from_a_plan_and_nothing_else(found, planned, data):
    named = {address for address in some(data, planned) if (address, "") not in found}

    after = read(edited(document(found), StateEdit(imports=named, imported_from=document(planned))))

    assert after == found | {slot: one for slot, one in planned.items() if slot[0] in named and not slot[1]}


def test_two_objects_are_never_put_at_one_address():
    first, second = PLACES[:2]
    found = {(first, ""): {"attributes": {}}, (second, ""): {"attributes": {}}}

    with pytest.raises(TfstageError, match="Two objects would stand at"):
        edited(document(found), StateEdit(moves={first: second}))
