"""The example and the JSON Schema stay true to the loader."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from tfstage.settings.load import load_settings
from tfstage.settings.model import Hook, ReadyCheck
from tfstage.settings.schema import settings_schema
from tfstage.settings.values import LivesIn

TOP = Path(__file__).parents[3]
EXAMPLE = (TOP / "stages.example.yaml").read_text()
ROOTS_EXAMPLE = re.sub(r"(?m)^# ", "", EXAMPLE[EXAMPLE.index("# roots:") :])


def test_the_example_loads():
    host = load_settings(TOP / "stages.example.yaml").hosts["module.k3s.hcloud_server.control"]
    assert host.rerun == ("null_resource.bootstrap", 'terraform_data.join["edge"]')
    assert host.ready == ReadyCheck(("kubectl", "get", "--raw", "/readyz"), timeout=300)
    assert host.before_destroy == Hook(("./scripts/empty-node-pools",), timeout=600)


def test_the_commented_roots_of_the_example_load(tmp_path):
    (tmp_path / "infra/platform").mkdir(parents=True)
    (tmp_path / "apps").mkdir()
    (tmp_path / "stages.yaml").write_text(ROOTS_EXAMPLE)
    assert load_settings(tmp_path / "stages.yaml").roots["apps"].lives_in == LivesIn("platform", "")


def test_the_example_shows_every_key():
    schema = settings_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    assert keys - set(re.findall(r"(?m)^#? *(\w+):", EXAMPLE)) == set()


def test_the_published_schema_is_current():
    published = json.loads((TOP / "schemas/stages.schema.json").read_text())
    assert published == settings_schema(), "python -m tfstage.settings.schema > schemas/stages.schema.json"
    Draft202012Validator.check_schema(published)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        (EXAMPLE, True),
        (ROOTS_EXAMPLE, True),
        ("", True),
        ("retry:\nhosts:\n  a.b:\n", True),
        ("roots: {a: {env: {N: 1, B: true}}}", True),
        ("retries: {}", False),
        ("version: 2", False),
        ("retry: {delay: 5}", False),
        ("retry: {attempts: 0}", False),
        ("hosts: {a.b: {on_replace: never}}", False),
        ("roots: {a/b: {}}", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_editor_agrees_with_the_loader(text, valid):
    assert Draft202012Validator(settings_schema()).is_valid(yaml.safe_load(text)) == valid
