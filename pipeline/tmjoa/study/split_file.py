"""split.json: each scan's part, by its voxels' identity. It is in git, and holds no id."""

import datetime
import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.store.files import from_json, write_json
from tmjoa.study.layout import Study


@dataclass(frozen=True)
class SavedSplit:
    format: int = 2  # the first is in `first_split`
    deals: dict[str, dict[str, str]] = field(default_factory=dict)  # [deal][scan]: its part
    cuts: dict[str, datetime.date] = field(default_factory=dict)  # of each split by date

    def write(self, path: Path) -> None:
        """Sorted, with a line for each scan, so that git can merge two branches' additions."""
        deals = {name: dict(sorted(parts.items())) for name, parts in sorted(self.deals.items())}
        write_json(path, SavedSplit(self.format, deals, dict(sorted(self.cuts.items()))))


def read_split_file(study: Study) -> SavedSplit:
    """A deleted file is read from git, since dealing afresh would change the test set."""
    if study.split.exists():
        content = study.split.read_bytes()
    else:
        content = _git(study, "show", f"HEAD:./{study.split.name}") or b'{"deals": {}}'
    try:
        found = json.loads(content)
        saved = from_json(SavedSplit, found | {"deals": found["deals"]})
    except ValueError, KeyError, TypeError:
        raise UserError(
            f"{study.split.name} is damaged or has a merge conflict, and it decides who is in the "
            f"test set. Restore it with `git checkout HEAD -- {study.split.name}`."
        ) from None
    if saved.format > SavedSplit.format:
        raise UserError(f"{study.split.name} was written by a later tmjoa. Upgrade tmjoa.")
    return saved


def ensure_split_file(study: Study) -> None:
    """DVC needs it before the stage `split` runs. A new one is staged, where `git clean` spares it
    and the next commit takes it."""
    saved = read_split_file(study)
    if not study.split.exists():
        saved.write(study.split)
        _git(study, "add", study.split.name)


def _git(study: Study, *arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=study.root, capture_output=True).stdout
