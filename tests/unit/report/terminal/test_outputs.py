import pytest
from msgspec import Raw

from tfstage.engine.events import Output
from tfstage.report.terminal.outputs import render_outputs


@pytest.mark.parametrize(
    ("kind", "value", "shown"),
    [
        ("string", r'"say \"é\""', r'"say \"é\""'),
        ("string", "null", "tostring(null)"),
        ("string", r'"a\nEOT"', "<<EOT_\na\nEOT\nEOT_"),
        ("bool", "true", "true"),
        ("number", "0.10000000000000000001", "0.10000000000000000001"),
        ("number", "123456789012345678901234567890", "123456789012345678901234567890"),
        (["list", "string"], "[]", "tolist([])"),
        (["set", "number"], "[1]", "toset([\n  1,\n])"),
        (["tuple", ["bool", "string"]], r'[false, "a\nb"]', "[\n  false,\n  <<-EOT\n  a\n  b\n  EOT,\n]"),
        (["map", "number"], '{"b": 1, "a": null}', 'tomap({\n  "a" = tonumber(null)\n  "b" = 1\n})'),
        (["object", {"a": ["list", "bool"]}], '{"a": [true]}', '{\n  "a" = tolist([\n    true,\n  ])\n}'),
        (None, '{"a": [1]}', '{\n  "a" = [\n    1,\n  ]\n}'),
    ],
)
def test_a_value_looks_as_the_engine_prints_it(kind, value, shown):
    assert render_outputs({"it": Output(type=kind, value=Raw(value))}) == f"it = {shown}"


def test_outputs_are_sorted_and_sensitive_ones_hidden():
    outputs = {"b": Output(sensitive=True, value=Raw('"hunter2"')), "a": Output(value=Raw("1"))}

    assert render_outputs(outputs) == "a = 1\nb = <sensitive>"
