"""Mistakes get one clear message and exit 1. Untidy files and other commands just work."""

import json
import subprocess

import pytest

from tests.lab.folder import BOOTSTRAP, FILE, use_folder
from tests.lab.names import STAND_IN
from tests.lab.observe import ids, local_state, outputs
from tests.lab.staged import KEYS, WWW, ZONE, logged, two_stages
from tests.lab.wrappers import calls, fake_engine, wrap_engine

PLAIN = logged("a")


def test_no_engine_on_path(project):
    project.write("main.tf", PLAIN)
    del project.env["TFSTAGE_BINARY"]
    project.env["PATH"] = str(project.scratch)
    output = project.tfstage("plan", expect=1)
    assert "terraform" in output.lower()
    assert "tofu" in output.lower()


def test_a_named_engine_that_is_missing_is_not_replaced_by_another(project):
    project.write("main.tf", PLAIN)
    project.env["TFSTAGE_BINARY"] = "no-such-engine"
    assert "no-such-engine" in project.apply(expect=1)
    assert project.log("events") == []


def test_too_old_an_engine(project):
    project.write("main.tf", PLAIN)
    fake_engine(project, version="1.4.6")
    output = project.apply(expect=1)
    assert "1.4.6" in output
    assert "1.5.7" in output
    assert calls(project, "apply") == []


@pytest.mark.parametrize(
    "text",
    [
        'resource "random_id" "a" { byte_length = 1 }',
        'module "a" { source = "./child" }',
        'terraform {\n  backend "local" {}\n}',
    ],
    ids=["provider", "module", "backend"],
)
def test_no_init(project, text):
    project.write("main.tf", f"{text}\n{PLAIN}")
    project.write("child/main.tf", PLAIN)
    assert " init" in project.apply(expect=1)
    assert project.log("events") == []


@pytest.mark.parametrize("command", ["plan", "layers"])
def test_no_configuration_files(project, command):
    output = project.tfstage(command, expect=1)
    assert "configuration files" in output or ".tf" in output


@pytest.mark.parametrize("command", [["apply", "-auto-approve"], ["layers"]], ids=["apply", "layers"])
def test_a_syntax_error_has_its_file(project, command):
    project.write("main.tf", PLAIN)
    project.write("broken.tf", 'resource "terraform_data" "b" {\n  input = = 1\n}\n')
    assert "broken.tf" in project.tfstage(*command, expect=1)
    assert project.log("events") == []


def test_a_cycle_names_its_members(project):
    two_stages(
        project,
        logged("hen", "input = terraform_data.egg.id"),
        logged("egg", "input = terraform_data.hen.id"),
    )
    output = project.apply("-no-color", expect=1)
    assert "cycle" in output.lower()
    assert "terraform_data.hen" in output
    assert "terraform_data.egg" in output
    assert project.log("events") == []


@pytest.mark.parametrize(
    ("host", "setting", "line", "nearest"),
    [
        ("terraform_data.clutser", "providers: [local]", 2, STAND_IN),
        (STAND_IN, "providers: [locla]", 3, '"local"'),
        (STAND_IN, "rerun: [terraform_data.bootsrap]", 3, BOOTSTRAP),
        (STAND_IN, "on_replce: drain", 3, "on_replace"),
    ],
    ids=["host", "provider", "rerun", "key"],
)
def test_a_name_in_the_settings_that_matches_nothing(project, host, setting, line, nearest):
    use_folder(project)
    project.write("stages.yaml", f"hosts:\n  {host}:\n    {setting}\n")
    project.init()
    output = project.apply("-no-color", expect=1)
    assert f"stages.yaml:{line}" in output or f"stages.yaml line {line}" in output
    assert nearest in output
    assert project.log("events") == []


@pytest.mark.parametrize(
    ("args", "word"),
    [
        ("apply -auto-approve --on-replace=explode", "explode"),
        ("apply -auto-approve --max-duration soon", "soon"),
        ("apply -auto-approve --jobs none", "--jobs"),
        ("apply -auto-approve --report", "--report"),
        ("apply -auto-approve --report run.xyz", "run.xyz"),
        ("apply -auto-approve --stages missing.yaml", "missing.yaml"),
        ("apply -auto-approve --root missing", "root"),
        ("apply missing.plan", "missing.plan"),
        ("-chdir=missing apply -auto-approve", "missing"),
        ("layers --format=poem", "poem"),
        ("adopt", "ADDRESS"),
        ("completion teletype", "teletype"),
        ("pipeline abacus", "abacus"),
        ("no-such-command", "no-such-command"),
    ],
)
def test_a_usage_error_exits_1_and_never_2(project, args, word):
    project.write("main.tf", PLAIN)
    assert word.lower() in project.tfstage(*args.split(), expect=1).lower()
    assert project.log("events") == []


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


def test_layers_needs_no_init_state_or_engine(project):
    project.use("app", "bootstrap")
    project.write(
        "cluster.tf",
        """
        resource "aws_eks_cluster" "main" {}
        locals { access = { host = aws_eks_cluster.main.endpoint, token = "", cluster_ca_certificate = "" } }
        """,
    )
    del project.env["TFSTAGE_BINARY"]
    project.env["PATH"] = str(project.scratch)
    before = set(project.dir.iterdir())

    document = json.loads(project.tfstage("layers", "--format", "json"))
    (root,) = document["roots"]
    inside = {"kubernetes_namespace_v1.app", "kubernetes_config_map_v1.settings"}
    assert (document["format_version"], root["name"]) == ("1.0", ".")
    assert [(layer["name"], set(layer["resources"])) for layer in root["layers"]] == [
        ("infrastructure", {"aws_eks_cluster.main"}),
        ("in-cluster", {*inside, BOOTSTRAP}),
    ]
    (host,) = root["hosts"]
    assert (host["address"], host["providers"]) == ("aws_eks_cluster.main", ["kubernetes"])
    assert inside <= set(host["resources"])

    text, mermaid, dot = (
        project.tfstage("layers", f"--format={form}") for form in ("text", "mermaid", "dot")
    )
    assert project.tfstage("layers") == text
    assert "app.tf:1" in text
    assert mermaid.split()[0] in ("flowchart", "graph")
    assert dot.split()[0] == "digraph"
    assert all("aws_eks_cluster.main" in output for output in (text, mermaid, dot))
    assert set(project.dir.iterdir()) == before
    assert local_state(project) == {}


@pytest.mark.parametrize("command", ["layers", "plan"])
def test_a_file_whose_lines_end_in_cr_alone_is_named(project, command):
    project.write(
        "main.tf", ("# The engine takes all of this for one comment.\n" + PLAIN).replace("\n", "\r")
    )

    assert "A line of main.tf ends in CR alone" in project.tfstage(command, expect=1)
