import pytest

from tfstage.engine.version import read_version
from tfstage.errors import TfstageError


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            "Terraform v1.5.7\non linux_amd64\n\nYour version is out of date! The latest is 1.15.5",
            "Terraform 1.5.7",
        ),
        ("Terraform v1.10.0-beta1", "Terraform 1.10.0"),
        ("Switching versions\nOpenTofu v1.9.0\n+ provider helm v3.0.0", "OpenTofu 1.9.0"),
        ('{"terraform_version": "2.0.0"}', "Terraform 2.0.0"),
    ],
)
def test_a_supported_engine(output, expected):
    version = read_version("tf", output)

    assert (str(version), version.tofu) == (expected, expected.startswith("OpenTofu"))


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("Terraform v1.5.6", "Terraform 1.5.6 is too old"),
        ("Terraform v0.15.9", "too old"),
        ("OpenTofu v1.8.11", "OpenTofu 1.8.11 is too old"),
        ("terragrunt version v1.9.0", "tf is neither"),
        ("", "tf is neither"),
    ],
)
def test_any_other_is_refused(output, message):
    with pytest.raises(TfstageError, match=message):
        read_version("tf", output)
