"""Shapes for the commands that explain, compare and copy a project."""

from pathlib import Path

from .harness import Job, shape, write
from .projects import fleet, play, roles, shared_vars


@shape(3000)
def explain_many_reads(root: Path, n: int) -> Job:
    fleet(root, 1)
    total = " ".join(f"{{{{ part{i} }}}}" for i in range(n))
    shared_vars(root, f'total: "{total}"', (f"part{i}: piece" for i in range(n)))
    return Job("explain web0 total -o json", '"value": "piece"', n)


@shape(500)
def refs_many_roles(root: Path, n: int) -> Job:
    fleet(root, 1)
    roles(root, n)
    play(root, "  roles:", (f"    - app{i}" for i in range(n)))
    return Job("refs 'app*_option3' --playbook site.yml", "tasks/main.yml", n)


@shape(300)
def check_many_roles(root: Path, n: int) -> Job:
    write(root / "inventory/hosts", "[web]", "web[1:5]")
    roles(root, n)
    play(root, "  roles:", (f"    - app{i}" for i in range(n)))
    return Job("check --playbook site.yml", "Checked 5 hosts", 1)


@shape(1000)
def check_unused_variables(root: Path, n: int) -> Job:
    write(root / "inventory/hosts", "[web]", "web1")
    shared_vars(root, (f"read_setting{i}: 1\nforgotten{i}: 1" for i in range(n)))
    play(root, "  tasks:", (f"    - debug: {{var: read_setting{i}}}" for i in range(n)))
    return Job("check --playbook site.yml -o json", '"unused"', n)


@shape(2000)
def value_at_last_task(root: Path, n: int) -> Job:
    fleet(root, 1)
    play(root, "  tasks:", (f"    - {{name: step{i}, set_fact: {{done{i}: yes{i}}}}}" for i in range(n)))
    return Job(f"get web0 done0 --playbook site.yml --task step{n - 1}", "yes0", 1)


@shape(3000)
def diff_every_host(root: Path, n: int) -> Job:
    for folder, domain in ((root, "new"), (root.with_name("before"), "old")):
        fleet(folder, n)
        shared_vars(folder, f'address: "{{{{ inventory_hostname }}}}.{domain}"')
    return Job("diff --from ../before -o json", '.new"', n + 1)


@shape(1000)
def diff_many_tasks(root: Path, n: int) -> Job:
    for folder, word in ((root, "new"), (root.with_name("before"), "old")):
        fleet(folder, 1)
        tasks = (f"    - {{name: file{i}, copy: {{dest: /etc/app{i}, content: {word}{i}}}}}" for i in range(n))
        play(folder, "  tasks:", tasks)
    return Job("diff --from ../before --playbook site.yml", "+ new", n)


@shape(200)
def localize_many_roles(root: Path, n: int) -> Job:
    fleet(root, 2)
    roles(root, n)
    play(root, "  roles:", (f"    - app{i}" for i in range(n)))
    return Job("localize site.yml ../copy{try}", "copy", 1)


@shape(1000)
def get_undefined_variables(root: Path, n: int) -> Job:
    fleet(root, 1)
    write(root / "inventory/group_vars/web.yml", (f"setting{i}: '{{{{ source{i} }}}}'" for i in range(n)))
    return Job("get web0", "__unresolved", n)


@shape(1000)
def check_undefined_in_tasks(root: Path, n: int) -> Job:
    fleet(root, 1)
    write(root / "inventory/group_vars/web.yml", (f"setting{i}: {i}" for i in range(n)))
    tasks = (f"    - debug: {{msg: '{{{{ setting{i} }}}} {{{{ source{i} }}}}'}}" for i in range(n))
    write(root / "site.yml", "- hosts: web", "  gather_facts: false", "  tasks:", tasks)
    return Job("check --playbook site.yml", "error[undefined]", n, status=1)


@shape(1000)
def check_undefined_in_inventory(root: Path, n: int) -> Job:
    get_undefined_variables(root, n)
    return Job("check", "error[undefined]", n, status=1)
