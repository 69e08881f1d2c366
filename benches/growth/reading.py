"""Shapes for the commands that read variables."""

from pathlib import Path

from .harness import Job, shape, write
from .projects import fleet, shared_vars


def on_every_host(root: Path, n: int, expression: str, text: str) -> Job:
    fleet(root, n)
    shared_vars(root, f'answer: "{{{{ {expression} }}}}"')
    return Job("get web answer", text, n)


@shape(6000)
def position_in_sorted_group(root: Path, n: int) -> Job:
    return on_every_host(root, n, "'id' ~ (groups.web | sort).index(inventory_hostname)", ": id")


@shape(6000)
def host_in_two_groups(root: Path, n: int) -> Job:
    return on_every_host(root, n, "inventory_hostname in groups.web + groups.db", ": true")


@shape(6000)
def host_in_union(root: Path, n: int) -> Job:
    return on_every_host(root, n, "inventory_hostname in groups['web'] | default([]) | union(groups.db)", ": true")


@shape(6000)
def first_and_last_of_group(root: Path, n: int) -> Job:
    ends = "[groups.web | first, groups.web | last, groups.web[-1], groups.web | length]"
    return on_every_host(root, n, f"'is ' ~ (inventory_hostname in {ends})", ": is")


@shape(3000)
def own_value_among_peers(root: Path, n: int) -> Job:
    slots = "groups.web | map('extract', hostvars, 'inventory_hostname') | list"
    return on_every_host(root, n, f"inventory_hostname in {slots}", ": true")


@shape(6000)
def host_in_hostvars(root: Path, n: int) -> Job:
    return on_every_host(root, n, "inventory_hostname in hostvars and hostvars[inventory_hostname].slot >= 0", ": true")


@shape(10000)
def set_filters(root: Path, n: int) -> Job:
    fleet(root, n)
    chain = "groups.all | unique | difference(groups.db) | intersect(groups.web) | select('in', groups.web)"
    return Job(f'eval db0 "{chain} | list"', "web", n)


@shape(6000)
def where_in_group(root: Path, n: int) -> Job:
    fleet(root, n)
    return Job("hosts all --where 'inventory_hostname in groups.web'", "web", n)


@shape(3000)
def own_row_of_table(root: Path, n: int) -> Job:
    fleet(root, n)
    rows = (f'  web{i}: {{name: "node{i}.{{{{ inventory_hostname }}}}"}}' for i in range(n))
    shared_vars(root, 'answer: "{{ table[inventory_hostname].name }}"', "table:", rows)
    return Job("get web answer", ": node", n)


@shape(10000)
def many_variables(root: Path, n: int) -> Job:
    fleet(root, 1)
    shared_vars(root, "base: x", (f'name{i}: "{{{{ base }}}}{i}"' for i in range(n)))
    return Job("get web0", ": x", n + 1)


@shape(3000)
def many_groups(root: Path, n: int) -> Job:
    write(root / "inventory/hosts", (f"[team{i}]\nweb{i}\n[team{i}:vars]\nquota=q{i}" for i in range(n)))
    return Job("get all quota", ": q", n)


@shape(3000)
def list_many_groups(root: Path, n: int) -> Job:
    write(root / "inventory/hosts", (f"[team{i}]\nweb{i}\n[team{i}:vars]\nquota=q{i}" for i in range(n)))
    return Job("--list", '"quota"', n)


@shape(3000)
def graph_many_groups(root: Path, n: int) -> Job:
    write(root / "inventory/hosts", (f"[team{i}]\nweb{i}" for i in range(n)))
    return Job("graph", "team", n)


@shape(2000)
def long_pattern(root: Path, n: int) -> Job:
    fleet(root, n)
    return Job("hosts web:" + ":".join(f"!web{i}" for i in range(0, n, 2)), "web", n // 2)


@shape(3000)
def stale_limit(root: Path, n: int) -> Job:
    fleet(root, n)
    write(root / "retry", (f"web{i}\nweb{i + n}" for i in range(n)))
    return Job("hosts web --limit @retry", "web", n)


@shape(5000)
def render_every_peer(root: Path, n: int) -> Job:
    fleet(root, n)
    write(root / "peers.j2", "{% for name in groups.web %}", "peer {{ hostvars[name].slot }}", "{% endfor %}")
    return Job("render db0 peers.j2", "peer ", n)


@shape(10000)
def combine_long_lists(root: Path, n: int) -> Job:
    for name in ("base", "patch"):
        write(root / f"{name}.yml", (f"key{i}: {{{name}: {i}}}" for i in range(n)))
    return Job("combine base.yml patch.yml", "patch:", n)
