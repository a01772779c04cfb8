"""Finding the condyles."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.imaging.centres import Centre, Missing
from tmjoa.imaging.markups import write_markups
from tmjoa.imaging.prepare import Target, locate_targets
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Side
from tmjoa.parallel import map_tasks


def locate(
    scans: Sequence[Path | str],
    *,
    side: Side | None = None,
    series: str | None = None,
    mask: Path | str | None = None,
    markups: Path | str | None = None,
) -> list[tuple[Path, Centre | Missing]]:
    """Each scan's joints, found or missing. `markups` is a folder to write 3D Slicer points to."""
    paths = [Path(scan) for scan in scans]
    if mask and len(paths) > 1:
        raise UserError("A mask belongs to one scan; give that scan alone.")
    files = [Path(markups, f"{name}.mrk.json") for name in output_names(paths)] if markups else []
    if taken := [file for file in files if file.exists()]:
        raise UserError(f"{taken[0]} exists, and may hold your corrections. Choose another folder.")

    target = Target(side, mask=Path(mask) if mask else None)

    def search(path: Path) -> list[Centre | Missing]:
        try:
            return [joint for _, joint in locate_targets(read_volume(path, series), [target])]
        except UserError as error:
            return [Missing(side, str(error))]

    results = map_tasks(search, paths, "Locating")
    for file, joints in zip(files, results, strict=False):
        if points := {
            joint.side: joint.centre_lps for joint in joints if isinstance(joint, Centre)
        }:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_markups(file, points)
    return [(path, joint) for path, joints in zip(paths, results, strict=True) for joint in joints]


def output_names(scans: Sequence[Path]) -> list[str]:
    """A file name for each scan's outputs. Scans of the same name are numbered."""
    stems = [Path(scan.resolve().name.removesuffix(".gz")) for scan in scans]
    names = [s.name if p.is_dir() else s.stem for s, p in zip(stems, scans, strict=True)]
    if max(Counter(map(str.lower, names)).values(), default=1) == 1:
        return names
    return [f"{number}-{name}" for number, name in enumerate(names, 1)]
