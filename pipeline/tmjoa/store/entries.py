"""The store: a memo from a key to files and a record.

    entries/<key>   JSON: the checksums of the entry's files, and its record
    blobs/<sum>     a file's bytes, read-only, shared by all entries that hold them

Anything missing or damaged is a miss, so the folder can be deleted at any time.
"""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from rich.filesize import decimal

from tmjoa.errors import UserError
from tmjoa.parallel import map_tasks
from tmjoa.store.files import from_json, link_or_copy, read_json, write_whole
from tmjoa.store.hashing import hash_bytes, hash_file, hash_values

Files = Mapping[str, bytes]

WORTH_MENTIONING_BYTES = 50_000_000


@dataclass(frozen=True)
class Entry:
    checksums: dict[str, str]
    record: Any  # JSON; `record_as` gives it its type back

    @property
    def content_hash(self) -> str:
        """A hash of the files alone. Later steps key on it, so equal bytes cost no recomputing."""
        return hash_values(self.checksums)

    def record_as[T](self, kind: type[T]) -> T:
        return from_json(kind, self.record)


@dataclass(frozen=True)
class Store:
    root: Path
    used: set[str] = field(default_factory=set)  # the keys that this process asked for

    def get(self, key: str) -> Entry | None:
        """The entry, if it and each of its files still match their checksums."""
        self.used.add(key)
        entry = self.unverified(key)
        try:
            if entry and all(hash_file(self._blob(s)) == s for s in entry.checksums.values()):
                return entry
        except FileNotFoundError:
            pass
        return None

    def unverified(self, key: str) -> Entry | None:
        """The entry, for its record: its files are not looked at."""
        try:
            checksum, body = read_json(self._entry(key))
        except FileNotFoundError, ValueError:
            return None
        return Entry(*body) if checksum == hash_values(key, body) else None

    def put(self, key: str, files: Files, record: object = None) -> Entry:
        checksums = {name: hash_bytes(data) for name, data in files.items()}
        for name, checksum in checksums.items():
            blob = self._blob(checksum)
            if not (blob.exists() and hash_file(blob) == checksum):
                write_whole(blob, files[name], read_only=True)
        # Through JSON and back, so that a fresh entry equals a remembered one.
        body = json.loads(json.dumps([checksums, record], default=to_jsonable_python))
        write_whole(self._entry(key), json.dumps([hash_values(key, body), body]).encode())
        self.used.add(key)
        return Entry(*body)

    def memo(self, key: str, compute: Callable[[], tuple[Files, object]]) -> Entry:
        return self.get(key) or self.put(key, *compute())

    def get_or_compute[T](
        self, keys: Mapping[T, str], compute: Callable[[T], Entry], description: str
    ) -> dict[T, Entry]:
        """The entry of each item's key. `compute` puts those that are missing, side by side."""
        entries = {item: entry for item, key in keys.items() if (entry := self.get(key))}
        new = [item for item in keys if item not in entries]
        return entries | dict(zip(new, map_tasks(compute, new, description), strict=True))

    def path(self, entry: Entry, name: str) -> Path:
        return self._blob(entry.checksums[name])

    def export(self, entry: Entry, folder: Path) -> None:
        """Make the entry's files appear in `folder`, without using more disk where links work."""
        for name in entry.checksums:
            link_or_copy(self.path(entry, name), folder / name)

    def discard(self, entry: Entry) -> None:
        for checksum in entry.checksums.values():
            self._blob(checksum).unlink(missing_ok=True)

    def free_bytes(self) -> int:
        self.root.mkdir(parents=True, exist_ok=True)
        return shutil.disk_usage(self.root).free

    def require_space(self, size_bytes: int, what: str) -> None:
        """Say how much disk `what` will take, and stop if that is not free."""
        free_bytes = self.free_bytes()
        need, free = (decimal(size) for size in (size_bytes, free_bytes))
        if size_bytes > free_bytes:
            raise UserError(
                f"The disk is too full. {what} need {need}, and {free} is free. "
                "Free some (`tmjoa gc` may help) and run `dvc repro` again."
            )
        if size_bytes >= WORTH_MENTIONING_BYTES:
            print(f"{what} need up to {need} of disk; {free} is free.", file=sys.stderr)

    def unused_files(self, keys: Iterable[str]) -> list[Path]:
        """Every entry and blob that none of `keys` needs."""
        keep: set[Path] = set()
        for key in keys:
            if entry := self.unverified(key):
                keep.update([self._entry(key), *map(self._blob, entry.checksums.values())])
        present = [*self.root.glob("entries/*/*"), *self.root.glob("blobs/*/*")]
        return [path for path in present if path not in keep]

    def _entry(self, key: str) -> Path:
        return self.root / "entries" / key[:2] / key

    def _blob(self, checksum: str) -> Path:
        return self.root / "blobs" / checksum[:2] / checksum
