import pytest

from tfstage.cli.flags import parse_options


@pytest.mark.parametrize(
    ("words", "approved"),
    [("", False), ("--auto-approve=true", True), ("-auto-approve -auto-approve=false", False)],
)
def test_only_a_true_auto_approve_approves(words, approved):
    options, _ = parse_options("apply", words.split(), {})

    assert options.auto_approve == approved


def test_the_environment_approves_only_the_command_that_it_names():
    environ = {"TF_CLI_ARGS": "-input=false", "TF_CLI_ARGS_apply": "-auto-approve -var 'word=a b'"}

    apply, destroy = (parse_options(command, [], environ)[0] for command in ("apply", "destroy"))

    assert (apply.auto_approve, apply.input, apply.flags.variables) == (True, False, ("-var=word=a b",))
    assert (destroy.auto_approve, destroy.input, destroy.flags.variables) == (False, False, ())
