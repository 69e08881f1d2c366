#!/usr/bin/env python3
"""Times kkvars against Ansible over a loopback sshd, and measures its memory with many hosts.

Needs ansible-playbook on the PATH. Mitogen is installed from PyPI into a temporary folder.
Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MITOGEN = "mitogen==0.3.54"
HOSTS = 10
TASKS = 20
MANY_HOSTS = 200
LEAST_SPEEDUP = {"Ansible with pipelining": 40, "Ansible with Mitogen": 10}
MOST_MIB = 200


def write_playbook(folder: Path) -> None:
    base = "{{ playbook_dir }}/out/{{ inventory_hostname }}"
    tasks: list[dict[str, object]] = []
    for number in range(TASKS // 5):
        file = f"{base}/{number}/app.conf"
        tasks += [
            {"file": {"path": f"{base}/{number}", "state": "directory"}},
            {"copy": {"dest": file, "content": "name={{ inventory_hostname }}\n"}},
            {"lineinfile": {"path": file, "line": "port=80"}},
            {"stat": {"path": file}},
            {"command": f"cat {file}"},
        ]
    (folder / "site.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))


@contextmanager
def sshd(folder: Path) -> Iterator[None]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([Path(__file__).parent.parent / "tests/sshd", folder, str(port)]) as server:
        try:
            while not (folder / "pid").exists():
                if server.poll() is not None:
                    sys.exit("sshd did not start")
                time.sleep(0.05)
            yield
        finally:
            server.terminate()


def peak_mib(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def play(command: list[str], settings: dict[str, str], folder: Path, hosts: int) -> tuple[float, float]:
    """Runs the playbook on fresh hosts and connections. Returns the seconds and the process's peak MiB."""
    subprocess.run(["rm", "-rf", folder / "out"], check=True)
    (folder / "hosts.ini").write_text(f"node[1:{hosts}] ansible_python_interpreter={sys.executable}\n")
    environment = os.environ | settings
    environment["ANSIBLE_SSH_COMMON_ARGS"] = f"-F {folder}/ssh_config"
    environment["ANSIBLE_SSH_CONTROL_PATH_DIR"] = str(folder / "sockets")
    arguments = [*command, "site.yml", "-i", "hosts.ini", "-f", str(hosts)]
    peak = 0.0
    with (folder / "output").open("w") as output:
        start = time.perf_counter()
        with subprocess.Popen(
            arguments, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            while process.poll() is None:
                peak = max(peak, peak_mib(process.pid))
                time.sleep(0.01)
        seconds = time.perf_counter() - start
    for control in folder.glob("sockets/*"):
        subprocess.run(["ssh", "-S", control, "-O", "exit", "unused"], capture_output=True, check=False)
    printed = (folder / "output").read_text()
    written = [file.read_text() == f"name={file.parts[-3]}\nport=80\n" for file in folder.glob("out/*/*/app.conf")]
    if process.returncode or printed.count(f"ok={TASKS} ") != hosts or sum(written) != hosts * TASKS // 5:
        sys.exit(f"{command[0]} failed:\n{printed[-3000:]}")
    return seconds, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kkvars", type=Path, help="the binary to measure")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each tool; the median counts")
    options = parser.parse_args()
    kkvars = [str(options.kkvars.resolve()), "run"]
    with tempfile.TemporaryDirectory() as name, sshd(folder := Path(name)):
        write_playbook(folder)
        install = [sys.executable, "-m", "pip", "install", "-q", "--disable-pip-version-check", "--target"]
        subprocess.run([*install, str(folder / "mitogen"), MITOGEN], check=True)
        mitogen = {
            "ANSIBLE_STRATEGY": "mitogen_linear",
            "ANSIBLE_STRATEGY_PLUGINS": str(folder / "mitogen/ansible_mitogen/plugins/strategy"),
        }
        tools: dict[str, tuple[list[str], dict[str, str]]] = {
            "kkvars": (kkvars, {}),
            "Ansible with pipelining": (["ansible-playbook"], {"ANSIBLE_PIPELINING": "true"}),
            "Ansible with Mitogen": (["ansible-playbook"], mitogen),
        }
        rounds = [{tool: play(*how, folder, HOSTS)[0] for tool, how in tools.items()} for _ in range(options.rounds)]
        seconds = {tool: statistics.median(times[tool] for times in rounds) for tool in tools}
        print(f"{TASKS} tasks on {HOSTS} hosts, median of {options.rounds}\n  kkvars: {seconds['kkvars']:.2f} s")
        met = True
        for tool, least in LEAST_SPEEDUP.items():
            ratio = seconds[tool] / seconds["kkvars"]
            print(f"  {tool}: {seconds[tool]:.2f} s, {ratio:.1f} times as long (target: {least})")
            met &= ratio >= least
        taken, peak = play(kkvars, {"ANSIBLE_TIMEOUT": "60"}, folder, MANY_HOSTS)
        print(f"{MANY_HOSTS} hosts at once: {taken:.1f} s, peak {peak:.0f} MiB (target: under {MOST_MIB})")
    return 0 if met and peak < MOST_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
