"""The kinds of scalar in stages.yaml. Each reads its text, and describes itself in the JSON Schema."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.settings import durations

VERSION = 1

_NAME = r"[^\s.:=\[\]\"'*,/]+"
_ROOT = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"
_STEP = r'[^\s.:\[\]"]+\.[^\s.:\[\]"]+(?:\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\])?'
_EXEMPTION = rf"(?:({_ROOT}):)?((?:(?=module\.){_STEP}\.)*(?!module\.){_STEP})(?:\.(.+))?"
_MOST_ATTEMPTS = 100
_ANY_SCALAR = {"type": ["string", "number", "boolean"]}
_DURATION = {"anyOf": [{"type": "string", "pattern": durations.PATTERN}, {"const": 0}]}


class LivesIn(NamedTuple):
    root: str
    address: str = ""


class Input(NamedTuple):
    root: str
    output: str


class Exemption(NamedTuple):
    """An entry of `review.ignore`."""

    root: str  # empty for any
    address: str
    attribute: str  # a dotted path; empty for all


class _ReadWith:
    """Tells pydantic how to read a scalar, without importing it until a file is validated."""

    def __init__(self, read: Callable[[str], object], schema: dict[str, Any], advice: str = "") -> None:
        """Describe one kind of scalar.

        `advice` is the message for text that does not match the schema's pattern.
        """
        self._read, self._schema, self._advice = read, schema, advice

    def __get_pydantic_core_schema__(self, *_: object) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(self._validate, core_schema.str_schema())

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return dict(self._schema)

    def _validate(self, text: str) -> object:
        if "\0" in text:
            raise ValueError("It cannot hold a NUL character.")
        if self._advice and not re.fullmatch(self._schema["pattern"], text):
            raise ValueError(self._advice)
        try:
            return self._read(text)
        except TfstageError as error:
            raise ValueError(f"{error.summary}. {error.detail}") from None


def _matching(pattern: str, advice: str, read: Callable[[str], object] = str) -> _ReadWith:
    return _ReadWith(read, {"type": "string", "pattern": f"^{pattern}$"}, advice)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("It cannot be empty.")
    return text


def _address(text: str) -> str:
    parse_address(text)
    return text


def _lives_in(text: str) -> LivesIn:
    root, _, address = text.partition(":")
    return LivesIn(root, address and _address(address))


def _exemption(text: str) -> Exemption:
    found = re.fullmatch(_EXEMPTION, text)
    assert found
    return Exemption(found[1] or "", _address(found[2]), found[3] or "")


def _timeout(text: str) -> float:
    if seconds := durations.parse_duration(text):
        return seconds
    raise ValueError("It must be longer than 0s.")


def _switch(text: str) -> bool:
    if text.lower() in ("true", "yes", "on", "false", "no", "off"):
        return text.lower() in ("true", "yes", "on")
    raise ValueError("Write true or false.")


def _attempts(text: str) -> int:
    if (found := re.fullmatch(r"\+?([0-9]{1,9})(?:\.0+)?", text)) and 1 <= int(found[1]) <= _MOST_ATTEMPTS:
        return int(found[1])
    raise ValueError(f"Write a whole number from 1 to {_MOST_ATTEMPTS}.")


Version = Annotated[int, _ReadWith(lambda _: VERSION, {"enum": [VERSION]})]  # checked before all else
Scalar = Annotated[str, _ReadWith(str, _ANY_SCALAR)]
Text = Annotated[str, _ReadWith(_not_blank, _ANY_SCALAR)]
FilePath = Annotated[Path, _ReadWith(lambda text: Path(_not_blank(text)), _ANY_SCALAR)]
AddressText = Annotated[str, _ReadWith(_address, {"type": "string"})]
Duration = Annotated[float, _ReadWith(durations.parse_duration, _DURATION)]
Timeout = Annotated[float, _ReadWith(_timeout, _DURATION)]
Attempts = Annotated[int, _ReadWith(_attempts, {"type": "integer", "minimum": 1, "maximum": _MOST_ATTEMPTS})]
Switch = Annotated[bool, _ReadWith(_switch, {"type": "boolean"})]
Url = Annotated[str, _matching(r"https?://[^\s/]\S*", "Write a URL that starts with http:// or https://.")]
Name = Annotated[
    str, _matching(r"[^\s=\x00]+", "Write `NAME: value`. A name has no spaces and no equals sign.")
]
RootName = Annotated[
    str,
    _matching(
        _ROOT,
        "A root's name has up to 64 letters, digits, _ and -, and does not start with -. "
        "Give its folder in `path`.",
    ),
]
Provider = Annotated[
    str, _matching(r"[^\s,\"']+", "Write one provider as the configuration names it, such as helm.prod.")
]
LivesInText = Annotated[
    LivesIn, _matching(f"{_ROOT}(?::.+)?", "Write ROOT, or ROOT:ADDRESS for one of its hosts.", _lives_in)
]
InputText = Annotated[
    Input,
    _matching(
        rf"{_ROOT}\.{_NAME}",
        "Write ROOT.OUTPUT, such as platform.name.",
        lambda text: Input(*text.split(".")),
    ),
]
ExemptionText = Annotated[
    Exemption,
    _matching(
        _EXEMPTION,
        "Write a resource's address and an attribute, such as kubernetes_config_map_v1.build.data.",
        _exemption,
    ),
]
