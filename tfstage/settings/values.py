"""The kinds of scalar in stages.yaml. Each checks its text, and describes itself in the JSON Schema."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.settings import durations

_NAME = r"[^\s.:=\[\]\"'*,/]+"
_ROOT = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"
_SCALAR = {"type": ["string", "number", "boolean"]}


def _matching(pattern: str, advice: str) -> tuple[AfterValidator, WithJsonSchema]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check), WithJsonSchema({"type": "string", "pattern": f"^{pattern}$"})


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("It cannot hold a NUL character.")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("It cannot be empty.")
    return text


def _address(text: str) -> str:
    try:
        parse_address(text)
    except TfstageError as error:
        raise ValueError(f"{error.summary}. {error.detail}") from None
    return text


def _address_after_root(text: str) -> str:
    if ":" in text:
        _address(text.partition(":")[2])
    return text


def _seconds(value: Any) -> float:
    if not isinstance(value, str):
        raise ValueError("Write a duration, such as 90s or 1h30m.")
    try:
        return durations.parse_duration(value)
    except TfstageError as error:
        raise ValueError(f"{error.summary}. {error.detail}") from None


def _positive(seconds: float) -> float:
    if not seconds:
        raise ValueError("It must be longer than 0s.")
    return seconds


Scalar = Annotated[str, AfterValidator(_without_nul), WithJsonSchema(_SCALAR)]
Text = Annotated[Scalar, AfterValidator(_not_blank)]
AddressText = Annotated[str, AfterValidator(_address)]
Duration = Annotated[
    float,
    BeforeValidator(_seconds),
    WithJsonSchema({"anyOf": [{"type": "string", "pattern": durations.PATTERN}, {"const": 0}]}),
]
Timeout = Annotated[Duration, AfterValidator(_positive)]
Attempts = Annotated[int, Field(ge=1, le=100)]
Url = Annotated[str, *_matching(r"https?://[^\s/]\S*", "Write a URL that starts with http:// or https://.")]
Name = Annotated[
    str, *_matching(r"[^\s=\x00]+", "Write `NAME: value`. A name has no spaces and no equals sign.")
]
RootName = Annotated[
    str,
    *_matching(
        _ROOT,
        "A root's name has up to 64 letters, digits, _ and -, and does not start with -. "
        "Give its folder in `path`.",
    ),
]
Provider = Annotated[
    str, *_matching(r"[^\s,\"']+", "Write one provider as the configuration names it, such as helm.prod.")
]
LivesInText = Annotated[
    str,
    *_matching(f"{_ROOT}(?::.+)?", "Write ROOT, or ROOT:ADDRESS for one of its hosts."),
    AfterValidator(_address_after_root),
]
InputText = Annotated[str, *_matching(rf"{_ROOT}\.{_NAME}", "Write ROOT.OUTPUT, such as platform.name.")]
