"""Prints the full name of all that some Python files import, one a line, without running them.

The arguments are the package that the files are in, and then each file or folder.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from pathlib import Path


def imported_by(file: Path, package: list[str]) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        # Only a module that uses the file fails, and the host's Python says why.
        return
    # An import is a statement, so expressions, which are most of the tree, can be passed over.
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            source = [*base, node.module] if node.module else base
            yield from (".".join([*source, alias.name]) for alias in node.names)
        elif not isinstance(node, ast.expr):
            waiting.extend(ast.iter_child_nodes(node))


def main() -> None:
    package = sys.argv[1].split(".")
    names: set[str] = set()
    for path in map(Path, sys.argv[2:]):
        if path.is_file():
            names.update(imported_by(path, package))
        for file in path.glob("**/*.py"):
            names.update(imported_by(file, [*package, *file.relative_to(path).parent.parts]))
    sys.stdout.buffer.write("\n".join(names).encode())


if __name__ == "__main__":
    main()
