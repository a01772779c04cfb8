"""Hashes of the package's own code: its syntax trees, without comments or docstrings."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tmjoa.store.files import read_json, write_json
from tmjoa.store.hashing import hash_bytes, hash_values

PACKAGE = Path(__file__).parents[1]
# These decide no result: settings enter a key by value, and a kind by the name of its module.
INERT = {
    f"tmjoa.{name}"
    for name in ("params", "errors", "progress", "parallel", "registry", "startup", "nets.device")
}
DATA_FILES = ("*.npz", "templates/*")  # count as part of the modules that they lie beside


class ParsedSource(NamedTuple):
    syntax_hash: str
    imports: list[str]  # dotted names within this package: of modules, and of what they hold


_parsed: dict[str, ParsedSource] = {}  # by the hash of the file's bytes


@cache
def hash_code(*modules: str) -> str:
    """Hash `modules` and all of this package that they import, as first seen by this process."""
    return hash_code_now(*modules)


def hash_code_now(*modules: str) -> str:
    """Like `hash_code`, from the files as they are now. Nothing is imported."""
    sources = reachable_sources(*modules)
    # Git on Windows may rewrite line ends, which changes no behaviour.
    data = [hash_bytes(path.read_bytes().replace(b"\r\n", b"\n")) for path in data_files(*sources)]
    return hash_values([sources[module].syntax_hash for module in sorted(sources)], data)


def reachable_sources(*modules: str) -> dict[str, ParsedSource]:
    found: dict[str, ParsedSource] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in found and module not in INERT:
            found[module] = _parse(_source_file(module).read_bytes())
            pending += filter(_is_module, found[module].imports)
    return found


def data_files(*modules: str) -> list[Path]:
    folders = {_source_file(module).parent for module in modules} - {PACKAGE}
    files = (path for folder in folders for kind in DATA_FILES for path in folder.glob(kind))
    return sorted(files, key=lambda path: path.parts)


@contextmanager
def parsed_code_kept_in(path: Path) -> Iterator[None]:
    """Keep what was parsed between processes, since each stage would spend longer on parsing the
    package than many spend on their work."""
    with suppress(OSError, ValueError, TypeError):  # whatever is wrong with it, parsing replaces it
        checksum, known = read_json(path)
        if checksum == hash_values(_parser_version(), known):
            _parsed.update({name: ParsedSource(*source) for name, source in known.items()})
    count = len(_parsed)
    yield
    if len(_parsed) > count:
        write_json(path, [hash_values(_parser_version(), _parsed), _parsed])


def _parser_version() -> str:
    return hash_bytes(Path(__file__).read_bytes())


@cache
def _source_file(module: str) -> Path:
    return PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")


@cache
def _is_module(name: str) -> bool:
    return _source_file(name).is_file()


def _parse(source: bytes) -> ParsedSource:
    name = hash_bytes(source)
    if name not in _parsed:
        tree, imports = ast.parse(source), []
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                imports += [f"{node.module}", *(f"{node.module}.{a.name}" for a in node.names)]
            elif isinstance(node, ast.Import):
                imports += [alias.name for alias in node.names]
            elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body = [statement for statement in node.body if not _is_docstring(statement)]
        own = [module for module in imports if module.startswith("tmjoa.")]
        # `unparse` spells a tree the same way in more versions of Python than `dump` does.
        _parsed[name] = ParsedSource(hash_bytes(ast.unparse(tree).encode()), own)
    return _parsed[name]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
