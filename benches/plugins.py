"""Compares kkvars with Ansible on every variable of a project that has Python plugins, and times both.

usage: plugins.py KKVARS CHECKOUT

CHECKOUT is one of DebOps or of cp-ansible, and is only read. Run this with a Python that has the `ansible` package.
One play holds all the roles, for 100 made-up hosts. No host is contacted, and no lookup runs a command.
Ansible takes minutes for each host of DebOps, so it is timed on the first host alone.
It lists the values that differ: those that draw on chance do, and those that have the order of a Python set.
"""

import ctypes
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from compare import Command, canonical

PR_SET_CHILD_SUBREAPER = 36
HOSTS = 100

# The sizes of the groups, by the collection's name.
GROUPS = {
    "debops.debops": {"debops_all_hosts": HOSTS},
    "confluent.platform": {
        "kafka_broker": 70,
        "kafka_connect": 12,
        "kafka_controller": 3,
        "ksql": 9,
        "schema_registry": 6,
    },
}


def facts(name: str, number: int) -> dict[str, object]:
    # The addresses are from the range that RFC 2544 keeps for benchmarks.
    address = f"198.18.0.{number}"
    network = {"network": "198.18.0.0", "netmask": "255.255.255.0", "gateway": "198.18.0.254", "interface": "eth0"}
    short = {
        "all_ipv4_addresses": [address],
        "all_ipv6_addresses": [f"2001:db8::{number}"],
        "architecture": "x86_64",
        "default_ipv4": {"address": address, **network},
        "default_ipv6": {},
        "distribution": "Debian",
        "distribution_major_version": "12",
        "distribution_release": "bookworm",
        "distribution_version": "12.9",
        "dns": {"nameservers": ["198.18.0.254"], "search": ["example.test"]},
        "domain": "example.test",
        "fqdn": f"{name}.example.test",
        "hostname": name,
        "interfaces": ["lo", "eth0"],
        "kernel": "6.1.0-30-amd64",
        "local": {},
        "memtotal_mb": 16384,
        "os_family": "Debian",
        "pkg_mgr": "apt",
        "processor_cores": 4,
        "processor_vcpus": 4,
        "service_mgr": "systemd",
        "system": "Linux",
        "system_capabilities": [],
        "system_capabilities_enforced": "False",
        "virtualization_role": "guest",
        "virtualization_type": "kvm",
    }
    return {f"ansible_{fact}": value for fact, value in short.items()}


def redirect_mysql(folder: Path) -> None:
    """DebOps names two modules of `ansible.mysql`, which the `ansible` package has as `community.mysql`."""
    meta = folder / "collections/ansible_collections/ansible/mysql/meta"
    meta.mkdir(parents=True)
    modules = {name: {"redirect": f"community.mysql.{name}"} for name in ("mysql_db", "mysql_user")}
    (meta / "runtime.yml").write_text(json.dumps({"plugin_routing": {"modules": modules}}))


def make_project(checkout: Path, folder: Path) -> list[str]:
    """Gives the names of its hosts."""
    debops = checkout / "ansible/collections/ansible_collections/debops/debops"
    collection, source = ("debops.debops", debops) if debops.is_dir() else ("confluent.platform", checkout)
    copy = folder / "collections/ansible_collections" / collection.replace(".", "/")
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns(".git", "molecule"))
    redirect_mysql(folder)
    roles = [f"{collection}.{role.name}" for role in sorted((copy / "roles").iterdir()) if role.is_dir()]
    play = {"hosts": "all", "gather_facts": False, "pre_tasks": [{"name": "start", "debug": {}}], "roles": roles}
    (folder / "site.yml").write_text(json.dumps([play]))
    merging = "hash_behaviour = merge\n" if collection == "confluent.platform" else ""
    (folder / "ansible.cfg").write_text(f"[defaults]\ncollections_path = collections\n{merging}")
    sizes = GROUPS[collection].items()
    (folder / "hosts.ini").write_text("".join(f"[{group}]\n{group}[1:{size}]\n" for group, size in sizes))
    hosts = [f"{group}{number}" for group, size in sizes for number in range(1, size + 1)]
    (folder / "facts").mkdir()
    for number, host in enumerate(hosts, 1):
        (folder / "facts" / host).write_text(json.dumps(facts(host, number)))
    return hosts


def answer(command: Command, folder: Path) -> tuple[float, Any]:
    """The CPU seconds of a command and of all that it starts, and the JSON that it prints."""

    def seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = seconds()
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{command} failed: {done.stderr.decode()[-2000:]}")
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return seconds() - before, json.loads(done.stdout)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    kkvars, checkout = (Path(argument).resolve() for argument in sys.argv[1:])
    # kkvars doesn't wait for its Python to end. This makes that our child, so that its time counts.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        first = make_project(checkout, folder)[0]
        sources = ["-i", "hosts.ini", "--playbook", "site.yml", "--task", "start", "--facts", "facts"]
        our_seconds, ours = answer([kkvars, "get", "all", *sources, "--show-secrets", "-o", "json"], folder)
        script = Path(__file__).resolve().with_name("ansible_variables.py")
        their_seconds, theirs = answer([sys.executable, script, first], folder)

    values = theirs["values"]
    differing = [name for name in values if canonical(ours[first].get(name)) != canonical(values[name])]
    for name in differing:
        print(f"{name}: kkvars gives {canonical(ours[first].get(name)):.300}, Ansible {canonical(values[name]):.300}")
    # Ansible reads the project once, however many hosts it resolves.
    for_all = their_seconds + theirs["seconds"] * (HOSTS - 1)
    print(
        f"{checkout.name}, {HOSTS} hosts: {our_seconds:.1f} CPU s; Ansible {theirs['seconds']:.1f} CPU s for one host; "
        f"{for_all / our_seconds:.0f} times Ansible (at least 20); "
        f"{len(values) - len(differing)} of that host's {len(values)} values agree"
    )


if __name__ == "__main__":
    main()
