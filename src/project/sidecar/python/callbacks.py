"""Loads callback plugins, and tells them a run's events. All that comes here is already masked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.executor import task_result
from ansible.executor.stats import AggregateStats
from ansible.inventory.host import Host
from ansible.playbook import Playbook
from ansible.playbook.included_file import IncludedFile
from ansible.playbook.play_context import PlayContext
from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import callback_loader

from . import controller, playbooks, printing, wire
from .playbooks import Description
from .variables import Variables

loaded: dict[str, Any] = {}
# The current play of each callback, which may keep things on it.
plays: dict[str, playbooks.Play] = {}


def load(request: Description) -> Description:
    playbooks.set_flags(request["flags"])
    return attempt(lambda: instantiate(request["name"], request["asked_by"]))


def tell(request: Description) -> Description | None:
    """None if the callback was lost with an earlier process."""
    if request["name"] not in loaded:
        return None
    return attempt(lambda: deliver(request["name"], request["method"], request["event"]))


def attempt(work: Callable[[], object]) -> Description:
    """What a callback printed counts even if it then fails."""
    with printing.collected() as printed:
        try:
            return {"answer": work(), **printed}
        except BaseException as error:  # noqa: BLE001
            return {"failure": wire.describe(error), **printed}


def instantiate(name: str, asked_by: str) -> Description | None:
    """None if the callback takes no part. `asked_by` is a setting's name, or `folder`."""
    found = callback_loader.get(name, class_only=True)
    if found is None:
        raise LookupError("Ansible has no callback of this name")
    if asked_by != "stdout_callback":
        waits = getattr(found, "CALLBACK_NEEDS_ENABLED", getattr(found, "CALLBACK_NEEDS_WHITELIST", False))
        if getattr(found, "CALLBACK_TYPE", None) == "stdout" or (waits and asked_by == "folder"):
            return None
    if any(type(other) is found for other in loaded.values()):
        return None
    plugin = callback_loader.get(name)
    if hasattr(plugin, "_init_callback_methods"):
        plugin._init_callback_methods()
    plugin.set_options()
    loaded[name] = plugin
    return {"hears_hosts": hears_hosts(plugin)}


def hears_hosts(plugin: Any) -> bool:
    """Whether it may do anything with a single host's start or result, which are most of a run's events."""
    owners = [plugin, *(each for each in type(plugin).__mro__ if each not in CallbackBase.__mro__)]
    own_names = [name for owner in owners for name in vars(owner)]
    return any(word in name for name in own_names for word in ("runner", "on_file_diff", "on_any", "__getattr"))


def deliver(name: str, method: str, event: Description) -> None:
    plugin = loaded[name]
    if getattr(plugin, "disabled", False):
        return
    if method == "v2_playbook_on_play_start":
        plays[name] = play_from(event["play"])
        plugin.set_play_context(PlayContext(plays[name]))
    implemented = getattr(plugin, "_implemented_callback_methods", None)
    for each in (method, "v2_on_any"):
        if hasattr(plugin, each) and (implemented is None or each in implemented):
            args = arguments(method, event, plays.get(name))
            # Since 2.19, the base class looks here for a result's warnings.
            plugin._current_task_result = args[0] if "result" in event else None
            getattr(plugin, each)(*args, **event.get("options", {}))


def arguments(method: str, event: Description, play: Any) -> list[Any]:
    if method == "v2_playbook_on_start":
        return [playbook_from(event)]
    if method == "v2_playbook_on_play_start":
        return [play]
    if method == "v2_playbook_on_stats":
        return [stats_from(event)]
    if "task" not in event:
        return []
    task = playbooks.task_from(event["task"], play)
    if method == "v2_playbook_on_include":
        included = IncludedFile(event["file"], {}, event["vars"], task, isinstance(task, playbooks.IncludeRole))
        for host in event["hosts"]:
            included.add_host(Host(host))
        return [included]
    if method == "v2_playbook_on_notify":
        return [task, Host(event["host"])]
    if method == "v2_runner_on_start":
        return [Host(event["host"]), task]
    if "result" in event:
        return [result_from(Host(event["host"]), task, dict(event["result"]))]
    return [task]


class VariableManager:
    """Reads the variables from kkvars, each when it is asked for."""

    def get_vars(self, play: object = None, host: Any = None, *_: object, **__: object) -> Variables:
        variables = Variables(None if host is None else host.name)
        variables["vars"] = variables.copy()
        return variables

    @property
    def extra_vars(self) -> Any:
        return wire.ask("extra_vars")

    _extra_vars = extra_vars


def play_from(description: Description) -> playbooks.Play:
    play = playbooks.play_from(description)
    play._variable_manager = VariableManager()
    return play


def playbook_from(event: Description) -> Any:
    playbook = Playbook(controller.data_loader())
    playbook._file_name, playbook._basedir = event["file"], event["folder"]
    playbook._loader.set_basedir(event["folder"])
    playbook._entries = [play_from(play) for play in event["plays"]]
    return playbook


def result_from(host: Any, task: Any, fields: Description) -> Any:
    """Each generation of Ansible has its own way to a result as callbacks see it."""
    keywords = task.description["keywords"]
    if not controller.MODERN:
        return task_result.TaskResult(host, task, fields, keywords).clean_copy()
    if hasattr(task_result, "_RawTaskResult"):
        return task_result._RawTaskResult(host, task, fields, keywords).as_callback_task_result()
    from ansible._internal._task import UnifiedTaskResult

    return task_result.CallbackTaskResult(host, task, UnifiedTaskResult.from_action_result_dict(fields))


def stats_from(event: Description) -> Any:
    stats = AggregateStats()
    for host, counts in event["hosts"].items():
        stats.processed[host] = 1
        for column, count in counts.items():
            if count:
                getattr(stats, column)[host] = count
    stats.custom = event["custom"]
    return stats
