"""A CSV file of what people entered. It only grows: an entry is undone by a later one."""

import datetime
import os
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from tmjoa.cohort.table import csv_bytes, read_table
from tmjoa.errors import UserError

Logged = Mapping[str, str]  # one entry's cells by column, without the empty ones

REQUIRED = ("entry", "when", "who", "action", "joint")


class Logbook:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._known: tuple[object, list[Logged]] = (None, [])  # the file's state, and its entries

    def entries(self) -> list[Logged]:
        if (state := self._state()) != self._known[0]:
            self._known = state, self._read() if state else []
        return self._known[1]

    def standing(self) -> list[Logged]:
        """The entries that have not been undone, oldest first."""
        entries = self.entries()
        undone = {each.get("undoes") for each in entries}
        return [e for e in entries if e["entry"] not in undone and e["action"] != "undo"]

    def add(self, cells: Logged) -> None:
        """Returns once it is on disk. An entry whose id is there already is not added again."""
        when = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        entry = {"entry": cells["entry"], "when": when, **cells}
        try:
            # Another reader's server may be writing too, from this computer or another.
            with FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=10):
                earlier = self.entries()
                if not any(each["entry"] == entry["entry"] for each in earlier):
                    self._write([*earlier, entry])
        except OSError as error:
            raise UserError(
                f"The entry was not saved: {error.strerror or 'the file is locked'}. If Excel has "
                "the file of entries open, close it, and try again."
            ) from None

    def _state(self) -> object:
        stat = self.path.stat() if self.path.exists() else None
        return stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns)

    def _read(self) -> list[Logged]:
        table, entries = read_table(self.path, REQUIRED.__contains__), list[Logged]()
        for line, row in zip(table.lines, table.rows, strict=True):
            entries.append({n: cell for n, cell in zip(table.header, row, strict=False) if cell})
            if lacking := [name for name in REQUIRED if name not in entries[-1]]:
                raise UserError(f"Row {line} of {self.path} has no `{lacking[0]}`. Restore it.")
        return entries

    def _write(self, entries: list[Logged]) -> None:
        """As a whole, since a spreadsheet may have saved it with other separators meanwhile."""
        header = list(dict.fromkeys(name for entry in entries for name in entry))
        part = self.path.with_name(f".{self.path.name}.part")
        with part.open("wb") as file:
            file.write(csv_bytes(header, ([each.get(name) for name in header] for each in entries)))
            file.flush()
            os.fsync(file.fileno())
        part.replace(self.path)
        filled = [{name: cell for name, cell in each.items() if cell} for each in entries[-1:]]
        self._known = self._state(), [*entries[:-1], *filled]
