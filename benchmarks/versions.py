"""Running the present code or an earlier revision, as a user would."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks.processes import require_success

REPOSITORY = Path(__file__).parents[1]
RELEASE = "be3d524"


def code_of(work: Path, revision: str | None) -> Path:
    """The folder with that revision's `pipeline`, which is unpacked into `work`."""
    if not revision:
        return REPOSITORY
    folder = work / revision
    if not folder.exists():
        command = ["git", "archive", revision, "pipeline"]
        archive = subprocess.check_output(command, cwd=REPOSITORY)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def call(code: Path, *command: str | Path, folder: Path) -> None:
    with start(code, *command, folder=folder) as process:
        require_success(process)


def start(
    code: Path, *command: str | Path, folder: Path, own_group: bool = False
) -> subprocess.Popen[bytes]:
    """Run the module that `command` begins with, so that it and DVC's stages import that code."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    modules = filter(None, [str(code / "pipeline"), os.environ.get("PYTHONPATH")])
    own = {"PYTHONPATH": os.pathsep.join(modules), "PATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.Popen(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=os.environ | own,
        stdout=sys.stderr,
        process_group=0 if own_group else None,
    )
