import pytest

from tfstage.engine.argv import command_line, redacted


def test_options_come_before_arguments_and_values_are_never_split():
    argv = command_line(
        "/my tools/tofu", "state mv", "a b", json=True, input=False, state=None, target=('t.a["x y"]', "t.b"),
        replace=(), state_out="",
    )  # fmt: skip

    assert argv == [
        "/my tools/tofu", "state", "mv", "-json", "-input=false", '-target=t.a["x y"]', "-target=t.b",
        "-state-out=", "a b",
    ]  # fmt: skip


def test_an_unreadable_state_in_the_folder_does_not_matter(tmp_path, monkeypatch):
    (tmp_path / "terraform.tfstate").write_text("")
    monkeypatch.chdir(tmp_path)

    assert command_line("terraform", "version") == ["terraform", "version"]


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["-var=password=hunter2"], "-var=password=REDACTED"),
        (["--var=password=a=b\nc"], "--var=password=REDACTED"),
        (["-var", "password=hunter2", "-lock=false"], "-var password=REDACTED -lock=false"),
        (["-backend-config=token=hunter2"], "-backend-config=token=REDACTED"),
        (["-backend-config", "token=hunter2"], "-backend-config token=REDACTED"),
        (["-backend-config=prod.hcl", "-var-file=a=b"], "-backend-config=prod.hcl -var-file=a=b"),
        (['-target=t.a["x"]'], """'-target=t.a["x"]'"""),
    ],
)
def test_the_displayed_command_has_no_values(words, shown):
    assert redacted(["terraform", *words]) == f"terraform {shown}"
