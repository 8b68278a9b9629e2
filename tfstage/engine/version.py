"""Which engine this is, and whether it is new enough."""

import re
from typing import NamedTuple

from tfstage.errors import TfstageError

_NEWEST = {"Terraform": (1, 15), "OpenTofu": (1, 11)}  # as tests/lab/install.py has them
_OLDEST = {"Terraform": (1, 5, 7), "OpenTofu": (1, 9, 0)}


class Version(NamedTuple):
    product: str  # "Terraform" or "OpenTofu"
    number: str

    def __str__(self) -> str:
        return f"{self.product} {self.number}"

    @property
    def tofu(self) -> bool:
        return self.product == "OpenTofu"

    @property
    def minor(self) -> tuple[int, ...]:
        return tuple(map(int, self.number.split(".")[:2]))

    @property
    def takes_variables_with_a_plan(self) -> bool:
        return self.minor >= ((1, 11) if self.tofu else (1, 10))

    @property
    def caution(self) -> str:
        """A line for an engine that is newer than any tested, else ""."""
        newest = _NEWEST[self.product]
        if self.minor <= newest:
            return ""
        return f"{self} is newer than {newest[0]}.{newest[1]}, the newest that tfstage is tested with"


def read_version(binary: str, output: str) -> Version:
    """Parse the output of `version`, and raise unless it shows a supported engine.

    The plain output names the product, and the JSON form does not.
    """
    found = re.search(r'(?:^(Terraform|OpenTofu) v|"terraform_version": ?")(\d+)\.(\d+)\.(\d+)', output, re.M)
    if not found:
        raise TfstageError(
            f"{binary} is neither Terraform nor OpenTofu",
            f"Run `{binary} version` to see what it says, or set TFSTAGE_BINARY to the right program.",
        )
    version = Version(found[1] or "Terraform", ".".join(found.groups()[1:]))
    oldest = _OLDEST[version.product]
    if tuple(map(int, found.groups()[1:])) < oldest:
        raise TfstageError(
            f"{version} is too old",
            f"tfstage needs {version.product} {'.'.join(map(str, oldest))} or later. "
            "Upgrade it, or set TFSTAGE_BINARY to a newer one.",
        )
    return version
