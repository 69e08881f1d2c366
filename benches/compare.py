"""Times kkvars beside ansible-core on the shared workloads, and checks that their answers agree.

usage: compare.py KKVARS SHARED [WORKLOAD...]

Run it with a Python that has ansible-core. Every time is of a whole process, with its output discarded.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
KUBESPRAY = ["-i", "inventory/hosts.ini", "--playbook", "site.yml", "--facts", "facts"]
PEERS = ["peer_digest", "-e", "@peers.yml"]
JSON = ["-o", "json"]

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:.1f} ms, {self.mebibytes:.0f} MiB"


def measure(command: Command, folder: Path, output: Path = Path(os.devnull)) -> Cost:
    """One run. GNU time reports the peak, since a child of this process would inherit ours."""
    with output.open("wb") as out, tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        timed = ["time", "-f", "%M", "-o", peak.name, *command]
        done = subprocess.run(
            timed, cwd=folder, stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.PIPE, check=False
        )
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{command} failed: {done.stderr.decode()[-2000:]}")
        return Cost(seconds, int(peak.read()) / 1024)


def typical(command: Command, folder: Path, runs: int = 15) -> Cost:
    """The peak of a first run, and the median time of further ones, without GNU time's own millisecond."""

    def seconds() -> float:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    peak = measure(command, folder).mebibytes
    return Cost(statistics.median(seconds() for _ in range(runs)), peak)


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


@dataclass(frozen=True)
class Bench:
    kkvars: Path
    shared: Path
    scratch: Path

    def fleet(self, size: int) -> Path:
        folder = self.scratch / f"fleet{size}"
        if not folder.exists():
            subprocess.run([sys.executable, self.shared / "bench/make-fleet", str(size), folder], check=True)
        return folder

    def cluster(self, size: int) -> Path:
        folder = self.scratch / f"cluster{size}"
        shutil.copytree(self.shared / "real/kubespray", folder, copy_function=shutil.copyfile)
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)
        subprocess.run([sys.executable, self.shared / "real/make-cluster", str(size), folder], check=True)
        return folder

    def answer(self, command: Command, folder: Path) -> tuple[Cost, Any]:
        output = self.scratch / "answer.json"
        return measure(command, folder, output), json.loads(output.read_text())

    def ansible_vars(self, pattern: str, arguments: list[str], folder: Path) -> tuple[float, int]:
        """Ansible's time for these hosts, and their number, once kkvars is seen to agree on every value."""
        cost, theirs = self.answer([sys.executable, self.shared / "ansible-vars", pattern, *arguments], folder)
        _, ours = self.answer([self.kkvars, "get", f"{pattern},", *arguments, "--show-secrets", *JSON], folder)
        for host, answer in theirs.items():
            for name, value in answer["resolved"].items():
                got = ours[host] if name in arguments else ours[host][name]
                if canonical(got) != canonical(value):
                    sys.exit(f"{host} {name}: kkvars gives {got}, and Ansible {value}")
        return cost.seconds, len(theirs)

    def floor(self, command: Command, folder: Path) -> float:
        """The time to read the project's files and copy as many bytes as the command prints."""
        output = self.scratch / "answer.json"
        measure(command, folder, output)
        return typical(["sh", "-c", 'find . -type f ! -name answers.json -exec cat "$0" {} +', output], folder).seconds

    def report(self, work: str, arguments: list[str], folder: Path, ansible_seconds: float, target: int) -> None:
        command: Command = [self.kkvars, *arguments]
        cost = typical(command, folder)
        ratio, floor = ansible_seconds / cost.seconds, cost.seconds / self.floor(command, folder)
        print(
            f"{work}: {cost}; Ansible {ansible_seconds:.1f} s; {ratio:.0f} times Ansible (at least {target}); "
            f"{floor:.1f} times its input and output"
        )

    def growth(self, work: str, arguments: list[str]) -> None:
        small, large = (typical([self.kkvars, *arguments], self.fleet(size), 5) for size in (10_000, 100_000))
        ratio = large.seconds / small.seconds
        print(f"{work}, 10,000 to 100,000 hosts: {small} to {large}; {ratio:.1f} times (at most 13, within 1024 MiB)")


def kubespray(bench: Bench) -> None:
    folder = bench.shared / "real/kubespray"
    seconds, _ = bench.ansible_vars("k8s_cluster", KUBESPRAY, folder)
    bench.report("Kubespray, 6 nodes", ["get", "k8s_cluster", *KUBESPRAY, *JSON], folder, seconds, 1_000)


