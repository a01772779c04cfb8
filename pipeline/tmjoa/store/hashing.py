"""Hashes of bytes, values and files."""

import hashlib
import json
from pathlib import Path
from typing import Any

_LENGTH = 32  # hex digits: 128 bits, so that no two inputs share a hash by chance


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_LENGTH]


def hash_values(*values: Any) -> str:
    """Hash anything that JSON can hold."""
    return hash_bytes(json.dumps(values, sort_keys=True).encode())


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
