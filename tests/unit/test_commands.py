import subprocess

import pytest

from tfstage.commands import REDACTED, Commands


def words_after_the_shell(line, **env):
    script = f'tfstage() {{ printf "%s\\0" "$@"; }}; {line}'
    return subprocess.check_output(["/bin/sh", "-c", script], env=env, text=True).split("\0")[:-1]


@pytest.mark.parametrize("text", ["a b", "it's", '$(false) `x` "y"', 'm.a["k;|&"]', "*", "two\nlines"])
def test_any_text_reaches_the_command_unchanged(text):
    commands = Commands(text, (f"-var=a={text}",), "apps")

    own = [f"-chdir={text}", "adopt", f"-var=a={text}", "--root", "apps", text]
    assert words_after_the_shell(commands.for_the_root("adopt", text)) == own
    assert words_after_the_shell(commands.state_rm([text])) == [
        f"-chdir={text}",
        "--root=apps",
        "state",
        "rm",
        text,
    ]


def test_a_secret_comes_from_the_environment():
    line = Commands(shared=(f"-var=db-password={REDACTED}",)).for_all_roots("plan")

    assert words_after_the_shell(line, TF_VAR_db_password="a b") == ["plan", "-var=db-password=a b"]
    with pytest.raises(subprocess.CalledProcessError):
        words_after_the_shell(line)


@pytest.mark.parametrize(
    ("tofu", "expected"), [(False, "tfstage untaint a.b"), (True, "tfstage untaint -var=a=1 a.b")]
)
def test_only_opentofu_takes_variables_to_untaint(tofu, expected):
    assert Commands(engine_variables=("-var=a=1",), tofu=tofu).of_the_engine("untaint", "a.b") == expected


def test_every_command_of_a_pipe_gets_the_workspace():
    commands = Commands(environment=(("TF_DATA_DIR", "my data"), ("TF_WORKSPACE", "prod")))

    parts = commands.state_push("errored.tfstate", encrypted=True).split(" | ")

    assert [part.partition(" tfstage ")[0] for part in parts] == [
        "TF_DATA_DIR='my data' TF_WORKSPACE=prod"
    ] * 2
