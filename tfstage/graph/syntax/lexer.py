"""Tells code from comments and string contents, in any text, without parsing it."""

import re

_CODE = re.compile(r'(?:#|//)[^\n]*|/\*.*?(?:\*/|\Z)|<<-?([\w-]+)\n|["{}]', re.S)
_QUOTED = re.compile(r'\\[^\n]|\$\$\{|%%\{|[$%]\{|["\n]')
_BARE = re.compile(r"\$\$\{|%%\{|[$%]\{")
_HEREDOC = re.compile(r"\$\$\{|%%\{|[$%]\{|^[ \t]*([\w-]+)[ \t]*$", re.M)
_BRACE, _QUOTE, _TEMPLATE = "{", '"', "$"  # any other entry on the stack is a heredoc's closing word


def mask(text: str, *, template: bool = False) -> str:
    """Turn comments and string contents into spaces, so that offsets still match.

    Interpolations stay. A heredoc becomes one pair of parentheses. With `template`, the text starts
    inside a string that has no quotes, as in JSON syntax.
    """
    pieces: list[str] = []
    stack = [_TEMPLATE] if template else []
    at = 0
    while at < len(text):
        inside = stack[-1] if stack else _BRACE
        pattern = {_BRACE: _CODE, _QUOTE: _QUOTED, _TEMPLATE: _BARE}.get(inside, _HEREDOC)
        found = pattern.search(text, at)
        skipped = text[at : found.start() if found else None]
        pieces.append(skipped if inside == _BRACE else " " * len(skipped))
        if not found:
            break
        pieces.append(_in_code(found, stack) if inside == _BRACE else _in_string(found, stack))
        at = found.end()
    return "".join(pieces)


def _in_code(found: re.Match[str], stack: list[str]) -> str:
    token = found[0]
    if found[1]:
        stack.append(found[1])
        return "(".ljust(len(token))
    if token in (_BRACE, _QUOTE):
        stack.append(token)
    elif token == "}":
        del stack[-1:]
    else:
        return " " * len(token)
    return token


def _in_string(found: re.Match[str], stack: list[str]) -> str:
    token = found[0]
    if token in ("${", "%{"):
        stack.append(_BRACE)
        return token
    if token in (_QUOTE, "\n"):  # an unclosed string ends with its line
        stack.pop()
        return token
    if found.lastindex and found[1] == stack[-1]:
        stack.pop()
        return ")".rjust(len(token))
    return " " * len(token)
