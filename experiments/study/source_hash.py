"""A hash of the code that computes a result, found by following its imports.

Comments, docstrings and formatting do not affect it.
"""

import ast
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import hash_file, hash_json, read_json
from softgaz.storage.schema import Record

CACHE_DIRECTORY = Path(__file__).parents[1] / "runs" / ".sources"


class SourceHash(NamedTuple):
    """The checksum of `modules`, and the `libraries` that they import."""

    checksum: str
    modules: set[str]
    libraries: set[str]  # by import name


def _serialize_syntax(node: object) -> object:
    """Empty fields are omitted, since each Python version adds some."""
    if isinstance(node, list):
        return [
            _serialize_syntax(item)
            for item in node
            if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant))
        ]
    if isinstance(node, ast.AST):
        items = ((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
        return [type(node).__name__, *((name, _serialize_syntax(value)) for name, value in items)]
    return ascii(node)


def _iter_imports(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def _iter_sibling_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield the names of the files and directories that a module locates by `with_name`."""
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(attr="with_name"), [ast.Constant(str(name))]):
                yield name


def _summarize_module(path: Path) -> Record:
    """Return what a module's syntax determines. Every step needs it, so it is cached on disk."""
    source = path.read_bytes()
    key = hashlib.sha256(Path(__file__).read_bytes() + source).hexdigest()
    if (cache_path := CACHE_DIRECTORY / f"{key}.json").exists():
        return dict(read_json(cache_path))
    nodes = list(ast.walk(tree := ast.parse(source)))
    summary = {
        "checksum": hash_json(_serialize_syntax(tree)),
        "imports": list(_iter_imports(nodes)),
        "top_level_imports": list(_iter_imports(tree.body)),
        "sibling_names": list(_iter_sibling_names(nodes)),
    }
    write_json(cache_path, summary)
    return summary


@cache
def _parse_module(path: Path, *, with_local_imports: bool) -> tuple[str, list[str]]:
    """Return the checksum of a module with its data files, and its imports."""
    summary = _summarize_module(path)
    siblings = map(path.with_name, summary["sibling_names"])
    data_files = (file for s in siblings for file in sorted((s, *s.rglob("*"))) if file.is_file())
    checksum = hash_json([summary["checksum"], *map(hash_file, data_files)])
    return checksum, summary["imports" if with_local_imports else "top_level_imports"]


class SourceTree(NamedTuple):
    """The project's modules."""

    roots: Sequence[Path]
    ignored: Sequence[str]  # modules and packages
    dispatchers: Sequence[str] = ()  # modules whose local imports serve only some callers

    def find_module(self, module: str) -> Path | None:
        """Return the file of `module`. A top-level package only re-exports, so it has none."""
        stem = module.replace(".", "/")
        names = [f"{stem}.py", *[f"{stem}/__init__.py"] * ("." in module)]
        paths = (root / name for root in self.roots for name in names)
        return next(filter(Path.is_file, paths), None)

    def hash_modules(self, modules: Iterable[str]) -> SourceHash:
        """Hash `modules` and everything that they import."""
        checksums, libraries, visited, pending = {}, set(), set(), list(modules)
        ignored_prefixes = tuple(f"{name}." for name in self.ignored)
        while pending:
            module = pending.pop()
            if module in visited or f"{module}.".startswith(ignored_prefixes):
                continue
            visited.add(module)
            if path := self.find_module(module):
                checksums[module], imports = _parse_module(
                    path, with_local_imports=module not in self.dispatchers
                )
                pending += imports
            else:
                libraries.add(module.partition(".")[0])
        return SourceHash(hash_json(checksums), set(checksums), libraries)
