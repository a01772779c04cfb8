"""What this machine will use, and what to fix."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.nets.checkpoints import find_checkpoint
from tmjoa.params import BackboneSettings
from tmjoa.study.layout import Study
from tmjoa.study.recipes import FOLDER
from tmjoa.study.settings import load_params

NEEDED_GB = 5  # for a first study of a few hundred joints


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    works: bool
    text: str  # what was found or, if it does not work, what to do


def doctor() -> list[Diagnosis]:
    """Check the device, the pretrained weights, the disk, git and DVC.

    It takes no arguments. Inside a study it checks that study's weights, and elsewhere those of
    the recipe `cbct`; it downloads any that are missing.

    Example:
        >>> [each.text for each in tmjoa.doctor() if not each.works]
    """
    study = Study.find()
    folder = study.home if study else Path.cwd()
    params = load_params(study.params if study else FOLDER / "cbct.yaml")
    used = sorted({experiment.backbone for experiment in params.experiments.values()})
    checks: list[tuple[str, Callable[[], str]]] = [
        ("device", _device),
        *(("weights", partial(_weights, params.backbones[name], folder)) for name in used),
        ("disk", partial(_disk, folder)),
        ("git", _git),
        ("DVC", _dvc),
    ]
    return [_diagnose(*check) for check in checks]


def _diagnose(subject: str, check: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(subject, works=True, text=check())
    except UserError as error:
        return Diagnosis(subject, works=False, text=str(error))


def _device() -> str:
    from tmjoa.nets.device import OTHER_BUILD, VARIABLE, device_name, idle_card
    from tmjoa.nets.self_test import TOLERANCE, largest_error

    if idle := idle_card():
        raise UserError(idle)
    name, remedy = device_name(), f"Set {VARIABLE}=cpu, or install another torch. {OTHER_BUILD}"
    try:
        error = largest_error()
    except RuntimeError as failure:
        raise UserError(f"{name} fails: {str(failure).splitlines()[0]}. {remedy}") from None
    if not error < TOLERANCE:
        raise UserError(f"{name} gives wrong results: they are off by {error:.1%}. {remedy}")
    return f"{name}; a forward and a backward pass match the CPU's to {error:.0e}"


def _weights(settings: BackboneSettings, folder: Path) -> str:
    from tmjoa.nets.weights import open_backbone

    checkpoint = find_checkpoint(settings.checkpoint, folder, settings.grey_scale)
    open_backbone(checkpoint, settings.shape)
    return f"{checkpoint.name} opens"


def _disk(folder: Path) -> str:
    free_gb = shutil.disk_usage(folder).free / 1e9
    if free_gb < NEEDED_GB:
        raise UserError(
            f"Only {free_gb:.1f} GB are free here; a first study needs about {NEEDED_GB}. Free "
            "some, for example with `tmjoa gc` in older studies."
        )
    return f"{free_gb:.0f} GB are free"


def _git() -> str:
    version = _output("git", "--version")
    if not version:
        raise UserError("It is not installed, and every study is a git repository. Install it.")
    if not _output("git", "var", "GIT_AUTHOR_IDENT"):
        raise UserError(
            "It does not know who you are, so it cannot commit. Run `git config --global "
            'user.name "Your Name"`, and the same for user.email.'
        )
    return version


def _dvc() -> str:
    """DVC runs each stage with the first `python` on PATH, which must be the one with tmjoa."""
    version = _output("dvc", "--version")
    prefix = _output("python", "-c", "import sys; print(sys.prefix)")
    if not (version and prefix and Path(prefix).samefile(sys.prefix)):
        raise UserError(
            "`dvc` or `python` on PATH is not the one that tmjoa was installed with. Activate "
            f"that environment: {sys.prefix}"
        )
    return f"version {version}"


def _output(program: str, *arguments: str) -> str:
    """Empty if the program is missing or fails."""
    if not (path := shutil.which(program)):
        return ""
    done = subprocess.run([path, *arguments], capture_output=True, text=True, check=False)
    return "" if done.returncode else done.stdout.strip()
