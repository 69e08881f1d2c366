"""Ansible's objects for a run's flags, plays and tasks, from what `describe.rs` says of them."""

from __future__ import annotations

import uuid
from contextlib import suppress
from functools import cache
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.module_utils.common.collections import ImmutableDict
from ansible.playbook import block, handler, play, role, role_include, task, task_include
from ansible.plugins import loader as plugin_loaders
from ansible.utils.display import Display

from . import controller

Description = dict[str, Any]

RUN = uuid.uuid4()


def set_flags(flags: Description) -> None:
    context.CLIARGS = ImmutableDict(
        {name: tuple(flag) if isinstance(flag, list) else flag for name, flag in flags.items()}
    )
    Display().verbosity = flags["verbosity"]


class Described:
    """Answers from the description what Ansible would work out from the playbook's text."""

    description: Description

    def describe(self, description: Description) -> None:
        self.description = description
        self._uuid = str(uuid.uuid5(RUN, description["id"]))
        for name, value in description["keywords"].items():
            setattr(self, name, value)

    def get_name(self, include_role_fqcn: bool = True) -> str:
        return str(self.description["title"])

    def get_path(self) -> str:
        return str(self.description["path"])

    def get_search_path(self) -> list[str]:
        return list(self.description["search_path"])

    def copy(self, *args: Any, **kwargs: Any) -> Any:
        other = super().copy(*args, **kwargs)  # type: ignore[misc]
        other.description = self.description
        return other


class Play(Described, play.Play):  # type: ignore[misc]
    pass


class Task(Described, task.Task):  # type: ignore[misc]
    pass


class Handler(Described, handler.Handler):  # type: ignore[misc]
    pass


class TaskInclude(Described, task_include.TaskInclude):  # type: ignore[misc]
    pass


class IncludeRole(Described, role_include.IncludeRole):  # type: ignore[misc]
    pass


TASK_KINDS = {"task": Task, "handler": Handler, "include_tasks": TaskInclude, "include_role": IncludeRole}


def play_from(description: Description) -> Play:
    made = Play()
    made.describe(description)
    made._loader = controller.data_loader()
    made._loader.set_basedir(description["folder"])
    return made


@cache
def resolved_name(action: str, collections: tuple[str, ...]) -> str:
    """With its collection and after redirects. The project's own has no other name."""
    for loader in (plugin_loaders.action_loader, plugin_loaders.module_loader):
        with suppress(AnsibleError):
            found = loader.find_plugin_with_context(action, ignore_deprecated=True, collection_list=list(collections))
            if found.resolved:
                return str(found.resolved_fqcn)
    return action


def task_from(description: Description, parent: Play) -> Any:
    made: Any = TASK_KINDS[description["kind"]](block=block.Block(play=parent))
    made.describe(description)
    made._loader, made._variable_manager = parent._loader, parent._variable_manager
    resolved = resolved_name(made.action, tuple(made.collections or ()))
    setattr(made, "_resolved_action" if hasattr(made, "_resolved_action") else "resolved_action", resolved)
    if description["role"] is not None:
        made._role = role_from(description["role"], parent)
    return made


def role_from(description: Description, parent: Play) -> Any:
    made = role.Role(play=parent)
    made._role_name, made._role_path = description["name"], description["path"]
    made._role_collection = description["collection"]
    return made