def large_kubespray(bench: Bench) -> None:
    folder = bench.cluster(1_000)
    seconds, hosts = bench.ansible_vars("k8s_cluster[0:19]", KUBESPRAY, folder)
    work = f"Kubespray, 1,000 nodes (Ansible timed on {hosts} of them)"
    bench.report(work, ["get", "k8s_cluster", *KUBESPRAY, *JSON], folder, seconds / hosts * 1_000, 1_000)


def everything(bench: Bench) -> None:
    seconds, hosts = bench.ansible_vars("all", ["-i", "inventory"], bench.fleet(500))
    work = f"fleet of 10,000, everything (Ansible timed on a fleet of {hosts})"
    bench.report(work, ["get", "all", *JSON], bench.fleet(10_000), seconds / hosts * 10_000, 4_000)


def one_host(bench: Bench) -> None:
    folder = bench.fleet(10_000)
    seconds, _ = bench.ansible_vars("api000002.ams", ["-i", "inventory"], folder)
    bench.report("fleet of 10,000, one host", ["get", "api000002.ams", *JSON], folder, seconds, 600)


def export(bench: Bench) -> None:
    folder = bench.fleet(10_000)
    program = Path(sys.executable).with_name("ansible-inventory")
    cost, theirs = bench.answer([program, "-i", "inventory", "--list"], folder)
    wrapper = bench.scratch / "kkvars.sh"
    wrapper.write_text(f'#!/bin/sh\nexec "{bench.kkvars}" -i inventory "$@"\n')
    wrapper.chmod(0o755)
    _, ours = bench.answer([program, "-i", wrapper, "--list"], folder)
    if canonical(ours["_meta"]["hostvars"]) != canonical(theirs["_meta"]["hostvars"]):
        sys.exit("Ansible reads other variables from --list than from the inventory itself")
    bench.report("fleet of 10,000, --list", ["--list"], folder, cost.seconds, 100)


def growth(bench: Bench) -> None:
    bench.growth("everything", ["get", "all", *JSON])


def million(bench: Bench) -> None:
    command: Command = [bench.kkvars, "get", "all", *JSON]
    small, large = (typical(command, bench.fleet(size), 3) for size in (100_000, 1_000_000))
    ratio = large.seconds / small.seconds
    print(
        f"everything, 100,000 to 1,000,000 hosts: {small} to {large}; {ratio:.1f} times (at most 12, within 2048 MiB)"
    )


def peers(bench: Bench) -> None:
    bench.ansible_vars("all", [*PEERS, "-i", "inventory"], bench.fleet(30))
    bench.growth("each host reads all", ["get", "all", *PEERS, *JSON])
    bench.growth("everything, with each host reading all", ["get", "all", *PEERS[1:], *JSON])


def inspection(bench: Bench) -> None:
    before, after = bench.fleet(10_000), bench.scratch / "changed"
    shutil.copytree(before, after)
    shared_vars = after / "inventory/group_vars/all.yml"
    shared_vars.write_text(shared_vars.read_text().replace("4.12.3", "4.13.0"))
    cost = cache(lambda *arguments: typical([bench.kkvars, *arguments], after).seconds)
    for arguments in [("check",), ("diff", "--from", str(before))]:
        ratio = cost(*arguments) / cost("get", "all", *JSON)
        print(f"fleet of 10,000, {arguments[0]}: {ratio:.1f} times get all (at most 3)")


def install(bench: Bench) -> None:
    def first_run(program: Command) -> float:
        with tempfile.TemporaryDirectory() as folder:
            for name in ("inventory", "playbooks"):
                shutil.copytree(CHECKOUT / name, Path(folder, name))
            return measure([*program, "-i", "inventory", "playbooks/install.yml"], Path(folder)).seconds

    theirs = statistics.median(first_run([Path(sys.executable).with_name("ansible-playbook")]) for _ in range(3))
    ours = statistics.median(first_run([bench.kkvars, "run"]) for _ in range(7))
    print(f"the cluster install: {ours:.3f} s; Ansible {theirs:.1f} s; {theirs / ours:.0f} times Ansible (at least 20)")


WORKLOADS: list[Callable[[Bench], None]] = [
    kubespray,
    large_kubespray,
    everything,
    one_host,
    export,
    growth,
    million,
    peers,
    inspection,
    install,
]


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    known = {workload.__name__: workload for workload in WORKLOADS}
    chosen = sys.argv[3:] or list(known)
    if unknown := set(chosen) - known.keys():
        sys.exit(f"no such workload: {', '.join(unknown)}; there are {', '.join(known)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(scratch))
        for name in chosen:
            known[name](bench)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
