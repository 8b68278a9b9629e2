"""The direction of imports, and which modules may start processes, print, or load slowly."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
TREES = {
    ".".join(path.relative_to(TOP).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in sorted((TOP / "tfstage").rglob("*.py"))
}
# What each part may import, besides itself and `errors`.
BELOW = {
    "cli": ["run", "planner", "report", "engine", "settings", "catalog", "graph", "changes", "words"],
    "run": ["planner", "report", "engine", "settings", "catalog", "graph", "changes", "words"],
    "planner": [
        "graph", "catalog", "settings.model",
        "engine.events", "engine.plan", "engine.request", "engine.state",
        "changes", "layering", "words",
    ],
    "report": ["engine", "graph.address", "changes", "layering", "words"],
    "engine": ["graph.address"],
    "settings": ["graph.address", "words"],
    "catalog": [],
    "graph": [],
    "changes": ["graph.address"],
    "layering": [],
    "words": [],
    "errors": [],
    "__init__": [],
}  # fmt: skip
STARTING = ("subprocess", "multiprocessing", "pty", "asyncio.subprocess")
STARTING_CALLS = ("os.exec", "os.system", "os.spawn", "os.posix_spawn", "os.popen", "os.fork")
SLOW = ("typer", "pydantic", "rich", "tenacity", "tree_sitter")


def imports(module):
    """Dotted names, from anywhere in the file: `from a import b` gives a.b."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def calls(module):
    return [ast.unparse(node.func) for node in ast.walk(TREES[module]) if isinstance(node, ast.Call)]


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


def test_one_module_starts_processes():
    assert {
        module
        for module in TREES
        for name in (*imports(module), *calls(module))
        if within(name, STARTING) or name.startswith(STARTING_CALLS)
    } == {"tfstage.engine.process"}


def test_one_module_uses_python_terraform():
    users = {module for module in TREES for name in imports(module) if within(name, ["python_terraform"])}

    assert users == {"tfstage.engine.argv"}


def test_the_planner_has_no_way_to_print_or_to_reach_out():
    outside = ("sys", "logging", "socket", "urllib", "http", "rich", "typer")

    assert [
        f"{module} uses {name}"
        for module in modules_of("planner")
        for name in (*imports(module), *calls(module))
        if within(name, outside) or name in ("print", "input", "open", "os.write")
    ] == []


def test_the_planner_loads_no_process_client_or_terminal_even_indirectly():
    loaded = loaded_by(*modules_of("planner"))

    banned = ("tfstage.engine.process", "tfstage.engine.client", "tfstage.report", "rich")
    assert [name for name in loaded if within(name, banned)] == []


def test_the_everyday_command_starts_without_the_slow_libraries():
    loaded = loaded_by("tfstage.cli.main", "tfstage.cli.runs", "tfstage.run.command")

    assert "tfstage.run.command" in loaded
    assert [name for name in loaded if within(name, SLOW)] == []
