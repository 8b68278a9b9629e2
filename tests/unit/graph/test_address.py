import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.errors import TfstageError
from tfstage.graph.address import Address, ModuleCall, parse_address

QUICK = settings(derandomize=True, max_examples=150, deadline=None, database=None)

names = st.sampled_from(["a", "b-2", "_c", "café", "module", "data", "resource"])
keys = st.none() | st.integers(0, 10**6) | st.text('ab."\\[]${%*\n\t \0é\u2028\U000e0001', max_size=6)
modules = st.lists(st.builds(ModuleCall, names, keys), max_size=3).map(tuple)
resources = st.builds("{}x_y.{}".format, st.sampled_from(["", "data.", "ephemeral."]), names)
addresses = st.builds(Address, modules, resources, keys) | modules.filter(bool).map(Address)


@QUICK
@given(addresses)
def test_an_address_parses_back_to_itself(address):
    assert parse_address(str(address)) == address


@QUICK
@given(addresses)
def test_an_address_is_within_itself_and_its_block(address):
    block = parse_address(address.block)
    assert address.contains(address)
    assert block.matches(address)
    assert not block.keys


@QUICK
@given(st.lists(st.sampled_from(["module", "data", "a", ".", ".", "[", "]", '"', "\\", "0", "*", " "])))
def test_any_text_is_an_address_or_a_clear_error(parts):
    try:
        address = parse_address("".join(parts))
    except TfstageError as error:
        assert "is not a resource address" in error.summary
    else:
        assert parse_address(str(address)) == address


@pytest.mark.parametrize(
    ("target", "other", "contains", "matches"),
    [
        ("x.y", "x.y[0]", True, True),
        ("x.y[0]", 'x.y["0"]', False, False),
        ("x.y", "x.yz", False, False),
        ("x.y", "module.m.x.y", False, False),
        ("module.m", 'module.m["a"].module.n.x.y', True, True),
        ("module.m.x.y", "module.m[0].x.y", False, True),
        ("module.m[1]", "module.m[0].x.y", False, False),
    ],
)
def test_containment(target, other, contains, matches):
    assert parse_address(target).contains(parse_address(other)) is contains
    assert parse_address(target).matches(parse_address(other)) is matches


@pytest.mark.parametrize("text", ["", "x", "x.y.", "x.y.z", "x[0].y", "x.y[a]", "x.y[*]", "data.x"])
def test_what_is_not_an_address(text):
    with pytest.raises(TfstageError, match="is not a resource address"):
        parse_address(text)
