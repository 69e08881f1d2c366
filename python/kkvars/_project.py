"""A project, and the questions that it answers."""

import json
import os
import sysconfig
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from . import _native
from ._answers import Explanation, Finding, explanation_from, finding_from
from ._errors import ProjectWarning
from ._secret import Secret

Path = str | os.PathLike[str]


class Project:
    """An Ansible or KubeKey project, as `kkvars` reads it in the folder `root`.

    The keywords are the command's flags, and relative paths start at `root`. Nothing is written and
    no host is contacted. Threads may share a project, and no call holds the GIL while it works.
    """

    def __init__(
        self,
        root: Path = ".",
        inventory: Path | Sequence[Path] = (),
        playbook: Path | None = None,
        *,
        play: int | str | None = None,
        task: str | None = None,
        extra_vars: Mapping[str, object] | str | Sequence[str] = (),
        facts: Path | None = None,
        config: Path | None = None,
        dialect: Literal["ansible", "kubekey"] = "ansible",
        ansible_version: str | None = None,
        vault_password_file: Path | Sequence[Path] = (),
        vault_id: Mapping[str, Path] | None = None,
        skip_locked: bool = False,
        allow_exec: bool = False,
        untrusted: bool = False,
    ) -> None:
        if playbook is None and (play is not None or task is not None):
            raise ValueError("'play' and 'task' need a playbook")
        if dialect not in ("ansible", "kubekey"):
            raise ValueError(f"the dialect is 'ansible' or 'kubekey', not {dialect!r}")
        if allow_exec and untrusted:
            raise ValueError("'allow_exec' and 'untrusted' exclude each other")
        if isinstance(extra_vars, Mapping):
            extra_vars = json.dumps(dict(extra_vars), ensure_ascii=False)
        password_files = list((vault_id or {}).items())
        password_files += [("default", file) for file in _one_or_many(vault_password_file)]
        options: dict[str, object] = {
            "root": os.path.abspath(root),
            "inventories": _one_or_many(inventory),
            "playbook": playbook,
            "play_number": play if isinstance(play, int) else None,
            "play_name": play if isinstance(play, str) else None,
            "task": task,
            "extra_vars": _one_or_many(extra_vars),
            "facts": facts,
            "config": config,
            "is_kubekey": dialect == "kubekey",
            "ansible_version": ansible_version,
            "vault_password_files": password_files,
            "skip_locked": skip_locked,
            "allow_exec": allow_exec,
            "untrusted": untrusted,
            "scripts": sysconfig.get_path("scripts"),
        }
        self._project = _native.Project(options)
        self._warn(stacklevel=3)

    def hosts(self, pattern: str = "all") -> list[str]:
        """The names of the hosts that a name or a pattern stands for."""
        with self._warnings():
            return self._project.hosts(pattern)

    def groups(self) -> dict[str, list[str]]:
        """Each group with all its hosts."""
        with self._warnings():
            return self._project.groups()

    def get(self, host: str, path: str) -> Any:
        """One value, at a path such as `site.listeners[1].port`."""
        with self._warnings():
            return self._project.get(host, path)

    def variables(self, host: str) -> dict[str, Any]:
        """All of a host's variables. A part that fails is `{"__unresolved": <its text>}`, with a warning."""
        with self._warnings():
            variables: dict[str, Any] = self._project.variables(host)
            return variables

    def eval(self, host: str, expression: str) -> Any:
        """The value of an expression, with or without `{{ }}` around it."""
        with self._warnings():
            return self._project.eval(host, expression)

    def render(self, host: str, file: Path) -> str | Secret:
        """A template file's text, as its task would write it. It is a secret if any of it is."""
        with self._warnings():
            text: str | Secret = self._project.render(host, os.fspath(file))
            return text

    def explain(self, host: str, path: str) -> Explanation:
        """Where a value comes from, what it overrides and what it reads."""
        with self._warnings():
            return explanation_from(self._project.explain(host, path))

    def check(self, pattern: str = "all") -> list[Finding]:
        """The errors and likely mistakes, errors first. What can't be checked is a warning."""
        with self._warnings():
            return [finding_from(data) for data in self._project.check(pattern)]

    @contextmanager
    def _warnings(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._warn(stacklevel=5)

    def _warn(self, stacklevel: int) -> None:
        for message in self._project.take_warnings():
            warnings.warn(message, ProjectWarning, stacklevel=stacklevel)


def _one_or_many(given: Path | Sequence[Path]) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    return [os.fspath(item) for item in given]
