"""Asks jedi what a change uses and what calls it.

It runs in a checkout, reads a question on stdin and prints the facts;
context_facts_test.go describes both. None of the checkout's code is run.
"""

import ast
import functools
import json
import os
import sys
import sysconfig
from collections.abc import Iterator
from typing import Any, NamedTuple

import jedi  # pyright: ignore[reportMissingImports]

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Place(NamedTuple):
    path: str
    line: int


QUESTION = json.load(sys.stdin)
FILES: list[str] = QUESTION["files"]
# Installed packages are left out, since one may be another version of the checkout.
PROJECT = jedi.Project(".", sys_path=[os.path.abspath("src"), os.getcwd(), sysconfig.get_path("stdlib")])
# Guessing a parameter's type from the function's callers takes minutes for one commit.
jedi.settings.dynamic_params = False


@functools.cache
def tree(path: str) -> ast.Module:
    try:
        with open(path, "rb") as file:
            return ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return ast.Module([], [])


@functools.cache
def script(path: str) -> Any:
    return jedi.Script(path=os.path.abspath(path), project=PROJECT, environment=jedi.InterpreterEnvironment())


def outside_functions(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Yields each node that no function holds, with its parent."""
    for child in ast.iter_child_nodes(node):
        yield child, node
        if not isinstance(child, Function):
            yield from outside_functions(child)


@functools.cache
def definition_lines(path: str) -> set[int]:
    nodes = (node for node, _ in outside_functions(tree(path)))
    return {node.lineno for node in nodes if isinstance(node, Function | ast.ClassDef | ast.Assign | ast.AnnAssign)}


@functools.cache
def imported_modules(path: str) -> set[str]:
    imports = [node for node in tree(path).body if isinstance(node, ast.Import)]
    return {alias.asname or alias.name for node in imports for alias in node.names}


MODULE_MEMBERS: dict[tuple[str, str], list[Place]] = {}


def definitions_of(path: str, node: ast.Name | ast.Attribute) -> list[Place]:
    """Asks only once in each file about a name of the form module.member."""
    if not isinstance(node, ast.Attribute) or ast.unparse(node.value) not in imported_modules(path):
        return ask_jedi(path, node)
    key = (path, ast.unparse(node))
    if key not in MODULE_MEMBERS:
        MODULE_MEMBERS[key] = ask_jedi(path, node)
    return MODULE_MEMBERS[key]


def ask_jedi(path: str, node: ast.Name | ast.Attribute) -> list[Place]:
    try:
        names = script(path).goto(node.end_lineno, (node.end_col_offset or 1) - 1, follow_imports=True)
    except Exception:  # jedi gives up on some code, which then has no facts
        return []
    names = [name for name in names if name.module_path and name.type not in ("module", "param")]
    places = [Place(os.path.relpath(name.module_path), name.line) for name in names]
    return [place for place in places if place.path in FILES and place.line in definition_lines(place.path)]


def calls(names: set[str]) -> Iterator[tuple[Place, list[Place]]]:
    """Yields each call of one of names, with what it calls."""
    for path in FILES:
        for node in ast.walk(tree(path)):
            callee = node.func if isinstance(node, ast.Call) else None
            if isinstance(callee, ast.Name | ast.Attribute):
                if (callee.id if isinstance(callee, ast.Name) else callee.attr) in names:
                    yield Place(path, callee.end_lineno or 0), definitions_of(path, callee)


def main() -> None:
    definitions: list[list[Place]] = []
    enclosing: list[dict[str, object]] = []
    callers: dict[Place, list[Place]] = {}
    names: set[str] = set()
    for path in FILES:
        added = set(QUESTION["added"].get(path, []))
        for node in ast.walk(tree(path)):
            if isinstance(node, ast.Name | ast.Attribute) and node.end_lineno in added:
                definitions.append(definitions_of(path, node))
        for node, parent in outside_functions(tree(path)):
            if isinstance(node, Function) and added.intersection(range(node.lineno, (node.end_lineno or 0) + 1)):
                enclosing.append({"path": path, "line": node.lineno, "last": node.end_lineno})
                called = parent if node.name == "__init__" and isinstance(parent, ast.ClassDef) else node
                callers[Place(path, called.lineno)] = []
                names.add(called.name)
    for call, targets in calls(names):
        for target in targets:
            callers.get(target, []).append(call)
    facts = {
        "definitions": [[place._asdict() for place in places] for places in definitions if places],
        "enclosing": enclosing,
        "callers": [[place._asdict() for place in places] for places in callers.values()],
    }
    print(json.dumps(facts))


main()
