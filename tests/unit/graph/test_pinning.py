"""The copies of configuration files that a shadow gets."""

import json
from pathlib import Path

from tfstage.graph.load import load_graph, load_pins

REPEATED_KEYS = """{
  "resource": {"a_cluster": {"main": {}}},
  "resource": {"b_thing": {"one": {"host": "${a_cluster.main.host}"}}},
  "provider": {"b": {"host": "${a_cluster.main.host}"}}
}"""


def test_a_json_file_keeps_its_repeated_keys_and_only_its_provider_is_pinned(tmp_path):
    (tmp_path / "main.tf.json").write_text(REPEATED_KEYS)
    pins = load_pins(tmp_path, load_graph(tmp_path), ["provider.b"], data_dir=Path(".terraform"), tofu=False)

    pinned = json.loads(pins.pinned_files({})["main.tf.json"], object_pairs_hook=list)

    assert pinned[:2] == json.loads(REPEATED_KEYS, object_pairs_hook=list)[:2]
    assert "var.tfstage_pins" in str(pinned[2])


def test_no_file_is_added_and_other_blocks_keep_their_lines(tmp_path):
    last = 'resource "a_cluster" "main" {}'
    (tmp_path / "main.tf").write_text(f'module "inside" {{ source = "./inside" }}\n{last}\n')
    (tmp_path / "inside").mkdir()
    (tmp_path / "inside/main.tf.json").write_text(REPEATED_KEYS)
    providers = ["module.inside.provider.b"]
    pins = load_pins(tmp_path, load_graph(tmp_path), providers, data_dir=Path(".terraform"), tofu=False)

    for files in (pins.reading_files(), pins.pinned_files({})):
        assert files.keys() == {"main.tf", "inside/main.tf.json"}
        assert files["main.tf"].splitlines()[1] == last
