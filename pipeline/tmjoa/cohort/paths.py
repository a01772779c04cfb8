"""The file that a cell names, also where the sheet was written on another system."""

import os
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath


@dataclass(frozen=True)
class PathFinder:
    """Finds paths from `folder`, remembering each listing so that none is made twice."""

    folder: Path
    listings: dict[Path, dict[str, list[str]]] = field(default_factory=dict)

    def find(self, cell: str) -> tuple[Path, bool]:
        """The absolute path, and whether it exists."""
        text = cell.strip('"').replace("\\", "/")  # Windows' "Copy as path" adds the quotes
        text = os.path.expanduser(text)  # noqa: PTH111 - pathlib's raises on a name like ~1.nii
        path = Path(os.path.normpath(self.folder / text))
        if os.path.exists(path):  # noqa: PTH110 - pathlib's raises on a name that is too long
            return path, True
        if PureWindowsPath(text).drive and not Path(text).is_absolute():
            return path, False
        # Windows and macOS ignore letter case, and macOS stores accents and Hangul decomposed.
        found = Path(path.anchor)
        for part in path.parts[1:]:
            names = self._listing(found).get(loosely(part), [])
            found /= names[0] if len(names) == 1 else part
        return (found, True) if os.path.exists(found) else (path, False)  # noqa: PTH110

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self.listings:
            self.listings[folder] = {}
            _, folders, files = next(os.walk(folder), ("", [], []))
            for name in (*folders, *files):
                self.listings[folder].setdefault(loosely(name), []).append(name)
        return self.listings[folder]


def loosely(text: str) -> str:
    """Text without regard to letter case, or to how its accents are encoded."""
    return unicodedata.normalize("NFKC", text).casefold()
