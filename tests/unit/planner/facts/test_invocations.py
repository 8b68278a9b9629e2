import pytest

from tfstage.changes import Invocation, Item
from tfstage.engine.events import Log, parse_event
from tfstage.planner.facts.invocations import dropped_invocations, missed_invocations

AFTER_CREATE = Invocation("action.a.b", "t.site", "after_create")


@pytest.mark.parametrize(
    ("planned", "item", "dropped"),
    [
        ([], Item("t.site", "replace"), True),
        ([AFTER_CREATE], Item("t.site", "create"), False),
        ([], Item("t.other", "create"), False),
    ],
)
def test_an_action_is_dropped_only_if_its_trigger_is_planned_without_it(planned, item, dropped):
    assert dropped_invocations([AFTER_CREATE], planned, [item]) == [AFTER_CREATE] * dropped


@pytest.mark.parametrize(("action", "missed"), [("update", True), ("create", False)])
def test_an_update_that_failed_may_have_been_made_and_so_lose_its_action(action, missed):
    log, one = Log(), Invocation("action.a.b", "t.site", f"after_{action}")
    log.add(
        parse_event(
            b'{"type":"apply_start","hook":{"resource":{"addr":"t.site"},"action":"%s"}}' % action.encode()
        )
    )

    assert [found.certain for found in missed_invocations([one], log)] == [False] * missed
