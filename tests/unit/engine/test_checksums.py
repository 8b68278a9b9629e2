import os

import pytest

from tfstage.engine.checksums import without_checksums


def install(data, *packages):
    for package in packages:
        (data / "providers/example.com/test" / package).mkdir(parents=True)


def test_the_engine_chooses_among_several_versions_of_a_provider(tmp_path):
    install(tmp_path, "one/1.0.0/linux_amd64", "two/1.0.0/linux_amd64", "two/2.0.0/linux_amd64")

    env = without_checksums(tmp_path, tmp_path, {"HOME": str(tmp_path)})

    text = (tmp_path / env["TF_CLI_CONFIG_FILE"]).read_text()
    assert '"example.com/test/one" = ' in text and "test/two" not in text


@pytest.mark.parametrize(
    "text",
    [
        'provider_installation {\n  dev_overrides {\n    "test/one" = "/built"\n  }\n}',
        'provider_installation {\n  dev_overrides { one = "/built" }\n}',
        '{"provider_installation": [{"dev_overrides": [{"test/one": "/built"}]}]}',
    ],
)
def test_a_users_own_overrides_are_not_replaced(tmp_path, text):
    (tmp_path / ".terraformrc").write_text(text)

    assert without_checksums(tmp_path, tmp_path, {"HOME": str(tmp_path)}) == {}


def test_a_configuration_that_the_engine_cannot_read_either_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / ".terraformrc").write_text('dev_overrides { "test/one" = "/built" }')
    monkeypatch.setattr(os, "access", lambda *_: False)  # A file's mode does not stop root.

    assert "TF_CLI_CONFIG_FILE" in without_checksums(tmp_path, tmp_path, {"HOME": str(tmp_path)})
