"""DVC's site cache lists a study's files, by default where all users of the machine can read it."""

from pathlib import Path
from typing import Any

from tmjoa.study.layout import Study

FOLDER = ".dvc-site"
SETTING = "site_cache_dir"


def keep_site_cache_inside(study: Study) -> None:
    """Unless the user chose a place, as a network drive needs, where SQLite cannot lock files."""
    # In the untracked config, because a relative path would break `dvc exp run --temp`.
    local, folder = study.home / ".dvc" / "config.local", str(study.home / FOLDER)
    if local.exists() and folder.encode() in local.read_bytes():
        return
    config = _config(study)
    if (present := config["core"].get(SETTING)) and Path(present).name != FOLDER:
        return
    with config.edit("local") as sections:
        sections["core"].pop(SETTING, None)
        # DVC cannot write other text to its config. Its own place then serves.
        if folder.isascii():
            sections["core"][SETTING] = folder


def home_of_site_cache(study: Study) -> Path | None:
    """Where the study lay when `keep_site_cache_inside` last ran."""
    present = Path(_config(study)["core"].get(SETTING, ""))
    return present.parent if present.name == FOLDER else None


def _config(study: Study) -> Any:
    from dvc.config import Config

    return Config(str(study.home / ".dvc"))
