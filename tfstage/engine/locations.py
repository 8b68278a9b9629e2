"""Where the engine keeps its own files."""

import os
import re
from collections.abc import Mapping
from pathlib import Path


def data_dir_of(env: Mapping[str, str]) -> Path:
    """Where `init` puts providers and modules. A relative path starts from the root module."""
    return Path(env.get("TF_DATA_DIR") or ".terraform")


def cli_configuration(env: Mapping[str, str]) -> list[str]:
    """The text of each CLI configuration file that either engine may read."""
    home = Path(env.get("HOME") or Path.home())
    if named := env.get("TF_CLI_CONFIG_FILE") or env.get("TERRAFORM_CONFIG"):
        files = [Path(named)]
    else:
        config = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
        files = [home / ".terraformrc", home / ".tofurc"]
        for folder, pattern in ((home / ".terraform.d", "*.tfrc*"), (config / "opentofu", "*rc")):
            files += folder.glob(pattern) if os.access(folder, os.R_OK) else ()
    return [
        file.read_text("utf-8", "replace") for file in files if os.access(file, os.R_OK) and file.is_file()
    ]


def development_overrides(env: Mapping[str, str]) -> list[str]:
    """The providers that the engine would start from another place than its data folder."""
    text = re.sub(r"(?ms)^\s*(?:(?:#|//)[^\n]*|/\*.*?\*/)", "", "\n".join(cli_configuration(env)))
    blocks = re.findall(r'\bdev_overrides["\s=:\[]*\{([^}]*)', text)  # in HCL or in JSON
    return [source for block in blocks for source in re.findall(r'([\w./-]+)"?\s*[=:]', block)]
