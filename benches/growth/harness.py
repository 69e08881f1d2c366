"""Runs a shape at the sizes n and 4n, and compares the costs.

Linear growth is a ratio of 4 and quadratic growth one of 16. A shape fails if its CPU time or its peak memory has a
ratio above 6, if it passes its own memory ceiling, or if the command doesn't give the right output.
"""

import itertools
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

FACTOR = 4
MOST_RATIO = 6.0
LEAST_SECONDS = 0.025  # A shorter time is mostly noise, and counts as this much.
MOST_SECONDS = 120
TRIES = 3
RETRY_BELOW_SECONDS = 1.0


@dataclass(frozen=True)
class Job:
    """A command, whose output must hold `text` on exactly `lines` lines. `setup` runs first, unmeasured.

    `{try}` in the command stands for the number of the try, so that each writes something new.
    """

    command: str
    text: str
    lines: int
    setup: tuple[str, ...] = ()
    status: int = 0


Builder = Callable[[Path, int], Job]


@dataclass(frozen=True)
class Shape:
    build: Builder
    size: int
    judges_time: bool
    most_mib: int | None


@dataclass(frozen=True)
class Cost:
    seconds: float
    mib: float


class WrongAnswer(Exception):
    pass


SHAPES: dict[str, Shape] = {}


def shape(size: int, *, judges_time: bool = True, most_mib: int | None = None) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        SHAPES[build.__name__.replace("_", "-")] = Shape(build, size, judges_time, most_mib)
        return build

    return register


def write(path: Path, *parts: str | Iterable[str]) -> None:
    """Write lines as they come: a child's peak memory starts at this process's, which must stay small."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = itertools.chain.from_iterable([part] if isinstance(part, str) else part for part in parts)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def execute(kkvars: Path, command: str, root: Path, expected: int = 0) -> Cost:
    """Run one command in the project, with its output in the file `stdout` beside it."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(root), "LANG": "C.UTF-8"}
    stdout, stderr = root.with_name("stdout"), root.with_name("stderr")
    with stdout.open("wb") as out, stderr.open("wb") as err:
        child = subprocess.Popen(
            [kkvars, *shlex.split(command)], cwd=root, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
    resource.prlimit(child.pid, resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != expected:
        with stderr.open(errors="replace") as file:
            raise WrongAnswer(f"'{command}' exits {child.returncode}: {file.readline(200).strip()}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(kkvars: Path, build: Builder, size: int) -> Cost:
    """The least cost of a few tries. A slow command gets only one."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        job = build(root, size)
        for command in job.setup:
            execute(kkvars, command, root)
        costs: list[Cost] = []
        while len(costs) < TRIES and sum(cost.seconds for cost in costs) < RETRY_BELOW_SECONDS:
            costs.append(execute(kkvars, job.command.replace("{try}", str(len(costs))), root, job.status))
        with root.with_name("stdout").open(errors="replace") as file:
            lines = sum(job.text in line for line in file)
    if lines != job.lines:
        raise WrongAnswer(f"'{job.command}' prints {job.text!r} on {lines} lines, not on {job.lines}")
    return Cost(min(cost.seconds for cost in costs), min(cost.mib for cost in costs))


def judge(kkvars: Path, name: str) -> bool:
    """Print a shape's row, and say whether it passed."""
    chosen = SHAPES[name]
    try:
        small, large = (measure(kkvars, chosen.build, size) for size in (chosen.size, FACTOR * chosen.size))
    except WrongAnswer as error:
        print(f"{name:<26}{chosen.size:>7}  FAIL {error}", flush=True)
        return False
    time, memory = large.seconds / max(small.seconds, LEAST_SECONDS), large.mib / small.mib
    checks = {
        "time": chosen.judges_time and time > MOST_RATIO,
        "memory": memory > MOST_RATIO,
        f"above {chosen.most_mib} MiB": chosen.most_mib is not None and large.mib > chosen.most_mib,
    }
    faults = [fault for fault, is_found in checks.items() if is_found]
    print(
        f"{name:<26}{chosen.size:>7}{small.seconds:>9.2f}{large.seconds:>8.2f}{time:>7.1f}"
        f"{small.mib:>9.0f}{large.mib:>8.0f}{memory:>7.1f}  {'FAIL ' + ', '.join(faults) if faults else 'ok'}",
        flush=True,
    )
    return not faults


def main() -> int:
    names = sys.argv[2:] or list(SHAPES)
    if len(sys.argv) < 2 or not os.access(sys.argv[1], os.X_OK) or not SHAPES.keys() >= set(names):
        print(f"usage: python3 -m benches.growth KKVARS [SHAPE...]\nshapes: {' '.join(SHAPES)}", file=sys.stderr)
        return 2
    kkvars = Path(sys.argv[1]).resolve()
    print(f"{'shape':<26}{'n':>7}{'CPU s':>9}{'at 4n':>8}{'ratio':>7}{'MiB':>9}{'at 4n':>8}{'ratio':>7}")
    passed = sum(judge(kkvars, name) for name in names)
    print(f"{passed} passed, {len(names) - passed} failed")
    return 0 if passed == len(names) else 1
