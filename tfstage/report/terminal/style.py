"""Colour for the terminal, and the removal of any that foreign text brings along."""

import re

BOLD, RED, GREEN, YELLOW, CYAN = "1", "31", "32", "33", "36"

_SIGNS = {"+": GREEN, "-": RED, "~": YELLOW, "<=": CYAN, ".": RED}
_SIGN = re.compile(r"(?m)^( *)(-/\+|\+/-|<=|[-+~.])(?= )")
_HEADLINE = re.compile(r"(?m)^(  # [^(\n].*|Plan:|No changes\.)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    """Remove colours and spell out control characters, so that the text cannot change the terminal."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\r\n", "\n")
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def paint(text: str, *codes: str) -> str:
    return f"\x1b[{';'.join(codes)}m{text}\x1b[0m"


def paint_diff(text: str) -> str:
    def signs(found: re.Match[str]) -> str:
        return found[1] + "/".join(paint(sign, _SIGNS[sign]) for sign in found[2].split("/"))

    text = _HEADLINE.sub(lambda found: paint(found[0], BOLD), _SIGN.sub(signs, text))
    return text.replace("# forces replacement", paint("# forces replacement", RED))
