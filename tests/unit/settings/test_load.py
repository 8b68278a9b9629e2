"""stages.yaml files that load, and what they mean."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tfstage.settings.load import load_settings
from tfstage.settings.model import HostSettings, ReadyCheck, RetrySettings, RootSettings, Settings
from tfstage.settings.values import Input, LivesIn

ROOTS = """\
roots:
  platform:
    path: infra/ä b
    var_files: [prod.tfvars]
    workspace: no
    backend_config: {encrypt: true, key: hunter2}
    env: {VERSION: 1.10, AT: 1:30, MODE: 0755, DAY: 2024-01-02, EMPTY: "", WORD: "null"}
    hosts:
      kind_cluster.main["a:b"]:
  apps:
    needs: [platform]
    lives_in: platform:kind_cluster.main["a:b"]
    inputs:
      cluster_name: platform.name
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "infra/ä b").mkdir(parents=True)
    (tmp_path / "apps").mkdir()

    def load(text, encoding="utf-8"):
        (tmp_path / "stages.yaml").write_bytes(text.encode(encoding))
        return replace(load_settings(tmp_path / "stages.yaml"), path=None)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# nothing\n",
        "---\n",
        "---\nversion: 1\n---\n",
        "{}",
        "version:\nbinary:\nretry:\nhosts:\nroots: ~\n",
    ],
)
def test_an_empty_file_or_section_means_the_defaults(load, text):
    assert load(text) == Settings()


def test_roots_keep_their_scalars_as_written(load, tmp_path):
    folder = tmp_path.resolve() / "infra/ä b"
    assert load(ROOTS).roots == {
        "platform": RootSettings(
            path=folder,
            var_files=(folder / "prod.tfvars",),
            workspace="no",
            backend_config={"encrypt": "true", "key": "hunter2"},
            env={
                "VERSION": "1.10",
                "AT": "1:30",
                "MODE": "0755",
                "DAY": "2024-01-02",
                "EMPTY": "",
                "WORD": "null",
            },
            hosts={'kind_cluster.main["a:b"]': HostSettings()},
        ),
        "apps": RootSettings(
            path=tmp_path.resolve() / "apps",
            needs=("platform",),
            lives_in=LivesIn("platform", 'kind_cluster.main["a:b"]'),
            inputs={"cluster_name": Input("platform", "name")},
        ),
    }


def test_a_repr_holds_no_secret(load):
    assert "hunter2" not in repr(load(ROOTS))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_way_a_file_is_saved_changes_nothing(load, encoding, newline):
    saved, clean = load(ROOTS.replace("\n", newline), encoding), load(ROOTS)
    assert (saved, saved.lines) == (clean, clean.lines)


def test_anchors_and_merge_keys_share_settings(load):
    hosts = load("""
hosts:
  a.one: &shared
    on_replace: drain
    ready: {command: [sleep, 1]}
  a.two:
    on_replace: refuse
    <<: *shared
""").hosts
    assert hosts["a.two"] == HostSettings(on_replace="refuse", ready=ReadyCheck(("sleep", "1")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("attempts: 1, delay: 0", RetrySettings(attempts=1, delay=0)),
        ("delay: 5m", RetrySettings(delay=300, max_delay=300)),
        ("max_delay: 1s", RetrySettings(delay=1, max_delay=1)),
        ("transient: [503]", RetrySettings(transient=("503",))),
    ],
)
def test_retry(load, text, expected):
    assert load(f"retry: {{{text}}}").retry == expected


def test_later_errors_find_their_line(load):
    settings = replace(load("hosts:\n  a.b:\n    rerun:\n      - x.y\n      - x.zed\n"), path=Path("s.yaml"))
    error = settings.unknown(("hosts", "a.b", "rerun", 1), "resource", "x.zed", ["x.y", "module.m.x.zed"])
    assert (error.file, error.line, error.summary) == ("s.yaml", 5, 'Unknown resource "x.zed"')
    assert error.detail == 'Did you mean "module.m.x.zed"?'
    assert settings.error(("hosts", "a.b", "keep", 0), "Absent").line == 2


def test_an_error_without_a_file_has_no_place():
    error = Settings().unknown(("hosts",), "provider", "helm", [])
    assert (error.file, error.line) == ("", 0)


def test_a_run_without_settings_imports_no_parser():
    modules = (
        "settings.model settings.durations report.files catalog.hosts catalog.signatures catalog.import_ids"
    )
    imports = ", ".join(f"tfstage.{name}" for name in modules.split())
    script = f"import sys, {imports}; print({{'yaml', 'pydantic', 'msgspec'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
