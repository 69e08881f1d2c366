"""Times the answers for Kubespray's whole cluster.yml beside `ansible-playbook --list-tasks`.

usage: playbook.py KKVARS KUBESPRAY

KUBESPRAY is a checkout, which is only read. Ansible is the `ansible-playbook` that ANSIBLE_PLAYBOOK names, or else
the one on the PATH. It needs the collections that Kubespray uses. No host is contacted.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import Command, Cost

NODE = "node4"
VARIABLE = "kube_network_plugin"


def inventory(kubespray: Path, scratch: Path, size: int) -> Path:
    """Kubespray's sample variables, for three control nodes and the rest as workers."""
    folder = scratch / f"cluster{size}"
    shutil.copytree(kubespray / "inventory/sample/group_vars", folder / "group_vars")
    # The addresses are from the range that RFC 2544 keeps for benchmarks.
    rows = [f"node{n} ansible_host=198.18.{n >> 8}.{n & 255}\n" for n in range(1, size + 1)]
    sections = [
        "[kube_control_plane]\n",
        *rows[:3],
        "[kube_node]\n",
        *rows[3:],
        "[etcd:children]\nkube_control_plane\n",
    ]
    (folder / "hosts.ini").write_text("".join(sections))
    return folder / "hosts.ini"


def cost(command: Command, folder: Path, runs: int) -> Cost:
    """The median time and the highest peak. A `check` that ends with findings has done its work."""
    times, peak = [], 0
    for _ in range(runs):
        with tempfile.NamedTemporaryFile("r") as report:
            timed: Command = ["time", "-q", "-f", "%M", "-o", report.name, *command]
            start = time.perf_counter()
            done = subprocess.run(timed, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
            times.append(time.perf_counter() - start)
            if done.returncode and not (command[1] == "check" and done.stdout):
                sys.exit(f"{command} failed: {done.stderr.decode()[-2000:]}")
            peak = max(peak, int(report.read()))
    return Cost(statistics.median(times), peak / 1024)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    kkvars, kubespray = (Path(argument).resolve() for argument in sys.argv[1:])
    ansible = os.environ.get("ANSIBLE_PLAYBOOK", "ansible-playbook")
    with tempfile.TemporaryDirectory() as scratch:
        hosts = {size: inventory(kubespray, Path(scratch), size) for size in (6, 100, 1_000)}
        theirs = cost([ansible, "-i", hosts[6], "cluster.yml", "--list-tasks"], kubespray, 3)
        for words, target in [(["get", NODE, VARIABLE], 20), (["check"], 5)]:
            command: Command = [kkvars, *words, "--playbook", "cluster.yml", "-i"]
            ours = cost([*command, hosts[6]], kubespray, 7)
            print(
                f"cluster.yml, 6 nodes, {words[0]}: {ours}; --list-tasks {theirs.seconds:.1f} s; "
                f"{theirs.seconds / ours.seconds:.1f} times Ansible (at least {target})",
                flush=True,
            )
            small, large = (cost([*command, hosts[size]], kubespray, 3) for size in (100, 1_000))
            print(
                f"cluster.yml, 100 to 1,000 nodes, {words[0]}: {small} to {large}; "
                f"{large.seconds / small.seconds:.1f} times (at most 13, within 1024 MiB)",
                flush=True,
            )


if __name__ == "__main__":
    main()
