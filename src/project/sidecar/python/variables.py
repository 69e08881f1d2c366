"""What a plugin sees of the variables and the template engine, which both stay in kkvars."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jinja2
from jinja2.nodes import EvalContext
from jinja2.runtime import Context

from . import controller, values, wire


class Variables(MutableMapping[str, Any]):
    """The host's variables, `hostvars` or one of its entries. Each is read when it is asked for."""

    def __init__(self, held: values.Held | None = None) -> None:
        self.held = held
        self.overrides: dict[str, Any] = {}
        self.removed: set[str] = set()

    @property
    def held_in_kkvars(self) -> values.Held | None:
        return None if self.overrides or self.removed else self.held

    def __getitem__(self, name: str) -> Any:
        if name in self.overrides:
            return self.overrides[name]
        found = [] if name in self.removed else wire.ask("variable", of=self.held, name=name)
        if not found:
            raise KeyError(name)
        return values.guarded(found[0])

    def __contains__(self, name: object) -> bool:
        if name in self.removed:
            return False
        return name in self.overrides or bool(wire.ask("has_variable", of=self.held, name=name))

    def __iter__(self) -> Iterator[str]:
        names = dict.fromkeys([*wire.ask("variable_names", of=self.held), *self.overrides])
        return (name for name in names if name not in self.removed)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __setitem__(self, name: str, value: Any) -> None:
        self.removed.discard(name)
        self.overrides[name] = value

    def __delitem__(self, name: str) -> None:
        self.overrides.pop(name, None)
        self.removed.add(name)

    def copy(self) -> Variables:
        other = Variables(self.held)
        other.overrides, other.removed = dict(self.overrides), set(self.removed)
        return other

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Variables:
        other = self.copy()
        other.overrides = copy.deepcopy(self.overrides, memo)
        return other

    def raw_get(self, host: str) -> dict[str, Unread]:
        """A host's variables for a templar to render, as Ansible's `hostvars` gives them."""
        variables = self[host]
        return {name: Unread(variables, name) for name in variables}


@dataclass
class Unread:
    """Stands for a variable's definition until a templar renders it."""

    variables: Variables
    name: str


class Plugins(dict[str, Callable[..., Any]]):
    """The filters or the tests of kkvars and of the project."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or bool(wire.ask("has_plugin", kind=self.kind, name=name))

    def __missing__(self, name: str) -> Callable[..., Any]:
        if name not in self:
            raise KeyError(name)
        return lambda *args, **kwargs: call(self.kind, name, args, kwargs)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


def call(kind: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    # A caller who knows the Python function gives it the context that it would take.
    given = [arg for arg in args if not isinstance(arg, (Context, EvalContext, jinja2.Environment))]
    return wire.ask("plugin", kind=kind, name=name, args=given, kwargs=kwargs)


def environment() -> jinja2.Environment:
    made: Any = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, optimized=False)
    made.filters, made.tests = Plugins("filter"), Plugins("test")
    for name in ("lookup", "query", "q"):
        made.globals[name] = lambda *args, _name=name, **kwargs: call("global", _name, args, kwargs)
    result: jinja2.Environment = made
    return result


class Templar:
    """Has the public methods of Ansible's `Templar`, and lets kkvars render."""

    SYNTAX = frozenset(
        f"{part}_{side}_string" for part in ("block", "variable", "comment") for side in ("start", "end")
    )

    def __init__(self, variables: Mapping[str, Any], loader: Any = None) -> None:
        self.available_variables = variables
        self._loader = loader

    @property
    def _available_variables(self) -> Mapping[str, Any]:
        return self.available_variables

    @property
    def environment(self) -> jinja2.Environment:
        return environment()

    @property
    def basedir(self) -> str:
        return str(self._loader.get_basedir())

    def copy_with_new_env(self, available_variables: Mapping[str, Any] | None = None, **options: Any) -> Templar:
        self.refuse_syntax(options)
        return Templar(self.available_variables if available_variables is None else available_variables, self._loader)

    @contextmanager
    def set_temporary_context(self, **options: Any) -> Iterator[None]:
        before = self.available_variables
        self.available_variables = self.copy_with_new_env(**options).available_variables
        try:
            yield
        finally:
            self.available_variables = before

    def refuse_syntax(self, options: Mapping[str, Any]) -> None:
        usual = jinja2.Environment()
        for name in self.SYNTAX.intersection(options):
            if options[name] not in (None, getattr(usual, name)):
                raise values.Unfit(f"kkvars can't render for a plugin with another {name}")

    def is_template(self, data: object) -> bool:
        if isinstance(data, str):
            return values.is_trusted(data) and self.is_possibly_template(data)
        if isinstance(data, Mapping):
            return any(map(self.is_template, data.values()))
        return isinstance(data, (list, tuple)) and any(map(self.is_template, data))

    def is_possibly_template(self, data: object, overrides: object = None) -> bool:
        return isinstance(data, str) and any(start in data for start in ("{{", "{%", "{#"))

    def template(self, variable: Any, convert_bare: bool = False, **options: Any) -> Any:
        self.refuse_syntax(options.get("overrides") or {})
        if isinstance(variable, Unread):
            variable = variable.variables[variable.name]
        if convert_bare and isinstance(variable, str) and variable.split(".")[0] in self.available_variables:
            return self.evaluate_expression(variable)
        try:
            return self.ask("render", variable)
        except values.UNDEFINED_ERROR:
            if options.get("fail_on_undefined") is False:
                return variable
            raise

    do_template = template

    def evaluate_expression(self, expression: str, local_variables: dict[str, Any] | None = None, **_: Any) -> Any:
        return self.ask("evaluate", self.code(expression), local_variables)

    def evaluate_conditional(self, conditional: str | bool) -> Any:
        return conditional if isinstance(conditional, bool) else self.ask("condition", self.code(conditional))

    def resolve_variable_expression(self, expression: str, local_variables: dict[str, Any] | None = None) -> Any:
        if not all(part.isidentifier() for part in expression.split(".")):
            raise values.Unfit(f"{expression!r} is not the name of a variable")
        return self.ask("evaluate", expression, local_variables)

    def code(self, text: str) -> str:
        if not values.is_trusted(text):
            raise values.Unfit("it evaluates text that is not trusted as a template")
        return text

    def ask(self, call: str, value: object, local_variables: dict[str, Any] | None = None) -> Any:
        given = self.available_variables
        if isinstance(given, Variables) and given.held is None:
            given = given.overrides
        overrides = {name: item for name, item in given.items() if not isinstance(item, Unread)}
        try:
            return wire.ask(call, value=value, overrides={**overrides, **(local_variables or {})})
        except wire.Refusal as refusal:
            if refusal.held.is_undefined:
                raise values.UNDEFINED_ERROR(str(refusal)) from refusal
            raise


def templar(variables: Mapping[str, Any], folder: str | None = None) -> Templar:
    """`folder` is the playbook's."""
    loader = controller.data_loader()
    if folder is not None:
        loader.set_basedir(folder)
    return Templar(variables, loader)
