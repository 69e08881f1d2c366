"""Runs vars plugins and inventory plugins."""

from __future__ import annotations

import sys
from contextlib import ExitStack, suppress
from typing import Any
from unittest import mock

from ansible import constants
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.plugins import inventory as inventory_base
from ansible.plugins import loader as plugin_loaders
from ansible.vars import plugins as vars_runner

from . import controller, values

vars_plugins_by_file: dict[str, Any] = {}


def vars_plugins(request: dict[str, Any]) -> dict[str, list[dict[str, str]]]:
    """The vars plugins of each stage, in order. Ansible picks them, in a run in which none is called."""
    for name in constants.VARIABLE_PLUGINS_ENABLED:
        if name and plugin_loaders.vars_loader.get(name) is None:
            raise values.Unfit(f"vars_plugins_enabled names '{name}', which is not installed")
    # Ansible would skip one that it can't import, and the variables would be wrong.
    for name in request.get("found", []):
        # A file that has no plugin class is some plugin's helper.
        with suppress(AttributeError):
            plugin_loaders.vars_loader.get(name, class_only=True)
    picked: list[dict[str, str]] = []

    def note(plugin: Any, *_: object, **__: object) -> dict[str, object]:
        vars_plugins_by_file[plugin._original_path] = plugin
        module = type(plugin).__module__.split(".")
        name = ".".join([*module[1:3], module[-1]]) if module[0] == "ansible_collections" else plugin._load_name
        picked.append({"name": name, "file": plugin._original_path})
        return {}

    loader = plugin_loaders.vars_loader
    candidates = [*loader.all(), *(loader.get(name) for name in constants.VARIABLE_PLUGINS_ENABLED if name)]
    # Ansible looks in the folders only while it has no plugin of this kind at all.
    loader._clear_caches()
    stages = {}
    with ExitStack() as patches:
        for candidate in candidates:
            patches.enter_context(mock.patch.object(type(candidate), "get_vars", note, create=True))
        for stage in ("inventory", "task"):
            vars_runner.get_vars_from_path(None, "", [], stage)
            stages[stage] = picked.copy()
            picked.clear()
    return stages


def entity(described: dict[str, Any]) -> Any:
    made = Host(described["name"]) if "groups" in described else Group(described["name"])
    made.vars.update(described["vars"])
    for group in described.get("groups", []):
        made.groups.append(Group(group))
    for host in described.get("hosts", []):
        made.add_host(Host(host))
    return made


def plugin_vars(request: dict[str, Any]) -> object:
    if request["file"] not in vars_plugins_by_file:
        vars_plugins(request)
    plugin = vars_plugins_by_file[request["file"]]
    loader = controller.data_loader()
    loader.set_basedir(request["folder"])
    entities = [entity(described) for described in request["entities"]]
    if hasattr(plugin, "get_vars"):
        return plugin.get_vars(loader, request["folder"], entities)
    # Ansible itself knows whether its version still takes a plugin with get_host_vars and get_group_vars.
    return vars_runner.get_plugin_vars(loader, plugin, request["folder"], entities)


class Escape(BaseException):
    """Carries a plugin's error past Ansible, which would turn it into a warning."""


def read_source(request: dict[str, Any]) -> object:
    """What an inventory script would print, or nothing if the plugin doesn't take the source."""
    name, source = request["name"], request["source"]
    plugin = plugin_loaders.inventory_loader.get(name)
    if plugin is None:
        raise values.Unfit("it is not installed")
    if not plugin.verify_file(source):
        return None
    parse = plugin.parse

    def parse_or_escape(*args: Any, **kwargs: Any) -> None:
        try:
            parse(*args, **kwargs)
        except Exception as error:
            raise Escape from error

    plugin.parse = parse_or_escape
    for module in (inventory_base, sys.modules.get(type(plugin).__module__)):
        if module and hasattr(module, "load_extra_vars"):
            vars(module)["load_extra_vars"] = lambda loader: request["extra_vars"]
    loader = controller.data_loader()
    loader.set_basedir(request["folder"])
    manager = InventoryManager(loader, parse=False)
    add_earlier(manager._inventory, request["earlier"])
    manager._fetch_inventory_plugins = lambda: [plugin]
    try:
        manager.parse_source(source, cache=True)
    except Escape as escape:
        raise escape.__cause__ or escape from None
    manager.reconcile_inventory()
    return {"listing": listing(manager, request["earlier"]), "read_extra_vars": reads_extra_vars(plugin)}


def reads_extra_vars(plugin: Any) -> bool:
    return bool(plugin.has_option("use_extra_vars") and plugin.get_option("use_extra_vars"))


def add_earlier(inventory: Any, earlier: dict[str, Any]) -> None:
    for name, variables in earlier["hosts"].items():
        inventory.add_host(name)
        inventory.hosts[name].vars.update(variables)
    for name, group in earlier["groups"].items():
        inventory.add_group(name)
        inventory.groups[name].vars.update(group["vars"])
    for name, group in earlier["groups"].items():
        for host in group["hosts"]:
            inventory.groups[name].add_host(inventory.hosts[host])
        for child in group["children"]:
            inventory.groups[name].add_child_group(inventory.groups[child])


def newly_set(variables: dict[str, Any], before: dict[str, Any]) -> dict[str, object]:
    """The others keep the place and the secrecy that they have in kkvars."""
    return {
        name: value
        for name, value in variables.items()
        if name not in ("inventory_file", "inventory_dir") and (name not in before or before[name] is not value)
    }


def listing(manager: Any, earlier: dict[str, Any]) -> dict[str, object]:
    for kind in ("hosts", "groups"):
        for name in earlier[kind]:
            if name not in getattr(manager, kind):
                raise values.Unfit(f"it removes '{name}' of an earlier source, which is not supported")
    listed: dict[str, object] = {}
    for name, group in manager.groups.items():
        priority = {} if group.priority == 1 else {"ansible_group_priority": group.priority}
        listed[name] = {
            # Every host is under another group too.
            "hosts": [] if name == "all" else [host.name for host in group.hosts],
            "children": [child.name for child in group.child_groups],
            "vars": {**newly_set(group.vars, earlier["groups"].get(name, {}).get("vars", {})), **priority},
        }
    hostvars = {name: newly_set(host.vars, earlier["hosts"].get(name, {})) for name, host in manager.hosts.items()}
    return {**listed, "_meta": {"hostvars": hostvars}}
