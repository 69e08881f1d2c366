"""Runs filters, tests and lookups."""

from __future__ import annotations

import runpy
from collections.abc import Iterator, KeysView, ValuesView
from functools import cache
from typing import Any

from ansible.plugins import loader as plugin_loaders
from jinja2 import Undefined
from jinja2.runtime import Context

from . import controller, values
from .variables import Variables, environment, templar


@cache
def find(kind: str, name: str, file: str | None, folders_known: int) -> Any:
    """The plugin that Ansible's own loader picks, which a later folder may change."""
    loader = getattr(plugin_loaders, f"{kind}_loader")
    try:
        plugin = loader.get(name, class_only=True) if kind == "lookup" else loader.get(name)
    except KeyError as error:
        # This is how a loader reports a collection that is not installed.
        if isinstance(error.__cause__ or error.__context__, SyntaxError):
            raise
        plugin = None
    if plugin is None:
        raise_why_it_does_not_load(kind, name, file)
    return plugin


def raise_why_it_does_not_load(kind: str, name: str, file: str | None) -> None:
    """Ansible skips a file that it can't import, and keeps the cause to itself."""
    if file is not None:
        runpy.run_path(file)
    elif name.count(".") > 1:
        namespace, collection, plugin = name.split(".", 2)
        module = f"ansible_collections.{namespace}.{collection}.plugins.{kind}.{plugin}"
        try:
            __import__(module)
        except ModuleNotFoundError as error:
            if not module.startswith(error.name or ""):
                raise


def plugin_for(request: dict[str, Any]) -> Any:
    return find(request["kind"], request["name"], request.get("file"), controller.folders_known)


def exists(request: dict[str, Any]) -> bool:
    return plugin_for(request) is not None


def call(request: dict[str, Any]) -> list[object]:
    """The result alone in a list, which is empty if there is no such plugin."""
    plugin = plugin_for(request)
    if plugin is None:
        return []
    args, kwargs = request["args"], request["kwargs"]
    function = getattr(plugin, "j2_function", plugin)
    if request["holds_failure"]:
        if controller.MODERN and not getattr(function, "accept_args_markers", False):
            for argument in [*args, *kwargs.values()]:
                if isinstance(argument, Undefined):
                    return [argument]
        if not getattr(function, "accept_lazy_markers", False):
            args = [values.guarded(argument) for argument in args]
            kwargs = {name: values.guarded(argument) for name, argument in kwargs.items()}
    if request["kind"] == "lookup":
        return [look_up(request["name"], request["folder"], args, kwargs)]
    result = function(*context_for(function), *args, **kwargs)
    return [bool(result) if request["kind"] == "test" else result]


def context_for(function: object) -> list[object]:
    """What Jinja's `pass_context` and its kin put before the arguments."""
    wanted = getattr(function, "jinja_pass_arg", None)
    if wanted is None:
        return []
    variables: Any = Variables()
    context = Context(environment(), variables, None, {})
    return [{"context": context, "eval_context": context.eval_ctx, "environment": context.environment}[wanted.name]]


def look_up(name: str, folder: str, terms: list[Any], options: dict[str, Any]) -> object:
    variables = Variables()
    engine = templar(variables, folder)
    lookup = plugin_loaders.lookup_loader.get(name, loader=engine._loader, templar=engine)
    results = lookup.run(terms, variables=variables, **options)
    if isinstance(results, (Iterator, KeysView, ValuesView)):
        return list(results)
    if not isinstance(results, list):
        raise values.Unfit(f"it gave a value of type {type(results).__name__}, and a lookup must give a list")
    return results
