"""The server side of Terraform's `http` state backend."""

from typing import Any

from tests.lab.kubernetes import Json, Reply


class StateBackend:
    def __init__(self) -> None:
        self.states: dict[str, Json] = {}
        self.locks: dict[str, Json] = {}

    def route(self, method: str, name: str, body: Any) -> Reply:
        if method == "LOCK":
            holder = self.locks.setdefault(name, body)
            return (200, None) if holder is body else (423, holder)
        if method == "UNLOCK":
            self.locks.pop(name, None)
        elif method == "POST":
            self.states[name] = body
        elif name in self.states:
            return 200, self.states[name]
        else:
            return 404, None
        return 200, None
