"""A cluster that its cloud proves gone, after someone deleted it by hand."""

import stat

import pytest

from tests.lab.engines import all_engines_if_exhaustive, on_engine
from tests.lab.kubernetes import TOKEN_PREFIX
from tests.lab.names import WIDGET

ENCRYPTION = """
terraform {
  encryption {
    key_provider "pbkdf2" "main" {
      passphrase = "a passphrase for one test"
      iterations = 200000
    }
    method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
    state { method = method.aes_gcm.main }
    plan { method = method.aes_gcm.main }
  }
}
"""


def files_with(text, folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if text.encode() in path.read_bytes()]


@all_engines_if_exhaustive
def test_a_gone_cluster_is_rebuilt_and_can_be_destroyed_after_a_backup(project):
    project.remote_state()
    project.deploy("cluster", "direct", "app", "operator", "bootstrap")
    project.cloud.delete(project.cluster())

    project.apply()
    assert project.uid(WIDGET)
    assert project.runs("bootstrap") == 2

    addresses = project.addresses()
    project.cloud.delete(project.cluster())
    assert "helm_release.operator" in project.tfstage("destroy", stdin="no\n", fails="Destroy cancelled")
    assert project.addresses() == addresses

    output = project.destroy()
    assert not project.addresses()
    copies = files_with(project.cloud.states["main"]["lineage"], project.dir)
    (backup,) = [path for path in copies if path.name in output]
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert "tfstage restore" in output
    project.terraform("state", "push", "-force", str(backup))
    assert "kubernetes_manifest.widget" in project.addresses()


@on_engine("tofu")
@pytest.mark.exhaustive
def test_an_encrypted_state_gets_no_plaintext_backup(project):
    (project.scratch / "t").mkdir()
    project.env["TMPDIR"] = str(project.scratch / "t")
    project.write("encryption.tf", ENCRYPTION)
    project.deploy("cluster", "direct", "app")
    assert not files_with(TOKEN_PREFIX, project.scratch)
    project.cloud.delete(project.cluster())

    project.destroy()

    assert not project.addresses()
    assert not files_with(TOKEN_PREFIX, project.scratch)
