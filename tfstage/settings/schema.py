"""The JSON Schema of stages.yaml. `python -m tfstage.settings.schema` prints schemas/stages.schema.json."""

import json
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter

from tfstage.settings import model
from tfstage.settings.model import StagesFile


def settings_schema() -> dict[str, Any]:
    generated = TypeAdapter(StagesFile).json_schema()
    for section in (generated, *generated["$defs"].values()):
        section["type"], given = ["object", "null"], section["properties"]
        keys = fields(getattr(model, section["title"]))
        section["properties"] = {key.name: _property(given[key.name], key.metadata["help"]) for key in keys}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated, "title": "stages.yaml"}


def _property(given: dict[str, Any], help: str) -> dict[str, Any]:
    """Return the schema of one key, which may always be left empty.

    Defaults are dropped: pydantic's are in seconds, not as a file has them.
    """
    kind = {key: value for key, value in given.items() if key not in ("title", "default", "description")}
    for pattern, value in kind.pop("patternProperties", {}).items():
        kind |= {"propertyNames": {"pattern": pattern}, "additionalProperties": value}
    choices = [choice for choice in kind.get("anyOf", [kind]) if choice != {"type": "null"}]
    return {"description": help, "anyOf": [*choices, {"type": "null"}]}


if __name__ == "__main__":
    print(json.dumps(settings_schema(), indent=2))
