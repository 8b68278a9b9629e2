"""Hides what the engine's diffs and errors show of a Helm release's secrets.

The provider repeats a release's merged values and its rendered notes under `metadata`, and marks neither as
sensitive. Nor does it mark the rendered objects, where the user has turned `experiments.manifest` on.
"""

import re

from tfstage.words import HIDDEN

# The engines indent less where an object is forgotten.
_RELEASE = re.compile(r'(?ms)^.{3,4}resource "helm_release" .*?^ {0,4}}$')


def _attribute(names: str, indent: str) -> re.Pattern[str]:
    """Matches an attribute: its first line, those that are indented more, and the one that closes it."""
    inside = r"(?:\n(?P=indent) {3}.*|\n *$)*(?:\n(?P=indent) {2}(?:[)\]}]|EOT).*)?"
    return re.compile(rf"(?m)^(?P<head>(?P<indent>{indent})[-+~ ] (?:{names}) += )(?P<value>.*{inside})")


_METADATA = _attribute("metadata", " {2,6}")
_OBJECTS = _attribute("manifest|resources", " {2,6}")
_ECHO = _attribute("values|notes", " +")
_TELLS_NOTHING = re.compile(r'(""|null|"null"|jsonencode\(\{\}\)|\(known after apply\)| -> )+')
_QUOTED_IN_AN_ERROR = re.compile(
    rb"(helm_release\..*? new value(?::| for) "
    rb"\.(?:manifest|resources\S*|metadata(?:\[0])?(?:\.values|\.notes)?): was )"
    rb".*(?=\\n\\nThis is a bug)"
)


def without_quoted_helm_secrets(event: bytes) -> bytes:
    """The engine quotes both values of an attribute that the provider has changed against its plan."""
    return _QUOTED_IN_AN_ERROR.sub(rb"\1" + HIDDEN.encode(), event)


def without_helm_secrets(text: str) -> str:
    def echo(found: re.Match[str]) -> str:
        return found[0] if _TELLS_NOTHING.fullmatch(found["value"]) else found["head"] + HIDDEN

    def release(found: re.Match[str]) -> str:
        return _METADATA.sub(lambda metadata: _ECHO.sub(echo, metadata[0]), _OBJECTS.sub(echo, found[0]))

    return _RELEASE.sub(release, text) if '"helm_release"' in text else text
