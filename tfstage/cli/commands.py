"""The one table of the commands that tfstage does not hand to the engine.

`init` and `validate` are also its own for several roots, and `show` for a staged plan file.
"""

RUNS = ("plan", "apply", "destroy")
ALWAYS_OURS = (
    *RUNS,
    "status",
    "layers",
    "adopt",
    "rollback",
    "restore",
    "decrypt",
    "about",
    "completion",
    "check-stages",
    "pipeline",
)
