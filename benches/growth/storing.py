"""Shapes for the commands that write the state."""

from pathlib import Path

from .harness import Job, shape, write
from .projects import fleet


@shape(2000)
def get_stored_values(root: Path, n: int) -> Job:
    fleet(root, n)
    return Job("get web stage", ": live", n, setup=("set web stage=live",))


@shape(2000)
def set_every_host(root: Path, n: int) -> Job:
    fleet(root, n)
    return Job("set web stage=try{try}", f"changed_hosts: {n}", 1)


@shape(3000)
def apply_big_map(root: Path, n: int) -> Job:
    fleet(root, 1)
    write(root / "users.yml", "users:", (f"  user{i}: {{uid: {i}, turn: '{{{{ turn }}}}'}}" for i in range(n)))
    return Job("apply web0 -f users.yml -e turn={try}", "changed_hosts: 1", 1)
