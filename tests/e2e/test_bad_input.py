"""Mistakes get one clear message and exit 1. Untidy files and other commands just work."""

import json
import subprocess

import pytest

from tests.lab.folder import BOOTSTRAP, FILE, use_folder
from tests.lab.names import STAND_IN
from tests.lab.observe import ids, outputs
from tests.lab.staged import KEYS, WWW, ZONE, logged, two_stages
from tests.lab.wrappers import calls, fake_engine, wrap_engine

PLAIN = logged("a")


def test_too_old_an_engine(project):
    project.write("main.tf", PLAIN)
    fake_engine(project, version="1.4.6")
    output = project.apply(fails="1.4.6 is too old")
    assert "1.5.7" in output
    assert calls(project, "apply") == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('resource "random_id" "a" { byte_length = 1 }', "Inconsistent dependency lock file"),
        ('module "a" { source = "./child" }', "Module not installed"),
        ('terraform {\n  backend "local" {}\n}', "Backend initialization required"),
    ],
    ids=["provider", "module", "backend"],
)
def test_no_init(project, text, reason):
    project.write("main.tf", f"{text}\n{PLAIN}")
    project.write("child/main.tf", PLAIN)
    assert " init" in project.apply(fails=reason)
    assert project.log("events") == []


@pytest.mark.parametrize("command", [["apply", "-auto-approve"], ["layers"]], ids=["apply", "layers"])
def test_a_syntax_error_has_its_file(project, command):
    project.write("main.tf", PLAIN)
    project.write("broken.tf", 'resource "terraform_data" "b" {\n  input = = 1\n}\n')
    assert "broken.tf" in project.tfstage(*command, fails="Invalid expression")
    assert project.log("events") == []


def test_a_cycle_names_its_members(project):
    two_stages(
        project,
        logged("hen", "input = terraform_data.egg.id"),
        logged("egg", "input = terraform_data.hen.id"),
    )
    output = project.apply("-no-color", fails="Cycle")
    assert "terraform_data.hen" in output
    assert "terraform_data.egg" in output
    assert project.log("events") == []


def test_a_usage_error_exits_1_and_never_2(project):
    """The first plan has started by the time that tfstage reads its own options."""
    project.write("main.tf", PLAIN)
    project.apply("--on-replace=explode", fails="Invalid value for '--on-replace'")
    assert project.log("events") == []


def test_an_unknown_command_is_for_the_engine_to_refuse(project):
    project.tfstage("no-such-command", fails='no command named "no-such-command"')


def test_files_with_a_bom_crlf_accents_spaces_and_symlinks(project):
    use_folder(project)
    project.write("keys.tf", KEYS)
    clean = json.loads(project.tfstage("layers", "--format", "json"))

    original, real = project.dir, project.scratch / "mes modules/déjà vu"
    real.mkdir(parents=True)
    for path in list(original.iterdir()):
        text = path.read_text()
        # A heredoc would pass its carriage returns on to the shell.
        ends = "\n" if "<<" in text else "\r\n"
        path.write_text(f"# Café ☕\n{text}", encoding="utf-8-sig", newline=ends)
        (real / f"é {path.name}" if path.suffix == ".tf" else real / path.name).symlink_to(path)
    project.dir = project.scratch / "a link"
    project.dir.symlink_to(real)
    project.init()

    def layers(document):
        (root,) = document["roots"]
        hosts = [(host["address"], sorted(host["resources"])) for host in root["hosts"]]
        return [sorted(layer["resources"]) for layer in root["layers"]], hosts

    assert layers(json.loads(project.tfstage("layers", "--format", "json"))) == layers(clean)
    project.apply()
    assert set(ids(project)) == {STAND_IN, FILE, BOOTSTRAP, ZONE, WWW}


def test_other_commands_reach_the_engine_untouched(project):
    project.write("main.tf", PLAIN + 'output "word" { value = "hello" }\n')
    project.terraform("apply", "-auto-approve")
    commands = [["-version"], ["output", "-json"], ["state", "list"], ["show"], ["output", "missing"]]
    for args in [*commands, ["fmt", "-check", "-no-color"], ["validate", "--verbose"]]:
        ours, theirs = (
            subprocess.run([program, *args], cwd=project.dir, env=project.env, capture_output=True)
            for program in (project.tools.tfstage, project.engine)
        )
        assert (ours.returncode, ours.stdout, ours.stderr) == (
            theirs.returncode,
            theirs.stdout,
            theirs.stderr,
        )
    assert outputs(project) == {"word": "hello"}


def test_other_commands_keep_their_arguments_input_and_environment(project):
    project.write("sub dir/main.tf", 'variable "a" {}\nvariable "b" {}\n')
    project.env["TF_CLI_ARGS_console"] = "-var=a=left"
    wrap_engine(project)
    args = ["-chdir=sub dir", "console", "-var", "b=right"]
    assert '"leftright"' in project.tfstage(*args, stdin='"${var.a}${var.b}"\n')
    assert calls(project, "console") == [" ".join(args)]
