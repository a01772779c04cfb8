"""Writing files so that a crash or a second writer leaves nothing half done."""

import json
import os
import shutil
import uuid
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python


def write_whole(path: Path, data: bytes, *, read_only: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    except PermissionError:
        # Windows cannot replace an open file, such as one that another thread has just stored.
        if not (path.is_file() and path.read_bytes() == data):
            raise
    finally:
        temporary.unlink(missing_ok=True)
    # Windows can neither replace nor delete a read-only file.
    if read_only and os.name != "nt":
        path.chmod(0o444)


def write_json(path: Path, value: object) -> None:
    """Write JSON's own types, dataclasses or settings."""
    text = json.dumps(value, indent=1, allow_nan=False, default=to_jsonable_python)
    write_whole(path, f"{text}\n".encode())


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def empty_folder(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def from_json[T](kind: type[T], value: object) -> T:
    """JSON's lists and dicts as the dataclasses, or containers of them, that `kind` names."""
    typed: T = _adapter(cast(Any, kind)).validate_python(value)
    return typed
