"""Throwaway hosts: running a controller against them, and reading what they then hold."""

import os
import resource
import shutil
import stat
import subprocess
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

# The work of running services, which is large and never the same twice.
NOT_READ = ("var/lib/containerd", "var/lib/etcd/member", "var/log/journal", "var/log/pods", "var/lib/kubelet/pods")
LONGEST_TEXT = 256 * 1024

# Each `lab run` gets a new /tmp, where a real controller keeps its own, and with it Kubespray's fact cache.
KEEP_TMP = 'mount --bind "$0" /tmp && exec "$@"'


@dataclass
class Cost:
    """Seconds. The controller's CPU time leaves out ssh's masters, which `with_ssh_cpu` counts."""

    wall: float
    controller_cpu: float
    with_ssh_cpu: float
    hosts_cpu: float
    load: float


@dataclass
class File:
    kind: str
    mode: str
    owner: str
    content: str


class Lab:
    def __init__(self, tools: Path, name: str, folder: Path) -> None:
        self.tools = tools
        self.name = name
        self.folder = folder
        self.state = Path(f"/var/tmp/kkvars-{name}")
        self.environment = {**os.environ, "LAB_NAME": name}

    def call(self, *arguments: str) -> None:
        subprocess.run([self.tools / "lab", *arguments], env=self.environment, stdin=subprocess.DEVNULL, check=True)

    def succeeds(self, host: str, command: Sequence[str]) -> bool:
        line = [str(self.tools / "lab"), "sh", host, *command]
        return subprocess.run(line, env=self.environment, capture_output=True, check=False).returncode == 0

    def fresh(self, hosts: int) -> None:
        self.call("down")
        self.call("up", str(hosts), str(self.folder))
        shutil.rmtree(self.folder / "tmp", ignore_errors=True)
        (self.folder / "tmp").mkdir()
        (self.folder / "tmp").chmod(0o1777)

    def hosts(self) -> list[str]:
        return sorted(path.parent.name for path in self.state.glob("node*/upper"))

    def groups(self, name: str) -> list[Path]:
        """The lab's control groups with such a name: one for each host, and one for each `lab run`."""
        root = Path("/sys/fs/cgroup")
        if not (root / "cgroup.procs").exists():
            root /= "unified"
        return list((root / f"kkvars-{self.name}").glob(name))

    def cpu(self, name: str) -> float:
        return sum(int((group / "cpu.stat").read_text().split()[1]) for group in self.groups(name)) / 1e6

    def start(self, command: Sequence[str], project: Path, path: str, log: Path) -> subprocess.Popen[bytes]:
        line = [str(self.tools / "lab"), "run", "sh", "-c", KEEP_TMP, str(self.folder / "tmp"), *command]
        with log.open("wb") as out:
            return subprocess.Popen(
                line,
                cwd=project,
                env={**self.environment, "PATH": path},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=subprocess.STDOUT,
            )

    def kill_controller(self) -> None:
        for group in self.groups("run*"):
            (group / "cgroup.kill").write_text("1")

    def run(
        self, command: Sequence[str], project: Path, path: str, log: Path, meanwhile: Callable[[], None]
    ) -> tuple[int, Cost]:
        hosts, with_ssh, children, began = self.cpu("node*"), self.cpu("run*"), children_cpu(), time.monotonic()
        process = self.start(command, project, path, log)
        loads = [os.getloadavg()[0]]
        while process.returncode is None:
            try:
                process.wait(0.5)
            except subprocess.TimeoutExpired:
                loads.append(os.getloadavg()[0])
                meanwhile()
        return process.returncode, Cost(
            wall=time.monotonic() - began,
            controller_cpu=children_cpu() - children,
            with_ssh_cpu=self.cpu("run*") - with_ssh,
            hosts_cpu=self.cpu("node*") - hosts,
            load=sum(loads) / len(loads),
        )

    def files(self, host: str) -> dict[str, File]:
        """Every file of a host that differs from the image."""
        top = self.state / host / "upper"
        found = {}
        for folder, folders, files in os.walk(top):
            for name in folders + files:
                path = Path(folder, name)
                try:
                    found[f"/{path.relative_to(top)}"] = read(path)
                except FileNotFoundError:
                    continue
            folders[:] = [name for name in folders if str(Path(folder, name).relative_to(top)) not in NOT_READ]
        return found


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read(path: Path) -> File:
    status = path.lstat()
    content = ""
    if stat.S_ISLNK(status.st_mode):
        content = os.readlink(path)
    elif stat.S_ISREG(status.st_mode):
        content = text_or_checksum(path.read_bytes())
    return File(
        kind=stat.filemode(status.st_mode)[0],
        mode=f"{stat.S_IMODE(status.st_mode):04o}",
        owner=f"{status.st_uid}:{status.st_gid}",
        content=content,
    )


def text_or_checksum(data: bytes) -> str:
    if len(data) <= LONGEST_TEXT and b"\0" not in data:
        return data.decode(errors="backslashreplace")
    return f"{len(data)} bytes, CRC {zlib.crc32(data):08x}"
