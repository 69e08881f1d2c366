"""Runs an action plugin for one task on one host."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import jinja2
from ansible import errors
from ansible.playbook.play_context import PlayContext
from ansible.plugins import loader as plugin_loaders

from . import action_host, controller, playbooks, printing, values, wire
from .playbooks import Description
from .variables import Templar, Variables, environment

action_host.take_over()


def takes_free_form(request: Description) -> bool:
    plugin = plugin_loaders.action_loader.get(request["name"], class_only=True)
    return bool(getattr(plugin, "supports_raw_params", False))


def acts_for_all(request: Description) -> bool:
    plugin = plugin_loaders.action_loader.get(request["name"], class_only=True)
    return bool(getattr(plugin, "BYPASS_HOST_LOOP", False))


def run(request: Description) -> Description:
    playbooks.set_flags(request["flags"])
    task = playbooks.task_from(request["task"], playbooks.play_from(request["play"]))
    connection = action_host.Connection(request["connection"])
    with printing.collected() as printed:
        try:
            return result_of(request["name"], task, connection)
        finally:
            # A host that is lost keeps its folders, and the task's own result says more.
            with suppress(wire.Refusal):
                if connection.temporary_folders:
                    action_host.run(connection, shlex.join(["rm", "-rf", *connection.temporary_folders]), None, True)
            wire.ask("printed", **printed)


def result_of(name: str, task: Any, connection: action_host.Connection) -> Description:
    variables = Variables()
    plugin = plugin_loaders.action_loader.get(
        name,
        task=task,
        connection=connection,
        play_context=play_context(task, connection),
        loader=task._loader,
        templar=FileTemplar(variables, task._loader),
        shared_loader_obj=plugin_loaders,
    )
    if plugin is None:
        raise values.Unfit("Ansible can't load it")
    if controller.MODERN and "_raw_params" in task.args and not takes_free_form({"name": name}):
        raise values.Unfit("it takes key=value arguments, and no free-form text")
    try:
        result = plugin.run(task_vars=variables)
    except (errors.AnsibleActionFail, errors.AnsibleActionSkip) as verdict:
        if wire.failure_behind(verdict) is not None:
            raise
        given = verdict.result_contribution if hasattr(verdict, "result_contribution") else verdict.result
        ending = "failed" if isinstance(verdict, errors.AnsibleActionFail) else "skipped"
        result = {"msg": str(verdict), **given, ending: True}
    finally:
        plugin.cleanup()
        task._loader.cleanup_all_tmp_files()
    if not isinstance(result, Mapping):
        raise values.Unfit(f"it gave a value of type {type(result).__name__}, and an action must give a dict")
    # Since 2.19 this may be an object of Ansible's, which only repeats `msg`.
    return {key: value for key, value in result.items() if key != "exception" or isinstance(value, str)}


def play_context(task: Any, connection: action_host.Connection) -> Any:
    context = PlayContext()
    context.connection, context.remote_addr = connection.transport, connection.get_option("host")
    for name in ("port", "remote_user", "private_key_file"):
        setattr(context, name, connection.get_option(name))
    context.check_mode, context.diff, context.no_log = task.check_mode, task.diff, task.no_log
    context.become = task.become = connection.become is not None
    if connection.become is not None:
        context.become_user = task.become_user = connection.become.get_option("become_user")
        context.become_method = task.become_method = connection.become.name
    return context


class FileTemplar(Templar):
    """Also takes what rendering a file's text needs: other delimiters, and folders to include from."""

    SETTINGS = Templar.SYNTAX | {"trim_blocks", "lstrip_blocks", "newline_sequence", "keep_trailing_newline"}

    def __init__(self, variables: Mapping[str, Any], loader: Any = None) -> None:
        super().__init__(variables, loader)
        self.syntax: dict[str, Any] = {}
        self.files = jinja2.FileSystemLoader([])

    @property
    def environment(self) -> jinja2.Environment:
        made = environment()
        made.loader = self.files
        return made

    def syntax_with(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {**self.syntax, **{name: options[name] for name in self.SETTINGS if options.get(name) is not None}}

    def copy_with_new_env(self, available_variables: Mapping[str, Any] | None = None, **options: Any) -> FileTemplar:
        other = FileTemplar(
            self.available_variables if available_variables is None else available_variables, self._loader
        )
        other.syntax = self.syntax_with(options)
        folders = options.get("searchpath") or self.files.searchpath
        other.files.searchpath = [folders] if isinstance(folders, str) else list(folders)
        return other

    @contextmanager
    def set_temporary_context(self, **options: Any) -> Iterator[None]:
        before = dict(vars(self))
        vars(self).update(vars(self.copy_with_new_env(**options)))
        try:
            yield
        finally:
            vars(self).update(before)

    def template(self, variable: Any, convert_bare: bool = False, **options: Any) -> Any:
        if convert_bare or not isinstance(variable, str) or not values.is_trusted(variable):
            return super().template(variable, convert_bare, **options)
        text = {
            "text": variable,
            "syntax": self.syntax_with(options.get("overrides") or {}),
            "folders": [folder for folder in self.files.searchpath if isinstance(folder, str)],
            "is_file": not options.get("escape_backslashes", True),
        }
        if not options.get("preserve_trailing_newlines", True):
            text["text"] = variable.removesuffix("\n")
        try:
            return self.ask("render_text", text)
        except values.UNDEFINED_ERROR:
            if options.get("fail_on_undefined") is False:
                return variable
            raise

    do_template = template
