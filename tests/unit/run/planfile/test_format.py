import hashlib
import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from tfstage.changes import Item
from tfstage.engine.request import Request
from tfstage.engine.scratch import write_private
from tfstage.engine.state import Stamp
from tfstage.errors import TfstageError
from tfstage.run.planfile import format as planfile
from tfstage.run.planfile.format import Manifest, SavedRoot, is_staged, pack, unpack
from tfstage.settings.values import Input

# Plans that users have saved hold this. If it stops opening, the format needs a new version.
VERSION_1 = (Path(__file__).parent / "manifest-1.json").read_bytes()
PLANS = {"0.tfplan": b"first\n\x00", "1.tfplan": b"probe"}
CLUSTER = "aws_eks_cluster.main"


def version_1(manifest=VERSION_1, plans=PLANS):
    """Written without the product's help, so that a change of the container shows too."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"manifest.json": manifest, **plans}.items():
            archive.writestr(name, content)
    body = buffer.getvalue()
    return f"tfstage-plan 1 {hashlib.sha256(body).hexdigest()}\n".encode() + body


@pytest.fixture
def saved(tmp_path):
    def write(content, name="saved"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


def test_a_version_1_plan_still_opens(saved):
    manifest, plans = unpack(saved(version_1()))

    platform, apps = manifest.roots
    assert plans == PLANS
    assert (platform.stamp, platform.digest) == (Stamp("lineage", 7), "0f3a")
    assert platform.first == Request(targets=(CLUSTER,), replaces=(CLUSTER,))
    assert platform.preview[1].items == [Item("helm_release.app", "recreate", "goes with the cluster")]
    assert (apps.selected, apps.variables, apps.var_files) == (
        False,
        ["-var=region=ams3"],
        {"prod.tfvars": "9b2e"},
    )
    assert (manifest.allow_replace, manifest.on_replace) == (("platform:*",), "drain")


def test_a_version_1_plan_is_not_held_to_what_it_does_not_record(saved):
    manifest, _ = unpack(saved(version_1()))

    assert not manifest.hides_inputs
    for root in manifest.roots:
        assert (root.holds_inputs, root.holds_all_variables, root.inputs) == (False, False, {})


@pytest.mark.parametrize("inputs", [{}, {"host": Input("platform", "endpoint")}])
def test_a_new_plan_is_held_to_its_inputs_and_stores_no_field_for_that(saved, inputs):
    written = Manifest(
        "Terraform 1.15.5", [SavedRoot("apps", True, "77c1", Stamp(), Request(), [], inputs=inputs)]
    )
    content = pack(written, {})

    manifest, _ = unpack(saved(content))

    assert manifest == written
    assert (manifest.roots[0].holds_inputs, manifest.roots[0].holds_all_variables) == (True, True)
    with zipfile.ZipFile(io.BytesIO(content.partition(b"\n")[2])) as archive:
        stored = json.loads(archive.read("manifest.json"))
    assert {"holds_inputs", "holds_all_variables"}.isdisjoint([*stored, *stored["roots"][0]])


def test_what_is_packed_comes_back(saved):
    manifest, _ = unpack(saved(version_1()))

    path = saved(pack(manifest, {name: saved(content, name) for name, content in PLANS.items()}))

    assert is_staged(path)
    assert unpack(path) == (manifest, PLANS)


@pytest.mark.parametrize(
    "content",
    [
        version_1()[:-1],
        version_1()[:90],
        version_1()[:5],
        version_1().replace(b"manifest", b"Manifest", 1),
        version_1(b"{}"),
        version_1(VERSION_1.replace(b'"recreate"', b'"explode"')),
        version_1(plans={}),
    ],
    ids=["last byte", "body", "header", "altered", "empty manifest", "unknown action", "missing plan"],
)
def test_a_damaged_plan_is_known_for_ours_and_refused(saved, content):
    path = saved(content)

    assert is_staged(path)
    with pytest.raises(TfstageError, match="is damaged"):
        unpack(path)


def test_a_newer_format_is_named_whatever_follows_its_number(saved):
    with pytest.raises(TfstageError, match="newer format, version 99"):
        unpack(saved(b"tfstage-plan 99 other words\n?"))


def test_a_small_file_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(planfile, "MAX_PLAN_BYTES", 2**20)
    path = saved(version_1(plans=dict.fromkeys(PLANS, bytes(2**19))))

    assert path.stat().st_size < 10_000
    with pytest.raises(TfstageError, match="larger than 1 MiB"):
        unpack(path)


def test_a_plan_that_could_not_be_opened_is_not_saved(saved, monkeypatch):
    manifest, _ = unpack(saved(version_1()))
    monkeypatch.setattr(planfile, "MAX_MANIFEST_BYTES", 100)

    with pytest.raises(TfstageError, match="preview is larger"):
        pack(manifest, {})


def test_damage_behind_a_right_checksum_is_an_error_too(saved):
    body = version_1().partition(b"\n")[2]
    for at in range(len(body)):
        altered = body[:at] + bytes([body[at] ^ 0xFF]) + body[at + 1 :]
        with suppress(TfstageError):
            unpack(saved(f"tfstage-plan 1 {hashlib.sha256(altered).hexdigest()}\n".encode() + altered))


def test_other_files_are_left_to_the_engine(saved, tmp_path):
    others = [saved(b"PK\x03\x04", "native"), saved(b"", "empty"), tmp_path / "missing", tmp_path]

    assert not any(map(is_staged, others))


def test_a_plan_replaces_a_readable_file_with_a_private_one(saved, tmp_path):
    path = saved(b"old")
    path.chmod(0o644)

    write_private(path, b"new")

    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(TfstageError, match="Cannot write"):
        write_private(tmp_path / "missing" / "saved", b"")
