"""Marks that run a test's `project` on other engines than the newest Terraform."""

import pytest

ENGINES = ("terraform", "tofu", "oldest")

all_engines = pytest.mark.parametrize("engine", ENGINES)

# Terraform in `make test`, and the other two in `make test-exhaustive`.
all_engines_if_exhaustive = pytest.mark.parametrize(
    "engine", [ENGINES[0], *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ENGINES[1:])]
)


def on_engine(*names: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("engine", names)
