from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.cli.flags import flags_of, parse_options
from tfstage.engine.request import Request
from tfstage.errors import TfstageError

SEEDED = settings(derandomize=True, deadline=None, max_examples=120, database=None)
DASHES = st.sampled_from(["-", "--"])
VALUES = st.text("ab=-é \"'\n[", max_size=6)
VALUED = st.sampled_from(
    ["var", "var-file", "target", "replace", "out", "state", "lock-timeout", "parallelism"]
)
SWITCHES = {
    "refresh": lambda options: options.request.refresh,
    "destroy": lambda options: options.request.mode == "destroy",
    "input": lambda options: options.input,
    "no-color": lambda options: not options.color,
    "detailed-exitcode": lambda options: options.detailed_exitcode,
}
TRUTHS = dict.fromkeys(["", "=true", "=1", "=T"], True) | dict.fromkeys(["=false", "=0", "=FALSE"], False)


def parse(*words, command="plan", **environ):
    return parse_options(command, words, environ)[0]


def meaning(words):
    return parse(*words)._replace(engine_words=())


@SEEDED
@given(st.lists(st.tuples(VALUED, VALUES, DASHES, st.booleans()), max_size=6))
def test_every_spelling_means_the_same_and_variables_keep_their_order(flags):
    usual = [f"-{name}={value}" for name, value, _, _ in flags]
    spelt = [
        word
        for name, value, dashes, apart in flags
        for word in ([dashes + name, value] if apart else [f"{dashes}{name}={value}"])
    ]

    assert meaning(spelt) == meaning(usual)
    assert meaning(spelt).flags.variables == tuple(word for word in usual if word.startswith("-var"))


@SEEDED
@given(
    st.lists(st.tuples(DASHES, st.sampled_from(list(SWITCHES)), st.sampled_from(list(TRUTHS))), min_size=1)
)
def test_the_last_of_a_switch_wins(flags):
    last = {name: TRUTHS[value] for _, name, value in flags}

    options = parse(*map("".join, flags))

    assert {name: SWITCHES[name](options) for name in last} == last


WORDS = st.one_of(
    st.sampled_from([*flags_of("plan"), "-auto-approve", "-", "--", "---", "-=", ""]),
    st.builds("{}={}".format, st.sampled_from(flags_of("plan")), VALUES),
    VALUES,
)


@settings(SEEDED, max_examples=300)
@given(st.sampled_from(["plan", "apply", "destroy", "adopt"]), st.lists(WORDS, max_size=5), VALUES)
def test_any_input_is_parsed_or_refused_with_a_message(command, words, from_environment):
    with suppress(TfstageError):
        options = parse(*words, command=command, TF_CLI_ARGS=from_environment)
        assert (options.command, options.engine_words) == (command, tuple(words))


def test_typed_flags_come_after_those_of_the_environment():
    options = parse(
        "-var=a=3", TF_CLI_ARGS="-var 'a=2 2'", TF_CLI_ARGS_plan="-var=a=1", TF_CLI_ARGS_apply="-x"
    )

    assert options.flags.variables == ("-var=a=1", "-var=a=2 2", "-var=a=3")
    assert not options.flags.planning


def test_the_environment_turns_off_input_and_colour():
    options = parse(TF_INPUT="0", NO_COLOR="1")

    assert (options.input, options.color) == (False, False)
    assert parse("-input", TF_INPUT="0").input


def test_an_unknown_flag_is_passed_on_but_does_not_swallow_the_plan_file():
    assert parse("-future", "value").flags.planning == ("-future=value",)

    options = parse("-future", "saved", command="apply")
    assert (options.flags.applying, options.plan_file) == (("-future",), "saved")


def test_a_saved_plan_has_its_own_request():
    assert parse("-target=t.a", "-refresh=false", "saved", command="apply").request == Request()


def test_a_target_file_is_read_from_the_root_module(tmp_path):
    (tmp_path / "targets").write_bytes("\ufeff# first\r\n t.b \r\n\r\nt.c".encode())

    options, _ = parse_options("plan", ["-target-file=targets", "-target=t.a"], {}, chdir=str(tmp_path))

    assert options.request.targets == ("t.a", "t.b", "t.c")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan -var", "needs a value"),
        ("plan folder", "Too many"),
        ("apply saved -auto-approve", "Too many"),
        ("plan -auto-approve", "not defined: -auto-approve"),
        ("apply -out=x", "not defined: -out"),
        ("plan -refresh=no", "Invalid value"),
        ("apply -json", "auto-approve required"),
        ("plan -destroy -refresh-only", "Incompatible plan mode"),
        ("plan -refresh-only -refresh=false", "Incompatible refresh"),
        ("destroy -replace=t.a", "Unsupported plan mode"),
        ("destroy -destroy", "Invalid mode"),
        ("plan -target-file=missing", "Cannot read the addresses"),
    ],
)
def test_a_mistake_is_named(line, message):
    command, *words = line.split()

    with pytest.raises(TfstageError, match=message):
        parse(*words, command=command)
