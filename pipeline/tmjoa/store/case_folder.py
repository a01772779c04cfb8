"""A stage's output folder: one store entry per case, linked in under its hash."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.store.entries import Entry, Store
from tmjoa.store.files import empty_folder, read_json, write_json
from tmjoa.store.hashing import hash_file

INDEX = "index.json"


@dataclass(frozen=True)
class CaseFolder:
    folder: Path
    entries: dict[str, Entry]  # by case

    @classmethod
    def fill(cls, folder: Path, store: Store, entries: Mapping[str, Entry]) -> CaseFolder:
        empty_folder(folder)
        for entry in entries.values():
            store.export(entry, folder / entry.content_hash)
        write_json(folder / INDEX, {case: entries[case] for case in sorted(entries)})
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> CaseFolder:
        index = read_json(folder / INDEX)
        return cls(folder, {case: Entry(**entry) for case, entry in index.items()})

    def checked(self, case: str) -> Path:
        """The folder of the case's files, once they are seen to be whole."""
        entry = self.entries[case]
        for name, checksum in entry.checksums.items():
            path = self.folder / entry.content_hash / name
            if hash_file(path) != checksum:
                path.unlink()  # so that DVC reruns the stage that wrote it
                raise UserError(f"{path} was damaged. Run `dvc repro` again to rebuild it.")
        return self.folder / entry.content_hash
