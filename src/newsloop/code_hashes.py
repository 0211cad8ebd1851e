"""Hashes of the installed code behind a module, so that an upgrade reruns only what it changed."""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^\s*from newsloop\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def code_hash(module: str) -> str:
    """`module` is named from inside the package, as in "stages.ranker"."""
    reached, waiting = set(), _files(module)
    while waiting:
        path = waiting.pop()
        reached.add(path)
        waiting |= _imported_by(path) - reached
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(reached))).hexdigest()[:16]


def _files(module: str) -> set[Path]:
    path = _PACKAGE.joinpath(*module.split("."))
    return {file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()}


@cache
def _imported_by(path: Path) -> frozenset[Path]:
    found: set[Path] = set()
    for module, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
        found |= _files(module)
        found.update(*(_files(f"{module}.{name}") for name in re.findall(r"\w+", names)))
    return frozenset(found)
