"""Whether a frame's line is in its function, by a reader other than pxtop. None if unknown."""

import ast
import functools
import json
import re
import subprocess
from pathlib import Path

from languages import SYSTEM, program

LIST_FUNCTIONS = """
const { parse } = require('internal/deps/acorn/acorn/dist/acorn');
const path = process.argv[1], found = [];
const source = path.startsWith('node:') ? process.binding('natives')[path.slice(5)]
                                        : require('fs').readFileSync(path, 'utf8');
const options = { ecmaVersion: 'latest', locations: true, allowReturnOutsideFunction: true };
JSON.stringify(parse(source, options),
  (_, node) => {
    if (node?.type === 'FunctionDeclaration' || (node?.type === 'FunctionExpression' && node.id))
      found.push([node.id.name, node.loc.start.line, node.loc.end.line]);
    else if (node?.key?.name && /Function/.test(node.value?.type))
      found.push([node.key.name, node.loc.start.line, node.loc.end.line]);
    return typeof node === 'bigint' ? 0 : node;
  });
console.log(JSON.stringify(found));
"""


def is_within(functions: list, name: str, line: int) -> bool | None:
    ranges = [(first, last) for each, first, last in functions if each == name]
    return any(first <= line <= last for first, last in ranges) if ranges else None


@functools.cache
def python_functions(path: str) -> list:
    tree = ast.parse(Path(path).read_text()) if Path(path).exists() else ast.Pass()
    return [(node.name, min(each.lineno for each in [node, *node.decorator_list]), node.end_lineno)
            for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]


def python(frame: dict) -> bool | None:
    return is_within(python_functions(frame["file"]), frame["symbol"].split(".")[-1], frame["line"])


@functools.cache
def javascript_functions(path: str) -> list:
    listing = subprocess.run([program("javascript", SYSTEM), "--expose-internals", "-e",
                              LIST_FUNCTIONS, path], capture_output=True, text=True)
    return json.loads(listing.stdout or "[]")


def javascript(frame: dict) -> bool | None:
    return is_within(javascript_functions(frame["file"]), frame["symbol"], frame["line"])


@functools.cache
def java_lines(name: str) -> set[tuple[str, int]]:
    listing = subprocess.run(["javap", "-l", "-p", "-cp", "/usr/share/tomcat10/lib/*", name],
                             capture_output=True, text=True).stdout
    return {(method, int(line))
            for method, body in re.findall(r"([\w$]+)\(.*\n((?:    .*\n)*)", listing)
            for line in re.findall(r"line (\d+):", body)}


def java(frame: dict) -> bool | None:
    holder, _, method = frame["symbol"].rpartition(".")
    if not frame["line"] or not java_lines(holder):
        return None
    return (method.replace("<init>", holder.split(".")[-1]), frame["line"]) in java_lines(holder)


def go(frame: dict) -> bool | None:
    """With no source, only whether the file is in the function's package."""
    package = re.sub(r"/v\d+$", "", re.match(r"(?:[^\[(]*/)?[^.]*", frame["symbol"])[0])
    # The runtime defines functions for other packages, and a closure takes its caller's name.
    if re.search(r"(^|/)runtime/|\.s$|^[^/]*$", frame["file"]) or ".func" in frame["symbol"]:
        return None
    return package.split("/")[-1].split("%")[0] in frame["file"]
