"""Print what ansible-core makes of each project named on the command line, as one JSON list."""

import json
import sys
from pathlib import Path
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.vars.manager import VariableManager


def has_fixed_order(group: Any) -> bool:
    """Ansible visits the groups of one level in an order that changes from run to run."""
    level = group.child_groups
    while parents := {member for member in level if member.child_groups}:
        if len(parents) > 1:
            return False
        level = parents.pop().child_groups
    return True


def select(inventory: Any, pattern: str) -> list[str] | None:
    try:
        return [host.name for host in inventory.get_hosts(pattern)]
    except AnsibleError:
        return None


def answer(root: Path) -> dict[str, Any] | None:
    question = json.loads((root / "question.json").read_text())
    loader = DataLoader()
    loader.set_basedir(str(root))
    try:
        inventory = InventoryManager(loader=loader, sources=[str(root / source) for source in question["sources"]])
    except AnsibleError:
        return None
    manager = VariableManager(loader=loader, inventory=inventory)
    manager.safe_basedir = True
    hosts = {}
    for host in inventory.get_hosts("all"):
        variables = manager.get_vars(host=host, include_hostvars=False)
        hosts[host.name] = {name: variables[name] for name in question["variables"] if name in variables}
    return {
        "ordered": all(map(has_fixed_order, inventory.groups.values())),
        "groups": inventory.get_groups_dict(),
        "hosts": hosts,
        "patterns": [select(inventory, pattern) for pattern in question["patterns"]],
    }


context.CLIARGS = ImmutableDict(extra_vars=[], basedir=False)
init_plugin_loader()
json.dump([answer(Path(root)) for root in sys.argv[1:]], sys.stdout)
