"""The parts that many shapes' projects have."""

from collections.abc import Iterable
from pathlib import Path

from .harness import write


def fleet(root: Path, count: int) -> None:
    """The hosts web0, web1... in the group web. Each is this machine, so a run connects to nothing."""
    hosts = (f"web{i} slot={i}" for i in range(count))
    write(root / "inventory/hosts", "[web]", hosts, "[db]", "db0 slot=0", "[all:vars]", "ansible_connection=local")


def shared_vars(root: Path, *parts: str | Iterable[str]) -> None:
    write(root / "inventory/group_vars/all.yml", *parts)


def play(root: Path, *parts: str | Iterable[str]) -> None:
    write(root / "site.yml", "- hosts: web", "  gather_facts: false", *parts)


def roles(root: Path, count: int) -> None:
    for i in range(count):
        write(root / f"roles/app{i}/defaults/main.yml", (f"app{i}_option{j}: {j}" for j in range(5)))
        write(root / f"roles/app{i}/tasks/main.yml", f'- debug: {{msg: "option {{{{ app{i}_option3 }}}}"}}')
