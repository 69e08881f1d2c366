"""Times `plan` of KubeKey's create_cluster for 100 and for 1,000 hosts.

usage: kubekey.py KKVARS RECORDINGS

RECORDINGS holds KubeKey's `builtin` folder, a Config and facts. It is only read, and no host is contacted.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import Command

from playbook import cost


def inventory(scratch: Path, size: int) -> Path:
    """Three control nodes, a registry, and the rest as workers."""
    names = [f"node{n}" for n in range(1, size + 1)]
    # The addresses are from the range that RFC 2544 keeps for benchmarks.
    hosts = {name: {"internal_ipv4": f"198.18.{n >> 8}.{n & 255}"} for n, name in enumerate(names, 1)}
    groups = {
        "k8s_cluster": {"groups": ["kube_control_plane", "kube_worker"]},
        "kube_control_plane": {"hosts": names[:3]},
        "etcd": {"hosts": names[:3]},
        "image_registry": {"hosts": names[3:4]},
        "kube_worker": {"hosts": names[4:]},
    }
    file = scratch / f"inventory{size}.json"
    file.write_text(json.dumps({"kind": "Inventory", "spec": {"hosts": hosts, "groups": groups}}))
    return file


def facts(recordings: Path, scratch: Path, size: int) -> Path:
    """The recorded facts of one host, for each host under its own name."""
    recorded = json.loads((recordings / "standins-fresh.json").read_text())["facts"]["cp1"]
    folder = scratch / "facts"
    folder.mkdir()
    for name in ["localhost", *(f"node{n}" for n in range(1, size + 1))]:
        recorded["os"]["hostname"] = name
        (folder / name).write_text(json.dumps(recorded))
    return folder


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    kkvars, recordings = (Path(argument).resolve() for argument in sys.argv[1:])
    plan: Command = [kkvars, "plan", "builtin/playbooks/create_cluster.yaml"]
    plan = [*plan, "-c", "runs/create_cluster/config.yaml"]
    with tempfile.TemporaryDirectory() as scratch:
        given: Command = ["--facts", facts(recordings, Path(scratch), 1_000)]
        for label, flags in [("no facts", given[:0]), ("with facts", given)]:
            commands = [[*plan, *flags, "-i", inventory(Path(scratch), size)] for size in (100, 1_000)]
            small, large = (cost(command, recordings, 3) for command in commands)
            sizes = [len(subprocess.run(it, cwd=recordings, capture_output=True, check=True).stdout) for it in commands]
            # Output that grows more than tenfold may take that much longer.
            allowed = 13 * max(1.0, sizes[1] / sizes[0] / 10)
            print(
                f"create_cluster, 100 to 1,000 hosts, plan, {label}: {small} to {large}; "
                f"{large.seconds / small.seconds:.1f} times (at most {allowed:.1f}, within 1024 MiB); "
                f"its output grows {sizes[1] / sizes[0]:.1f} times",
                flush=True,
            )


if __name__ == "__main__":
    main()
