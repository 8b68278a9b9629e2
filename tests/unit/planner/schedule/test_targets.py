from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.graph.address import Address, ModuleCall, parse_address
from tfstage.planner.schedule.targets import ARGUMENT_BYTES, batches, collapse

SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)
PATHS = [
    (),
    (ModuleCall("a"),),
    (ModuleCall("ab", 0),),
    (ModuleCall("ab", 1),),
    (ModuleCall("ab", 1), ModuleCall("c", "x.y")),
    (ModuleCall("ab", 0), ModuleCall("c", "z")),
    (ModuleCall("d", "k"), ModuleCall("e")),
]
BLOCKS = [("t.one", None), ("t.many", 0), ("t.many", 1), ("t.keyed", 'q"'), ("t.on", None), ("u.other", None)]
EVERYTHING = [Address(path, *block) for path in PATHS for block in BLOCKS]


def covered(targets):
    return {address for address in EVERYTHING if any(parse_address(t).contains(address) for t in targets)}


@SEEDED
@given(st.sets(st.sampled_from(EVERYTHING), max_size=8), st.booleans())
def test_collapsed_targets_cover_exactly_what_is_wanted(few, inverted):
    wanted = [address for address in EVERYTHING if (address in few) != inverted]

    targets = collapse(wanted, set(EVERYTHING) - set(wanted))

    assert covered(targets) == set(wanted)
    assert len(targets) == len(set(targets)) <= len(wanted)


def test_an_unwanted_block_closes_every_instance_of_its_module():
    wanted = [address for address in EVERYTHING if address.block != "module.ab.t.one"]

    assert covered(collapse(wanted, [parse_address("module.ab.t.one")])) == set(wanted)


def test_many_instances_become_a_block_and_many_blocks_a_module():
    assert collapse([Address((), "t.many", index) for index in range(500)], []) == ["t.many"]
    assert collapse([Address((ModuleCall("m", n % 2),), f"t.r{n}") for n in range(50)], []) == ["module.m"]


@SEEDED
@given(st.lists(st.tuples(st.sampled_from("aé"), st.integers(1, 30_000)), max_size=12))
def test_batches_fit_a_command_line_and_keep_every_argument_in_order(sizes):
    arguments = [letter * size for letter, size in sizes]

    found = list(batches(arguments))

    assert [argument for batch in found for argument in batch] == arguments
    for batch in found:
        assert 0 < sum(len(f"-target={argument}\0".encode()) for argument in batch) <= ARGUMENT_BYTES
