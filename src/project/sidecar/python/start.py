"""Takes the other modules from kkvars, sets Ansible up, and serves requests.

Its stdin is the socket to kkvars. It greets with an empty line, or with why Ansible doesn't start.
"""

from __future__ import annotations

import sys

# The project's folder must not hide a module of Python's or of Ansible's.
if sys.path[0] == "":
    del sys.path[0]

import json
import os
import signal
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

PACKAGE = "kkvars_sidecar"


class Sources:
    """Imports the package from text."""

    def __init__(self, modules: list[list[str]]) -> None:
        self.sources = {f"{PACKAGE}.{name}": source for name, source in modules}
        self.sources[PACKAGE] = ""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=name == PACKAGE) if name in self.sources else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))  # noqa: S102


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.meta_path.append(Sources(json.loads(incoming.readline())))
    complaint = ""
    try:
        import_module(f"{PACKAGE}.controller").start()
    except BaseException as error:  # noqa: BLE001
        complaint = " ".join(f"{type(error).__name__}: {error}".split())
    outgoing.write(complaint.encode(errors="replace") + b"\n")
    outgoing.flush()
    if not complaint:
        import_module(f"{PACKAGE}.wire").serve(incoming, outgoing)


if __name__ == "__main__":
    main()
