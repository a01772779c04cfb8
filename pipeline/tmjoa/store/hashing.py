"""Hashes of bytes, values, files and the package's own code."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
_LENGTH = 32  # hex digits
_IMPORT = re.compile(r"^ *from (tmjoa[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# These decide no result: settings enter a key by value.
_INERT = {
    PACKAGE / f"{name}.py" for name in ("params", "errors", "progress", "parallel", "registry")
}


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_LENGTH]


def hash_values(*values: Any) -> str:
    """Hash anything that JSON can hold."""
    return hash_bytes(json.dumps(values, sort_keys=True).encode())


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


@cache
def hash_code(*modules: str) -> str:
    """Hash `modules` and all of this package that they import, as first seen by this process."""
    return hash_code_now(*modules)


def hash_code_now(*modules: str) -> str:
    """Like `hash_code`, from the files as they are now. Nothing is imported."""
    # Git on Windows may rewrite line ends, which changes no behaviour.
    return hash_values(
        [hash_bytes(path.read_bytes().replace(b"\r\n", b"\n")) for path in code_files(*modules)]
    )


def code_files(*modules: str) -> list[Path]:
    """The source files that `modules` can reach, with the data files that lie beside them."""
    found: set[Path] = set()
    pending = [_source(module) for module in modules]
    while pending:
        path = pending.pop()
        if path not in found and path not in _INERT:
            found.add(path)
            pending.extend(_imported(path))
    for folder in {path.parent for path in found} - {PACKAGE}:
        for pattern in ("*.npz", "templates/*"):
            found.update(folder.glob(pattern))
    return sorted(found, key=lambda path: path.parts)


def _source(module: str) -> Path:
    return PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")


def _imported(path: Path) -> Iterator[Path]:
    # A pattern rather than `ast`, which would double the time of an idle `dvc repro`.
    for module, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
        if _source(module).is_file():
            yield _source(module)
        else:
            members = (_source(f"{module}.{name}") for name in re.findall(r"\w+", names))
            yield from filter(Path.is_file, members)
