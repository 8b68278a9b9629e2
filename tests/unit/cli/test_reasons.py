"""The check that every test of a failing command relies on."""

import pytest

from tests.lab.reasons import assert_exit

BOXED = "\x1b[31m╷\x1b[0m\n│ Error: \x1b[1mSaved plan\x1b[0m is\r\n│ stale\n╵\n"


def test_the_words_are_found_through_colour_boxes_and_wrapping():
    assert_exit("apply", 1, BOXED, fails="Saved plan is stale")


@pytest.mark.parametrize(
    ("code", "given", "complaint"),
    [
        (1, {"expect": 1}, "name the reason"),
        (1, {}, "exited 1, not 0"),
        (0, {"fails": "stale"}, "exited 0, not 1"),
        (1, {"fails": "state lock"}, "did not say"),
        (1, {"fails": ""}, "must name a cause"),
        (1, {"fails": "Error:"}, "must name a cause"),
        (1, {"fails": "stale", "expect": None}, "either"),
    ],
)
def test_any_other_ending_fails_the_test(code, given, complaint):
    with pytest.raises(AssertionError, match=complaint):
        assert_exit("apply", code, BOXED, **given)
