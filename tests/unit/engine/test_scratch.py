import os

import pytest

from tfstage.engine.scratch import imports_file, remove_left_imports, run_folder


@pytest.fixture
def left(tmp_path, monkeypatch):
    """The folder of a killed run, with a link to a folder of the user's."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for name in ("tfstage-left/run.lock", "own/run.lock"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    (tmp_path / "tfstage-left/shadow").symlink_to(tmp_path / "own")
    (tmp_path / "tfstage-link").symlink_to(tmp_path / "own")
    return tmp_path / "tfstage-left"


def test_a_run_removes_a_left_folder_but_no_live_one_and_follows_no_link(left):
    with run_folder() as live, run_folder():
        assert (live.exists(), left.exists()) == (True, False)
    assert (left.parent / "own/run.lock").exists()


def test_another_users_folder_stays(left, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: left.stat().st_uid + 1)
    with run_folder():
        assert left.exists()


def test_the_imports_of_a_live_run_stay(tmp_path):
    with imports_file(tmp_path, "import {}"):
        remove_left_imports(tmp_path)
        assert [path.read_text() for path in tmp_path.iterdir()] == ["import {}"]
    assert list(tmp_path.iterdir()) == []
