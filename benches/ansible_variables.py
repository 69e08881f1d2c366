"""Prints the variables that Ansible resolves for one host, and the CPU seconds that they take.

usage: ansible_variables.py HOST

It reads hosts.ini, the first play of site.yml and the folder facts, all in the current folder.
"""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible import context
from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing.dataloader import DataLoader
from ansible.playbook import Playbook
from ansible.plugins.loader import init_plugin_loader, lookup_loader
from ansible.template import Templar
from ansible.vars.manager import VariableManager

# They run commands, use the network or write files.
REFUSED_LOOKUPS = {"dig", "dig_srv", "lines", "password", "passwordstore", "pipe", "url"}


def refuse_side_effects() -> None:
    load = lookup_loader.get

    def guarded(name: str, *args: Any, **kwargs: Any) -> Any:
        if name.rpartition(".")[2] in REFUSED_LOOKUPS:
            raise RuntimeError(f"the lookup {name} has side effects")
        return load(name, *args, **kwargs)

    lookup_loader.get = guarded


def main() -> None:
    context.CLIARGS = ImmutableDict(tags=("all",), skip_tags=())
    init_plugin_loader()
    refuse_side_effects()
    # This needs the plugin loader.
    from ansible.vars.hostvars import HostVars

    loader = DataLoader()
    inventory = InventoryManager(loader=loader, sources=["hosts.ini"])
    manager = VariableManager(loader=loader, inventory=inventory)
    HostVars(inventory=inventory, variable_manager=manager, loader=loader)
    play = Playbook.load("site.yml", variable_manager=manager, loader=loader).get_plays()[0]
    for file in Path("facts").iterdir():
        manager.set_host_facts(file.name, json.loads(file.read_text()))

    start = time.process_time()
    variables = manager.get_vars(play=play, host=inventory.get_host(sys.argv[1]))
    templar = Templar(loader=loader, variables=variables)
    names = {name for role in play.get_roles() for name in [*role.get_default_vars(), *role.get_vars()]}
    values = {}
    for name in sorted(names):
        with suppress(Exception):
            values[name] = templar.template(variables[name])
    json.dump({"values": values, "seconds": time.process_time() - start}, sys.stdout, default=str)


if __name__ == "__main__":
    main()
