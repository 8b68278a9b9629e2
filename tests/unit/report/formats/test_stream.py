import json

import pytest
from msgspec import Raw

from tfstage.changes import Counts, Item, Stage
from tfstage.engine.events import Diagnostic, Output, parse_event
from tfstage.report.formats.stream import Both, Stream
from tfstage.report.record import RootRecord, RunRecord
from tfstage.report.secrets import Secrets
from tfstage.report.view import Preview


@pytest.fixture
def lines():
    return []


@pytest.fixture
def stream(lines):
    return Stream(Secrets(), lines.append)


def event(kind, **more):
    return parse_event(json.dumps({"type": kind, **more}).encode())


def sent(lines, kind=None):
    return [found for found in map(json.loads, lines) if kind in (None, found["type"])]


def test_several_engine_commands_read_as_one(stream, lines):
    for kind in ("version", "apply_start", "change_summary", "outputs", "version", "apply_complete"):
        stream.event(".", event(kind))
    stream.event(".", parse_event(b"not JSON"))
    stream.event(".", None)

    assert sent(lines) == [{"type": "version"}, {"type": "apply_start"}, {"type": "apply_complete"}]


def test_events_of_a_named_root_carry_its_name(stream, lines):
    stream.event("apps", event("apply_start"))
    stream.note("apps", "hello")

    assert [found["root"] for found in sent(lines)] == ["apps", "apps"]


def test_each_change_of_the_whole_run_is_announced_once(stream, lines):
    native = event("planned_change", change={"resource": {"addr": "t.host"}, "action": "replace"})
    later = [Item('module.m.t.a["x"]', "recreate"), Item("t.pool", "create"), Item("t.open", "unknown")]
    stages = [
        Stage("tear-down", "planned", [Item("t.pool", "delete"), Item("t.host", "replace")]),
        Stage("in-cluster", "waiting", later, "why"),
    ]

    stream.preview(Preview([RootRecord(".", stages)], changes=True, events=[native]))
    stream.stage(
        ".", 2, 2, Stage("in-cluster", "planned", [*later[:2], Item("t.open", "update")]), detailed=False
    )

    changes = [found["change"] for found in sent(lines, "planned_change")]
    assert [(change["resource"]["addr"], change["action"]) for change in changes] == [
        ("t.host", "replace"),
        ("t.pool", "replace"),
        ('module.m.t.a["x"]', "replace"),
        ("t.open", "unknown"),
        ("t.open", "update"),
    ]
    assert (changes[2]["resource"]["module"], changes[2]["resource"]["resource_key"]) == ("module.m", "x")


def test_the_end_has_totals_and_no_sensitive_output(stream, lines):
    outputs = {"a": Output(type="number", value=Raw("1")), "b": Output(True, type="string", value=Raw('"s"'))}

    stream.finish(RunRecord("apply", applied=Counts(1, 2, 3)), {".": outputs})

    summary, values = sent(lines)
    assert summary["changes"] == {"add": 1, "change": 2, "import": 0, "remove": 3, "operation": "apply"}
    assert values["outputs"] == {
        "a": {"sensitive": False, "type": "number", "value": 1},
        "b": {"sensitive": True, "type": "string"},
    }


def test_a_diagnostic_reaches_both_views_masked_and_without_workflow_commands(stream, lines):
    stream.secrets.add("hunter2")
    both = Both(stream, Stream(stream.secrets, lines.append))

    both.diagnostics(".", iter([Diagnostic("error", "##[error] hunter2")]))

    expected = {"severity": "error", "summary": "##[error] (sensitive value)", "detail": ""}
    assert [found["diagnostic"] for found in sent(lines)] == [expected, expected]
    assert "##[" not in "".join(lines)


@pytest.mark.parametrize("secret", ["p&ssw0rd<1>", "tab\there1"])
def test_a_secret_is_masked_as_the_engines_json_spells_it(secret):
    lines, secrets = [], Secrets()
    secrets.add(secret)
    line = json.dumps({"type": "provision_progress", "@message": secret})
    line = line.replace("&", r"\u0026").replace("<", r"\u003c").replace(">", r"\u003e")  # as Go does

    Stream(secrets, lines.append).event(".", parse_event(line.encode()))

    assert secret not in json.loads(lines[0])["@message"]


@pytest.mark.parametrize("secret", ["123456", "sensitive", "message"])
def test_masking_leaves_the_stream_valid(secret):
    lines, secrets = [], Secrets()
    secrets.add(secret)

    Stream(secrets, lines.append).finish(RunRecord("apply"), {".": {"id": Output(value=Raw("9123456"))}})

    assert set(json.loads(lines[1])["outputs"]["id"]) == {"sensitive", "type", "value"}
    assert "@message" in json.loads(lines[1])


def test_a_word_secret_is_masked_at_the_start_of_a_line_in_json():
    lines, secrets = [], Secrets()
    secrets.add("swordfish")

    Stream(secrets, lines.append).diagnostics(".", [Diagnostic("error", "failed", "Output:\nswordfish")])

    assert "swordfish" not in lines[0]
