import json

import pytest

from tfstage.engine.events import Log, failure, parse_event

PANIC = """
Stack trace from the terraform-provider-azurerm_v1.35.0_x4 plugin:

panic: runtime error: index out of range

goroutine 7 [running]:
main.create(password=hunter2)
"""


def about(kind, key, address, action=""):
    return {"type": kind, key: {"resource": {"addr": address}, "action": action}}


def diagnostic(severity, summary):
    return {"type": "diagnostic", "diagnostic": {"severity": severity, "summary": summary}}


def finished(*events, code=0, stderr=""):
    log = Log()
    for event in events:
        log.add(parse_event(event if isinstance(event, bytes) else json.dumps(event).encode()))
    log.finish(code, stderr)
    return log


def test_a_plan_adds_up_to_whether_it_changes_anything_and_what_its_refresh_found():
    log = finished(
        about("refresh_complete", "hook", "t.a"),
        about("planned_change", "change", "t.b", "create"),
        diagnostic("warning", "Resource targeting is in effect"),
        {"type": "from_the_future", "what": [1]},
        code=2,
    )

    assert (log.refreshed, log.errors, log.applyable) == ({"t.a"}, [], True)
    assert log.warnings[0].about_targeting


def test_an_apply_tells_what_began_and_never_ended():
    log = finished(
        about("apply_start", "hook", "t.a", "delete"),
        about("apply_complete", "hook", "t.a", "delete"),
        about("apply_start", "hook", "t.a", "create"),
        diagnostic("error", "no capacity"),
        code=1,
    )

    assert +log.unfinished == {("t.a", "create"): 1}
    assert [error.summary for error in log.errors] == ["no capacity"]


@pytest.mark.parametrize("line", [b"plain words", b"[1]", b'{"type": 3}', b'{"type": "cut', b"\xff\xfe"])
def test_a_line_that_is_no_event_is_text(line):
    event = parse_event(line)

    assert (event.type, event.message, event.line) == ("text", line.decode(errors="replace"), b"")


def test_a_crash_names_the_provider_and_leaves_out_its_stack():
    *_, crash = finished(diagnostic("error", "Plugin did not respond"), code=1, stderr=PANIC).errors

    assert crash.summary == "The provider azurerm 1.35.0 crashed"
    assert crash.detail == "The plugin crashed with panic: runtime error: index out of range"


def test_a_panic_of_the_engine_is_not_taken_for_a_plan_with_changes():
    (error,) = finished(code=2, stderr="panic: oops\n\ngoroutine 1 [running]:").errors

    assert error.summary == "The engine exited with code 2"


def test_an_error_that_came_as_plain_text_is_found():
    (error,) = finished(b"Error: Bad flag", b"See the help.", code=1).errors

    assert (error.summary, error.detail) == ("Bad flag", "See the help.")


def test_a_failure_has_no_colour_frame_or_debug_log():
    output = "2026-01-01T00:00:00Z [DEBUG] token=hunter2\n"
    output += "╷\n│ \x1b[31mError: \x1b[0mNo state\n│ \n│ Run init.\n╵\n"

    assert (failure(output, 1).summary, failure(output, 1).detail) == ("No state", "Run init.")


def test_a_killed_engine_is_reported_with_its_signal():
    assert failure("", -9).summary == "The engine was ended by signal 9"


def test_an_engine_that_runs_out_of_memory_is_named_without_its_stack():
    error = failure("fatal error: out of memory\n\ngoroutine 1 [running]:\nruntime.throw()", 2)

    assert error.summary == "The engine ran out of memory"
    assert "goroutine" not in error.detail


@pytest.mark.parametrize(
    ("said", "is_hidden"),
    [
        ('unexpected new value: .resources["configmap/v1/default/c"]', True),
        ("invalid new value for .manifest", True),
        ("unexpected new value: .metadata[0].values", True),
        ("unexpected new value: .metadata", True),
        ("unexpected new value: .metadata.revision", False),
    ],
)
def test_an_error_does_not_quote_what_the_helm_provider_leaves_unmarked(said, is_hidden):
    start = f"When applying changes to module.a.helm_release.shop, provider produced an {said}: was "
    detail = f'{start}cty.StringVal("hunter22\\n"), but now "hunter22".\n\nThis is a bug in the provider.'
    diagnostic = {"severity": "error", "summary": "Inconsistent result", "detail": detail}
    event = parse_event(json.dumps({"type": "diagnostic", "diagnostic": diagnostic}).encode())
    assert event.diagnostic.detail.startswith(start)
    assert ("hunter22" not in event.diagnostic.detail + event.line.decode()) == is_hidden
