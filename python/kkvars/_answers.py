"""The answers of `explain` and `check`."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, Literal


@dataclass(frozen=True)
class Definition:
    """One place that sets a variable."""

    layer: str
    """Its rung on the precedence ladder, such as `inventory group_vars`."""
    owner: str | None
    """The group, host, role or play that it belongs to."""
    file: str | None
    line: int | None
    raw: Any
    """What is written there, with its templates unrendered."""
    wins: bool
    merges: bool
    reason: str | None
    """Why it ranks below the winner."""


@dataclass(frozen=True)
class Explanation:
    """One value of one host, and where it comes from."""

    host: str
    path: str
    value: Any
    error: str | None
    """Why there is no value, if there is none."""
    definitions: list[Definition]
    """The highest first."""
    tasks: list[dict[str, Any]]
    """The playbook's tasks that set it or may, each with `name`, `file`, `line` and `certain`."""
    reads: list[Explanation]
    """What its templates read."""


@dataclass(frozen=True)
class Finding:
    """One problem, with all the hosts that it affects."""

    code: str
    severity: Literal["error", "warning"]
    message: str
    file: str | None
    line: int | None
    variable: str | None
    hosts: list[str]
    hint: str | None

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        text = f"{self.severity}[{self.code}]: {self.message}"
        return text if place is None else f"{place}: {text}"


def explanation_from(data: dict[str, Any]) -> Explanation:
    """The explanation that has this JSON form."""
    parts = {
        "definitions": [Definition(**_arguments(Definition, item)) for item in data["definitions"]],
        "tasks": data.get("tasks", []),
        "reads": [explanation_from(item) for item in data["reads"]],
    }
    return Explanation(**_arguments(Explanation, data | parts))


def finding_from(data: dict[str, Any]) -> Finding:
    """The finding that has this JSON form."""
    return Finding(**_arguments(Finding, data))


def _arguments(answer: type[Definition | Explanation | Finding], data: dict[str, Any]) -> dict[str, Any]:
    return {field.name: data.get(field.name) for field in fields(answer)}
