from pathlib import Path

import pytest

from tfstage.engine.binary import find_engine, mark_call, refuse_recursion
from tfstage.errors import TfstageError


@pytest.fixture
def program(tmp_path):
    def write(name, text="compiled"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return str(path)

    return write


def test_the_order_of_choice(program, tmp_path):
    env = {"PATH": str(tmp_path)}
    tofu = program("tofu")
    assert find_engine(None, env) == tofu

    terraform = program("terraform")
    assert find_engine(None, env) == terraform
    assert find_engine("tofu", env) == tofu
    assert find_engine("tofu", env | {"TFSTAGE_BINARY": terraform}) == terraform


def test_a_named_engine_has_no_fallback(program, tmp_path):
    program("terraform")

    with pytest.raises(TfstageError, match="Cannot find the engine tofu"):
        find_engine("tofu", {"PATH": str(tmp_path)})


def test_a_shim_for_tfstage_is_passed_over(program, tmp_path):
    program("shims/terraform", '#!/bin/sh\nexec tfstage "$@"\n')
    real = program("bin/terraform")

    assert find_engine(None, {"PATH": f"{tmp_path}/shims:{tmp_path}/bin"}) == real


def test_the_program_behind_a_setup_actions_wrapper_is_used(program, tmp_path):
    program("terraform", "#!/usr/bin/env node\n")
    real = program("terraform-bin")

    assert find_engine(None, {"PATH": str(tmp_path)}) == real


def test_tfstage_notices_being_its_own_engine_but_may_run_in_a_provisioner():
    env = mark_call(["/bin/shim", "plan", "-json"], Path(), {})
    refuse_recursion(["apply"], env)

    with pytest.raises(TfstageError, match="/bin/shim calls tfstage"):
        refuse_recursion(["plan", "-json"], env)
