"""DVC's site cache lists a study's files, by default where all users of the machine can read it."""

import subprocess
import sys

from tmjoa.study.layout import Study


def keep_site_cache_inside(study: Study) -> None:
    # In the untracked config, because a relative path would break `dvc exp run --temp`.
    config, folder = study.home / ".dvc" / "config.local", str(study.home / ".dvc-site")
    if not (config.exists() and folder.encode() in config.read_bytes()):
        command = [sys.executable, "-m", "dvc", "config", "--local", "core.site_cache_dir", folder]
        subprocess.run(command, cwd=study.home, check=True)
