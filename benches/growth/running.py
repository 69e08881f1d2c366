"""Shapes for `run`, each of which `plan` gets too."""

from collections.abc import Callable
from pathlib import Path

from .harness import SHAPES, Job, Shape, write
from .projects import fleet, play, roles

# Writes a project whose tasks say "seen" so many times.
Playbook = Callable[[Path, int], int]


def playbook(size: int) -> Callable[[Playbook], Playbook]:
    def register(build: Playbook) -> Playbook:
        def run(root: Path, n: int) -> Job:
            return Job("run site.yml", '"seen', build(root, n))

        def plan(root: Path, n: int) -> Job:
            build(root, n)
            return Job("plan site.yml", "closing words", 1)

        name = build.__name__.replace("_", "-")
        SHAPES[f"run-{name}"] = Shape(run, size, True, None)
        SHAPES[f"plan-{name}"] = Shape(plan, size, True, None)
        return build

    return register


SAY = '    - debug: {msg: "seen"}'
CLOSE = "- {hosts: db, gather_facts: false, tasks: [debug: {msg: closing words}]}"


@playbook(2000)
def registers(root: Path, n: int) -> int:
    fleet(root, 1)
    play(root, "  tasks:", (f"    - {{debug: {{msg: seen}}, register: result{i}}}" for i in range(n)), CLOSE)
    return n


@playbook(3000)
def facts_in_loop(root: Path, n: int) -> int:
    fleet(root, 1)
    loop = f'      loop: "{{{{ range({n}) | list }}}}"'
    play(root, "  tasks:", '    - set_fact: {"name{{ item }}": 1}', loop, SAY, CLOSE)
    return 1


@playbook(1000)
def included_vars(root: Path, n: int) -> int:
    fleet(root, 1)
    for i in range(n):
        write(root / f"vars/part{i}.yml", f"name{i}: {i}")
    play(root, "  tasks:", (f"    - include_vars: part{i}.yml" for i in range(n)), SAY, CLOSE)
    return 1


@playbook(2000)
def added_hosts(root: Path, n: int) -> int:
    fleet(root, 1)
    add = '    - add_host: {name: "new{{ item }}", groups: "rack{{ item }}"}'
    play(root, "  tasks:", add, f'      loop: "{{{{ range({n}) | list }}}}"', SAY, CLOSE)
    return 1


@playbook(1000)
def rolling_group_by(root: Path, n: int) -> int:
    fleet(root, n)
    play(root, "  serial: 1", "  tasks:", '    - group_by: {key: "slot{{ slot }}"}', SAY, CLOSE)
    return n


@playbook(3000)
def condition_on_group(root: Path, n: int) -> int:
    fleet(root, n)
    play(root, "  tasks:", SAY, "      when: inventory_hostname in ansible_play_hosts", CLOSE)
    return n


@playbook(3000)
def once_for_all(root: Path, n: int) -> int:
    fleet(root, n)
    play(root, "  tasks:", '    - {set_fact: {peers: "{{ groups.web }}"}, run_once: true}', SAY, CLOSE)
    return n


@playbook(1000)
def many_handlers(root: Path, n: int) -> int:
    fleet(root, 1)
    tasks = (f"    - {{debug: {{msg: a}}, changed_when: true, notify: handler{i}}}" for i in range(n))
    handlers = (f"    - {{name: handler{i}, debug: {{msg: seen}}}}" for i in range(n))
    play(root, "  tasks:", tasks, "  handlers:", handlers, CLOSE)
    return n


@playbook(300)
def imported_roles(root: Path, n: int) -> int:
    fleet(root, 2)
    roles(root, n)
    play(root, "  tasks:", (f"    - import_role: {{name: app{i}}}" for i in range(n)), SAY, CLOSE)
    return 2


@playbook(1000)
def one_role_many_times(root: Path, n: int) -> int:
    fleet(root, 1)
    roles(root, 1)
    play(root, "  roles:", (f"    - {{role: app0, port: {i}}}" for i in range(n)), "  tasks:", SAY, CLOSE)
    return 1
