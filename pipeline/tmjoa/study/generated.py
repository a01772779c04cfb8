"""The files that `tmjoa init` writes beside params.yaml, and bringing them up to date."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tmjoa.errors import UserError
from tmjoa.store.files import write_whole
from tmjoa.store.hashing import hash_bytes
from tmjoa.study.layout import RUNNER, Study
from tmjoa.study.recipes import TEMPLATE

BACKUPS = Path("data/before-upgrade")


def _ours(ours: bytes, present: bytes) -> bytes:
    return present if ours.splitlines() == present.splitlines() else ours


def _theirs(ours: bytes, present: bytes) -> bytes:
    return present


def _with_their_lines(ours: bytes, present: bytes) -> bytes:
    """Our patterns, and after them those that the user added."""
    lines, known = present.splitlines(), ours.splitlines()
    if all(line in lines for line in known if not line.startswith(b"#")):
        return present
    return ours + b"".join(line + b"\n" for line in lines if line not in known)


def _with_their_stages(ours: bytes, present: bytes) -> bytes:
    """Our stages, and whatever else the user added to dvc.yaml."""
    if ours == present:
        return present
    yaml = YAML()
    try:
        wanted, found = yaml.load(ours), yaml.load(present)
        stages = dict(found["stages"])
    except YAMLError, KeyError, TypeError, ValueError:
        return ours
    added = {name: stage for name, stage in stages.items() if RUNNER not in str(stage)}
    if stages == {**wanted["stages"], **added}:
        return present
    others = {name: section for name, section in found.items() if section != wanted.get(name)}
    del others["stages"]
    if not (added or others):
        return ours
    wanted["stages"].update(added)
    wanted.update(others)
    yaml.dump(wanted, merged := io.BytesIO())
    return merged.getvalue()


@dataclass(frozen=True)
class Generated:
    template: str  # named so that git and DVC do not act on it inside the package
    merge: Callable[[bytes, bytes], bytes] = _ours  # the template and the present file -> the file
    essential: bool = False  # a run with an outdated one would be wrong, or leak to git


FILES = {
    "dvc.yaml": Generated("stages.yaml", _with_their_stages, essential=True),
    ".gitignore": Generated("gitignore", _with_their_lines, essential=True),
    ".dvcignore": Generated("dvcignore", _with_their_lines),
    ".dvc/config": Generated("dvc-config", _theirs),  # it holds the user's remotes
    ".dvc/.gitignore": Generated("dvc-gitignore", _with_their_lines),
    ".dvc/plots/lines.json": Generated("lines.json"),
    "data/README.md": Generated("data.md"),
    "features/README.md": Generated("features.md"),
    "models/README.md": Generated("models.md"),
}


def outdated_files(study: Study) -> dict[str, bytes]:
    """What each missing or outdated file should hold."""
    outdated = {}
    for name, file in FILES.items():
        path, ours = study.root / name, (TEMPLATE / file.template).read_bytes()
        present = path.read_bytes() if path.is_file() else None
        if (wanted := ours if present is None else file.merge(ours, present)) != present:
            outdated[name] = wanted
    return outdated


def write_generated_files(study: Study) -> list[str]:
    """Write those files, and say what was done. A copy is kept of each that is replaced."""
    done = []
    for name, content in outdated_files(study).items():
        path = study.root / name
        if path.is_file():
            old = path.read_bytes()
            backup = BACKUPS / f"{hash_bytes(old)[:8]}-{name.replace('/', '-')}.old"
            write_whole(study.root / backup, old)
            done.append(f"Updated {name}; the old one is {backup.as_posix()}.")
        else:
            done.append(f"Wrote {name}.")
        write_whole(path, content)
    return done


def require_upgraded(study: Study) -> None:
    if names := [name for name in outdated_files(study) if FILES[name].essential]:
        raise UserError(
            f"This study's {' and '.join(names)} must be brought up to date for this version of "
            "tmjoa. Run `tmjoa init .`, which keeps params.yaml, and then `dvc repro` again."
        )
