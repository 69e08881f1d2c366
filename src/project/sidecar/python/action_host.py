"""Leads an action plugin's ways to its host back to kkvars's own connection."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils.common.text.converters import to_bytes, to_text
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import shell_loader

from . import values, wire


class Options:
    """The connection or the become method, as far as a plugin may ask about it."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.name = self._load_name = name
        self.ansible_name = f"ansible.builtin.{name}"
        self._options = options

    def get_option(self, option: str, hostvars: object = None) -> Any:
        return self._options[option]

    def has_option(self, option: str) -> bool:
        return option in self._options


class Connection(Options):
    """Runs everything as the user who logs in, except in the temporary folders."""

    socket_path = _new_stdin = None
    allow_executable = has_pipelining = connected = True
    always_pipeline_modules = has_native_async = supports_persistence = _remote_is_local = False
    module_implementation_preferences = ("",)

    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__(description["transport"], description["options"])
        self.transport = self.name
        self._remote_is_local = self.name == "local"
        self._shell = shell_loader.get("sh")
        become = description["become"]
        self.become = None if become is None else Options(become["become_method"], become)
        # They belong to the task's user, so no other user needs to be let in.
        self.temporary_folders: list[str] = []

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        return run(self, cmd, in_data, sudoable=False)

    def put_file(self, in_path: str, out_path: str) -> None:
        out_path = to_text(out_path)
        wire.ask("upload", file=to_text(in_path), to=out_path, **route(self, self.is_temporary(out_path)))

    def fetch_file(self, in_path: str, out_path: str) -> None:
        in_path = to_text(in_path)
        content = must_run(self, f"cat <{shlex.quote(in_path)}", sudoable=self.is_temporary(in_path))
        with open(out_path, "wb") as file:
            file.write(content)

    def is_temporary(self, path: str) -> bool:
        return path.startswith(tuple(self.temporary_folders))

    def reset(self) -> None:
        wire.ask("reset")

    def close(self) -> None:
        """kkvars keeps its connections to the end of the run."""


def route(connection: Any, sudoable: bool) -> dict[str, bool]:
    """Where and as whom something runs. A plugin may have made a connection of its own."""
    is_own = not isinstance(connection, Connection)
    if is_own and connection.transport != "local":
        raise values.Unfit(f"it opens a connection of its own with '{connection.transport}', which is not supported")
    return {"on_controller": is_own, "becomes": sudoable and connection.become is not None}


def run(connection: Any, script: str, stdin: bytes | None, sudoable: bool) -> tuple[int, bytes, bytes]:
    output = wire.ask("script", text=to_text(script), stdin=to_bytes(stdin or b""), **route(connection, sudoable))
    return output["rc"], output["stdout"], output["stderr"]


def must_run(connection: Any, script: str, sudoable: bool = True) -> bytes:
    status, stdout, stderr = run(connection, script, None, sudoable)
    if status != 0:
        raise AnsibleError(to_text(stderr).strip() or f"a command on the host ended with status {status}")
    return stdout


class Methods:
    """These replace the methods of Ansible's `ActionBase`, for its own actions too, which plugins call."""

    _connection: Any
    _task: Any

    def _execute_module(
        self,
        module_name: str | None = None,
        module_args: dict[str, Any] | None = None,
        tmp: object = None,
        task_vars: object = None,
        persist_files: bool = False,
        delete_remote_tmp: object = None,
        wrap_async: bool = False,
        ignore_unknown_opts: bool = False,
    ) -> Any:
        return wire.ask(
            "module",
            name=module_name or self._task.action,
            args=self._task.args if module_args is None else module_args,
            check=bool(self._task.check_mode),
            diff=bool(self._task.diff),
            in_background=bool(wrap_async),
            ignores_unknown_options=ignore_unknown_opts,
            **route(self._connection, sudoable=True),
        )

    def _low_level_execute_command(
        self,
        cmd: str,
        sudoable: bool = True,
        in_data: bytes | None = None,
        executable: str | None = None,
        encoding_errors: str = "replace",
        chdir: str | None = None,
    ) -> dict[str, Any]:
        script = to_text(cmd)
        if executable:
            script = f"{executable} -c {shlex.quote(script)}"
        if chdir:
            script = f"cd {shlex.quote(chdir)} || exit\n{script}"
        status, *streams = run(self._connection, script, in_data, sudoable)
        result: dict[str, Any] = {"rc": status}
        for name, content in zip(("stdout", "stderr"), streams):
            text = content.decode(errors="replace")
            result.update({name: text, f"{name}_lines": text.splitlines()})
        return result

    def _make_tmp_path(self, remote_user: object = None) -> str:
        made = must_run(self._connection, 'mktemp -d "${TMPDIR:-/tmp}/ansible-tmp-XXXXXXXXXX"')
        folder: str = to_text(made).rstrip("\n") + "/"
        vars(self._connection).setdefault("temporary_folders", []).append(folder)
        self._connection._shell.tmpdir = folder
        return folder

    def _remove_tmp_path(self, tmp_path: str | None, force: bool = False) -> None:
        folders = getattr(self._connection, "temporary_folders", [])
        if tmp_path is not None and tmp_path in folders:
            folders.remove(tmp_path)
            self._connection._shell.tmpdir = None
            must_run(self._connection, f"rm -rf {shlex.quote(tmp_path)}")

    def _fixup_perms2(self, remote_paths: Iterable[str], remote_user: object = None, execute: bool = True) -> object:
        if execute:
            must_run(self._connection, shlex.join(["chmod", "u+x", "--", *map(to_text, remote_paths)]))
        return remote_paths

    def _remote_expand_user(self, path: str, sudoable: bool = True, pathsep: object = None) -> str:
        if not path.startswith("~"):
            return path
        home, slash, rest = path.partition("/")
        expanded = must_run(self._connection, self._connection._shell.expand_user(home), sudoable)
        return str(to_text(expanded).rstrip("\n") + slash + rest)


def take_over() -> None:
    for name, method in vars(Methods).items():
        if callable(method) and not name.startswith("__"):
            setattr(ActionBase, name, method)
