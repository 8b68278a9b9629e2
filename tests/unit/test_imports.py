"""The direction of imports, and who may write, start processes, print or load slowly."""

import ast
import re
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path
from typing import get_args

import pytest

from tfstage.engine.launcher import ReadingCommand

TOP = Path(__file__).parents[2]
TREES = {
    ".".join(path.relative_to(TOP).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in sorted((TOP / "tfstage").rglob("*.py"))
}
SHARED = ["changes", "commands", "layering", "remains", "upgrades", "words"]
# What each part may import, besides itself and `errors`.
BELOW = {
    "cli": ["run", "planner", "report", "engine", "settings", "catalog", "graph", *SHARED],
    "run": ["planner", "kubernetes", "report", "engine", "settings", "catalog", "graph", *SHARED],
    "planner": [
        "graph", "catalog", "settings.model", *SHARED,
        "engine.events", "engine.journal", "engine.plan", "engine.plan_file",
        "engine.request", "engine.state", "engine.state_edit",
    ],
    "report": ["engine.events", "engine.plan", "graph.address", *SHARED],
    "engine": ["graph.address", "catalog.hosts", "catalog.signatures", "words"],
    "kubernetes": ["engine.process", "catalog.variables", "remains"],
    "settings": ["graph.address", "words"],
    "catalog": [],
    "graph": [],
    "changes": ["graph.address"],
    "commands": [],
    "layering": [],
    "remains": [],
    "upgrades": [],
    "words": [],
    "errors": [],
    "__init__": [],
}  # fmt: skip
STARTING = ("subprocess", "multiprocessing", "pty", "asyncio.subprocess")
STARTING_CALLS = ("os.exec", "os.system", "os.spawn", "os.posix_spawn", "os.popen", "os.fork")
SLOW = ("typer", "pydantic", "rich", "tenacity", "lightkube", "httpx2")
WRITER = "tfstage.run.writing.writer"


def imports(module):
    """Dotted names, from anywhere in the file: `from a import b` gives a.b."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def call_nodes(module):
    return [node for node in ast.walk(TREES[module]) if isinstance(node, ast.Call)]


def calls(module):
    return [ast.unparse(node.func) for node in call_nodes(module)]


def callers_of(name):
    return {module for module in TREES for call in calls(module) if call.rpartition(".")[2] == name}


def importers_of(name):
    return {module for module in TREES for found in imports(module) if within(found, [name])}


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def modules_of(part):
    return [module for module in TREES if within(module, [f"tfstage.{part}"])]


def loaded_by(*modules):
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script], cwd=TOP, text=True).split()


def test_every_part_has_a_rule():
    assert {module.split(".")[1] for module in TREES} == BELOW.keys()


@pytest.mark.parametrize("part", BELOW)
def test_imports_run_one_way(part):
    allowed = [f"tfstage.{name}" for name in (part, "errors", *BELOW[part])]

    assert [
        f"{module} imports {name}"
        for module in modules_of(part)
        for name in imports(module)
        if within(name, ["tfstage"]) and not within(name, allowed)
    ] == []


def test_no_modules_or_packages_import_each_other_in_a_circle():
    """Each import counts between the two children of the package where its ends part."""
    needs = defaultdict(set)
    for module in TREES:
        for name in (name for name in imports(module) if within(name, ["tfstage"])):
            ours, theirs = module.split("."), name.split(".")
            depth = next(at for at, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1])
            needs[".".join(ours[: depth + 1])].add(".".join(theirs[: depth + 1]))

    order = list(TopologicalSorter(needs).static_order())  # raises for a circle, and names it

    assert (
        order.index("tfstage.run.observer")
        < order.index("tfstage.run.execution")
        < order.index("tfstage.run.loop")
    )


def test_only_the_state_writer_reaches_a_command_that_writes():
    assert importers_of("tfstage.engine.writing") == {WRITER}
    assert callers_of("start_any") == {"tfstage.engine.launcher", "tfstage.engine.writing"}
    assert callers_of("command_line") == {"tfstage.engine.launcher"}
    assert callers_of("edited") == callers_of("delete_object") == callers_of("create_object") == {WRITER}
    assert callers_of("scale_to_zero") == {WRITER}


def test_every_other_engine_call_names_a_command_that_only_reads():
    commands = {
        ast.unparse(call.args[0])
        for module in TREES
        for call in call_nodes(module)
        if isinstance(call.func, ast.Attribute) and call.func.attr == "start" and call.args
    }

    assert commands == set(map(repr, get_args(ReadingCommand)))
    assert commands == {
        "'plan'",
        "'show'",
        "'state pull'",
        "'fmt'",
        "'init'",
        "'validate'",
        "'workspace select'",
    }


def test_no_program_is_started_past_the_launcher_but_the_version_call_and_the_users_own_commands():
    assert callers_of("Child") == {
        "tfstage.engine.launcher",
        "tfstage.run.session",
        "tfstage.run.host_checks",
        "tfstage.kubernetes.plugins",
    }
    assert callers_of("command_failure") == {"tfstage.run.host_checks", "tfstage.run.observer.policy", WRITER}
    assert callers_of("hand_over") == {"tfstage.cli.passthrough", "tfstage.run.entry"}


def test_only_the_observer_makes_a_plan():
    makers = callers_of("plan") | callers_of("start_plan")

    assert {module for module in makers if not within(module, ["tfstage.run.observer"])} == {
        "tfstage.engine.client"
    }


def test_only_authorize_makes_a_permit():
    assert callers_of("Permit") == {"tfstage.planner.gate.authorize"}


def test_one_module_starts_processes():
    assert {
        module
        for module in TREES
        for name in (*imports(module), *calls(module))
        if within(name, STARTING) or name.startswith(STARTING_CALLS)
    } == {"tfstage.engine.process"}


def test_one_module_calls_a_clusters_api():
    assert importers_of("lightkube") | importers_of("httpx2") == {"tfstage.kubernetes.client"}


def test_one_module_uses_python_terraform():
    assert importers_of("python_terraform") == {"tfstage.engine.argv"}


def test_no_two_classes_share_a_name():
    classes = (node for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    names = Counter(node.name for node in classes if not node.name.startswith("_"))

    assert [name for name, count in names.items() if count > 1] == []


def test_the_planner_has_no_way_to_print_or_to_reach_out():
    outside = ("sys", "logging", "socket", "urllib.request", "http", "rich", "typer")

    assert [
        f"{module} uses {name}"
        for module in modules_of("planner")
        for name in (*imports(module), *calls(module))
        if within(name, outside) or name in ("print", "input", "open", "os.write")
    ] == []


def test_the_planner_loads_no_process_client_or_report_even_indirectly():
    loaded = loaded_by(*modules_of("planner"))

    banned = ("tfstage.engine.process", "tfstage.engine.client", "tfstage.report", "rich")
    assert [name for name in loaded if within(name, banned)] == []


def test_the_everyday_command_starts_without_the_slow_libraries():
    loaded = loaded_by("tfstage.cli.main", "tfstage.cli.runs", "tfstage.run.commands.dispatch")

    assert "tfstage.run.commands.apply" in loaded
    assert [name for name in loaded if within(name, SLOW)] == []


def test_the_first_plan_starts_before_the_planner_and_the_parser_are_loaded():
    loaded = loaded_by("tfstage.cli.main", "tfstage.cli.runs")

    assert [name for name in loaded if within(name, ("tfstage.planner", "tree_sitter", "yaml", *SLOW))] == []


def test_no_message_spells_a_command_by_hand():
    """It would lack -chdir and the variables. tfstage/commands.py spells them."""
    helps = ("tfstage.cli.", "tfstage.report.ci.")
    documented = {ast.get_docstring(node, clean=False) for tree in TREES.values() for node in ast.walk(tree)
                  if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)}  # fmt: skip
    texts = [
        node.value
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and not module.startswith(helps)
    ]
    texts += [path.read_text() for path in (TOP / "tfstage/catalog").glob("*.yaml")]

    spelled = re.compile(r"tfstage (-chdir|apply|plan|destroy|adopt|rollback|init|layers|state|taint|force)")
    assert [text for text in texts if text not in documented and spelled.search(text)] == []
