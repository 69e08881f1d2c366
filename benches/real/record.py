"""Runs a scenario's steps with one tool, and keeps each step's log, cost, checks and hosts' files."""

import gzip
import json
import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .lab import Cost, File, Lab


@dataclass
class Fault:
    """Something that happens to a run, once a command on a host says that the time has come."""

    host: str
    command: list[str]
    strike: Callable[[], None]


@dataclass
class Step:
    name: str
    arguments: list[str]
    # Commands that say whether the hosts work afterwards. They run after the files are read.
    checks: dict[str, list[str]] = field(default_factory=dict)
    fault: Fault | None = None


@dataclass
class Tool:
    command: list[str]
    path: str


@dataclass
class Recording:
    status: int
    checks: dict[str, bool]
    cost: Cost
    folder: str
    log: str
    files: dict[str, dict[str, File]]


def record(lab: Lab, step: Step, tool: Tool, project: Path, into: Path) -> None:
    pending = [step.fault] if step.fault else []

    def look_for_the_moment() -> None:
        if pending and lab.succeeds(pending[0].host, pending[0].command):
            pending.pop().strike()

    into.mkdir(parents=True, exist_ok=True)
    command, log = [*tool.command, *step.arguments], into / f"{step.name}.log"
    status, cost = lab.run(command, project, tool.path, log, look_for_the_moment)
    files = {host: {name: asdict(file) for name, file in lab.files(host).items()} for host in lab.hosts()}
    (into / f"{step.name}.files.gz").write_bytes(gzip.compress(json.dumps(files).encode(), 1))
    checks = {"struck": not pending} if step.fault else {}
    for name, command in step.checks.items():
        with (into / f"{step.name}.{name}.log").open("wb") as out:
            done = subprocess.run(
                command, env=lab.environment, stdin=subprocess.DEVNULL, stdout=out, stderr=out, check=False
            )
        checks[name] = done.returncode == 0
    summary = {"status": status, "checks": checks, "cost": asdict(cost), "folder": str(lab.folder)}
    (into / f"{step.name}.json").write_text(json.dumps(summary, indent=1))
    print(f"{into.name}, {step.name}: status {status} after {cost.wall:.0f} s, checks {checks}", flush=True)


def is_recorded(folder: Path, step: Step) -> bool:
    return (folder / f"{step.name}.json").exists()


def load(folder: Path, step: Step) -> Recording:
    summary = json.loads((folder / f"{step.name}.json").read_text())
    files = json.loads(gzip.decompress((folder / f"{step.name}.files.gz").read_bytes()))
    return Recording(
        status=summary["status"],
        checks=summary["checks"],
        cost=Cost(**summary["cost"]),
        folder=summary["folder"],
        log=(folder / f"{step.name}.log").read_text(errors="replace"),
        files={host: {name: File(**file) for name, file in found.items()} for host, found in files.items()},
    )
