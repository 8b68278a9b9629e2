import json

import pytest

from tfstage.report.secrets import Secrets

HIDDEN = "(sensitive value)"


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("hunter.2+", "xhunter.2+x hunterx2", f"x{HIDDEN}x hunterx2"),
        ({"a": ["hunter2", 1]}, "hunter2", HIDDEN),
        ("line one\n  line two\n", "> line two", f"> {HIDDEN}"),
        ('say "a\\b"', json.dumps('say "a\\b"'), f'"{HIDDEN}"'),
        (["secret1", "secret1-long"], "secret1-long", HIDDEN),
        ("postgres", "postgresql_role.postgres as postgres.", f"postgresql_role.postgres as {HIDDEN}."),
        ("true", "true", "true"),
    ],
)
def test_masking(secret, text, shown):
    secrets = Secrets()
    secrets.add(secret)

    assert secrets.mask(text) == shown


def test_a_secret_that_is_learnt_later_is_masked_too():
    secrets = Secrets()
    secrets.add("first-1")
    assert secrets.mask("first-1 second-2") == f"{HIDDEN} second-2"

    secrets.add("second-2")
    assert secrets.mask("first-1 second-2") == f"{HIDDEN} {HIDDEN}"


def test_a_secret_is_hidden_as_the_key_of_a_value_but_the_formats_own_keys_stay():
    secrets = Secrets()
    secrets.add("actions")

    assert secrets.mask_json({"actions": [], "value": {"actions": 1}}) == {
        "actions": [],
        "value": {HIDDEN: 1},
    }
