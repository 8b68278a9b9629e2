"""Reads the YAML files of this package, on first use."""

from functools import cache
from pathlib import Path
from typing import Any


@cache
def load(name: str) -> Any:
    import yaml

    text = Path(__file__).with_name(f"{name}.yaml").read_bytes()
    return yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
