"""The engine's `-json` event stream, and what one command's stream adds up to."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tfstage.catalog.signatures import Cause, Signature, classify
from tfstage.engine.helm_secrets import without_quoted_helm_secrets
from tfstage.engine.journal import is_stop, is_stop_error

_TARGETING = ("Resource targeting is in effect", "Applied changes may be incomplete")


class Position(Struct, frozen=True):
    line: int = 0
    column: int = 0
    byte: int = 0


class Range(Struct, frozen=True):
    filename: str = ""
    start: Position = Position()
    end: Position = Position()


class SnippetValue(Struct, frozen=True):
    traversal: str = ""
    statement: str = ""


class Snippet(Struct, frozen=True):
    context: str | None = None
    code: str = ""
    start_line: int = 0
    highlight_start_offset: int = 0
    highlight_end_offset: int = 0
    values: tuple[SnippetValue, ...] | None = ()


class Diagnostic(Struct, frozen=True, omit_defaults=True):
    """An error or a warning, as the engine gives it."""

    severity: str
    summary: str
    detail: str = ""
    address: str = ""
    range: Range | None = None
    snippet: Snippet | None = None

    @property
    def cause(self) -> Cause:
        """The cause of the error, by the built-in signatures alone.

        The user's lists decide only what is retried.
        """
        return self.signature.cause

    @property
    def signature(self) -> Signature:
        return classify(self.summary, self.detail)

    @property
    def is_false_alarm(self) -> bool:
        """Whether this is OpenTofu 1.11 taking an ephemeral resource for a change.

        The plan can be read, not applied.
        """
        return self.summary == "Invalid refresh-only plan"

    @property
    def is_prevent_destroy(self) -> bool:
        return self.summary.lower().endswith("instance cannot be destroyed")

    @property
    def about_targeting(self) -> bool:
        return self.summary in _TARGETING


class Resource(Struct, frozen=True):
    addr: str = ""


class Subject(Struct, frozen=True):
    """What a `hook` or a `change` is about."""

    resource: Resource = Resource()
    action: str = ""
    id_key: str = ""
    id_value: str = ""


class Output(Struct, frozen=True, omit_defaults=True):
    """One output of a root module, as an event or a state has it."""

    sensitive: bool = False
    action: str = ""  # only in a plan
    type: Any = None
    value: Raw = Raw(b"null")


class Event(Struct):
    """One line of the engine's stream."""

    type: str = ""
    message: str = msgspec.field(default="", name="@message")
    hook: Subject | None = None
    change: Subject | None = None
    diagnostic: Diagnostic | None = None
    outputs: dict[str, Output] | None = None
    line: bytes = b""  # as the engine wrote it; empty if that was not JSON

    @property
    def is_about_the_stop(self) -> bool:
        """Whether it concerns only the journal's stop, which no user is to see."""
        if self.diagnostic:
            return is_stop_error(self.diagnostic.summary, self.diagnostic.detail)
        return is_stop((self.hook or self.change or Subject()).resource.addr)


class _Head(Struct):
    type: str
    message: str = msgspec.field(default="", name="@message")


_DECODER = msgspec.json.Decoder(Event)


def parse_event(line: bytes) -> Event:
    line = without_quoted_helm_secrets(line)
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        event = _DECODER.decode(line)
        event.line = line
        return event
    with suppress(msgspec.DecodeError, UnicodeDecodeError):  # of another shape, as those about actions are
        head = msgspec.json.decode(line, type=_Head)
        if head.type != "diagnostic":
            return Event(head.type, head.message, line=line)
    return Event("text", line.decode(errors="replace"))


@dataclass
class Log:
    """One finished plan or apply."""

    refreshed: set[str] = field(default_factory=set)
    completed: list[Subject] = field(default_factory=list)
    unfinished: Counter[tuple[str, str]] = field(default_factory=Counter)  # by address and action
    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    outputs: dict[str, Output] | None = None
    summarised: bool = False  # the totals came, which follow every change of a plan
    applyable: bool = False  # the plan changes something, be it only an output
    met_the_stop: bool = False  # the journal's stop has failed this plan, which can be read but not applied
    completed_actions: list[Event] = field(default_factory=list)  # invocations.py reads them
    text: list[str] = field(default_factory=list)
    planning: list[Event] = field(default_factory=list)  # the events that describe the plan

    def add(self, event: Event) -> None:
        if event.is_about_the_stop:
            self.met_the_stop |= event.diagnostic is not None
            return
        subject = event.hook or event.change or Subject()
        address = subject.resource.addr
        if subject.action == "open":  # OpenTofu lists the opening of an ephemeral resource as a change
            return
        if event.change or event.type == "outputs":
            self.planning.append(event)
        match event.type:
            case "planned_change":
                self.applyable |= subject.action != "read"
            case "planned_action_invocation":
                self.applyable = True
            case "refresh_complete":
                self.refreshed.add(address)
            case "apply_start":
                self.unfinished[address, subject.action] += 1
            case "apply_complete":
                self.unfinished[address, subject.action] -= 1
                self.completed.append(subject)
            case "change_summary":
                self.summarised = True
            case "outputs":
                self.outputs = event.outputs or {}
            case "diagnostic" if event.diagnostic:
                if event.diagnostic.severity == "error":
                    self.errors.append(event.diagnostic)
                else:
                    self.warnings.append(event.diagnostic)
            case "action_complete":
                self.completed_actions.append(event)
            case "text":
                self.text.append(event.message)

    def finish(self, code: int, stderr: str) -> None:
        """Add what only the exit code and stderr tell."""
        self.applyable |= code == 2
        if code == 0 or (code == 2 and not self.errors and "goroutine " not in stderr):
            return
        if crash := _crash(stderr):
            self.errors.append(crash)
        if not (self.errors or self.met_the_stop):
            self.errors.append(failure("\n".join([*self.text, stderr]), code))


def failure(output: str, code: int) -> Diagnostic:
    """The error in a command's plain output."""
    text = re.sub(r"(?m)^[│╷╵] ?", "", re.sub(r"\x1b\[[0-9;]*m", "", output))
    text = re.sub(r"(?m)^\d{4}-\d\d-\d\dT\S+ \[(?:TRACE|DEBUG|INFO|WARN|ERROR)\].*\n?", "", text).strip()
    if found := re.search(r"(?ms)^Error: ([^\n]*)(.*)", text):
        return Diagnostic("error", found[1], found[2].strip())
    if re.search(r"(?m)^fatal error: .*(?:out of|cannot allocate|failed to reserve).* memory", text):
        detail = "Check the size of the files that it reads, or raise the limit, such as `ulimit -v`."
        return Diagnostic("error", "The engine ran out of memory", detail)
    how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
    return Diagnostic("error", f"The engine {how}", text[-4000:])


def _crash(stderr: str) -> Diagnostic | None:
    """A provider's panic without its stack, which may hold values."""
    found = re.search(r"Stack trace from the (\S+) plugin:\s+([^\n]*)", stderr)
    if not found:
        return None
    name, _, version = found[1].removeprefix("terraform-provider-").partition("_v")
    provider = f"{name} {version.partition('_x')[0]}".strip()
    return Diagnostic(
        "error", f"The provider {provider} crashed", f"The plugin crashed with {found[2].strip()}"
    )
