"""Prints the names that files of filters or tests declare, without running them.

The sources come on stdin as a JSON list, and the argument is the method that returns the table.
"""

from __future__ import annotations

import ast
import json
import sys


def last_name(node: ast.AST) -> str | None:
    """The `table` of `table` and of `self.table`."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return None


class Table:
    """Follows what a function returns back to the keys that are written out."""

    def __init__(self, module: ast.Module) -> None:
        self.module = module
        self.functions = [node for node in ast.walk(module) if isinstance(node, ast.FunctionDef)]
        self.names: set[str] = set()
        self.is_complete = True
        self.seen: set[ast.AST] = set()
        self.variables: list[tuple[str | None, ast.AST]] = []
        classes = [node.name for node in ast.walk(module) if isinstance(node, ast.ClassDef)]
        self.own_objects = {"self", "cls", *classes}
        self.imported = {node.asname or node.name for node in ast.walk(module) if isinstance(node, ast.alias)}

    def is_own(self, node: ast.AST) -> bool:
        """Whether this file defines what `node` names, and no module or base class does."""
        if isinstance(node, ast.Attribute):
            return isinstance(node.value, ast.Name) and node.value.id in self.own_objects
        return isinstance(node, ast.Name) and node.id not in self.imported

    def add_result_of(self, name: str | None) -> None:
        functions = [function for function in self.functions if function.name == name]
        if not functions:
            self.is_complete = False
        for function in functions:
            for node in ast.walk(function):
                if isinstance(node, ast.Return) and node.value:
                    self.add(node.value, function)

    def add(self, node: ast.AST, scope: ast.AST) -> None:
        if node in self.seen:
            return
        self.seen.add(node)
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values):
                if key is None:
                    self.add(value, scope)
                else:
                    self.add_key(key)
        elif isinstance(node, (ast.List, ast.Tuple)):
            for pair in node.elts:
                self.add_key(pair.elts[0] if isinstance(pair, ast.Tuple) and pair.elts else pair)
        elif isinstance(node, ast.BinOp):
            self.add(node.left, scope)
            self.add(node.right, scope)
        elif self.is_own(node):
            self.add_variable(node, scope)
        elif isinstance(node, ast.Call) and last_name(node.func) in ("dict", "OrderedDict"):
            self.add_arguments(node, scope)
        elif isinstance(node, ast.Call) and self.is_own(node.func) and not node.args and not node.keywords:
            self.add_result_of(last_name(node.func))
        else:
            self.is_complete = False

    def add_key(self, key: ast.AST) -> None:
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            self.names.add(key.value)
        else:
            self.is_complete = False

    def add_arguments(self, call: ast.Call, scope: ast.AST) -> None:
        for argument in call.args:
            self.add(argument, scope)
        for keyword in call.keywords:
            if keyword.arg is None:
                self.add(keyword.value, scope)
            else:
                self.names.add(keyword.arg)

    def add_variable(self, variable: ast.AST, scope: ast.AST) -> None:
        name = last_name(variable)
        if not isinstance(variable, ast.Name) or not assigned_values(name, scope):
            scope = self.module
        self.variables.append((name, scope))
        values = assigned_values(name, scope)
        if not values:
            self.is_complete = False
        for value in values:
            self.add(value, scope)
        for node in ast.walk(scope):
            if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                if last_name(node.value) == name:
                    self.add_key(node.slice)
            elif isinstance(node, ast.Call):
                method = node.func
                if isinstance(method, ast.Attribute) and last_name(method.value) == name:
                    if method.attr == "update":
                        self.add_arguments(node, scope)
                    elif method.attr == "setdefault" and node.args:
                        self.add_key(node.args[0])

    def is_handed_out(self) -> bool:
        """Whether a variable that holds the table goes where other code may add to it."""
        for name, scope in self.variables:
            receivers = {node.value for node in ast.walk(scope) if isinstance(node, (ast.Subscript, ast.Attribute))}
            for node in ast.walk(scope):
                is_read = isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load)
                if is_read and last_name(node) == name and node not in self.seen and node not in receivers:
                    return True
        return False

    def add_guesses(self) -> None:
        """A table that is computed most likely takes its names from these."""
        self.names.update(self.imported, (function.name for function in self.functions))
        for node in ast.walk(self.module):
            if isinstance(node, ast.Dict):
                for key in node.keys:
                    if key is not None:
                        self.add_key(key)


def assigned_values(name: str | None, scope: ast.AST) -> list[ast.expr]:
    values = []
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign):
            if any(last_name(target) == name for target in node.targets):
                values.append(node.value)
        elif isinstance(node, (ast.AnnAssign, ast.AugAssign)) and node.value and last_name(node.target) == name:
            values.append(node.value)
    return values


def declared(source: str, method: str) -> dict[str, object]:
    try:
        table = Table(ast.parse(source.encode()))
    except (SyntaxError, ValueError, RecursionError) as error:
        return {"Err": f"python3 says: {type(error).__name__}: {error}"}
    table.add_result_of(method)
    is_complete = table.is_complete and not table.is_handed_out()
    if not is_complete and any(function.name == method for function in table.functions):
        table.add_guesses()
    return {"Ok": {"names": sorted(table.names), "is_complete": is_complete}}


def main() -> None:
    json.dump([declared(source, sys.argv[1]) for source in json.load(sys.stdin.buffer)], sys.stdout)


if __name__ == "__main__":
    main()
