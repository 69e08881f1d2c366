"""Runs a file of filters or tests, to learn the names that its source doesn't spell out."""

from __future__ import annotations

import sys
from importlib import util
from pathlib import Path
from typing import Any


def names(request: dict[str, Any]) -> list[str]:
    kind, file = request["kind"], request["file"]
    # Ansible loads it into this package, which a relative import may count on.
    spec: Any = util.spec_from_file_location(f"ansible.plugins.{kind}.kkvars_{Path(file).stem}", file)
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    plugin = getattr(module, f"{kind.title()}Module", None)
    return [] if plugin is None else list(getattr(plugin(), f"{kind}s")())
