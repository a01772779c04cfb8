"""Finding the condyles."""

from pathlib import Path

from tmjoa.api.scan_paths import Scans, as_paths, output_name
from tmjoa.errors import UserError
from tmjoa.imaging.centres import Centre
from tmjoa.imaging.files import TOO_LITTLE_MEMORY
from tmjoa.imaging.joints import locate_joints
from tmjoa.imaging.markups import write_markups
from tmjoa.imaging.placement import Missing, Placement
from tmjoa.imaging.read import read_volume
from tmjoa.imaging.volume import Side
from tmjoa.parallel import map_tasks


def locate(
    scans: Scans,
    *,
    side: Side | None = None,
    series: str | None = None,
    mask: Path | str | None = None,
    mirrored: bool = False,
    markups: Path | str | None = None,
) -> list[tuple[Path, Centre | Missing]]:
    """Find the condyles. Returns a scan's path with each of its joints, found or missing.

    Args:
        scans: One or several files, DICOM folders or zips.
        side: The one joint to find; a single-joint scan needs it.
        series: The DICOM series' number or UID, where an export holds several.
        mask: A mandible mask of the one scan, to take the condyles from.
        mirrored: The scans are mirror images of their patients.
        markups: A folder to write 3D Slicer points to.

    Example:
        >>> for scan, joint in tmjoa.locate("head.zip"):
        ...     print(joint.side, getattr(joint, "centre_lps", None) or joint.reason)
    """
    paths = as_paths(scans)
    if mask and len(paths) > 1:
        raise UserError("A mask belongs to one scan; give that scan alone.")
    files = [Path(markups, f"{output_name(p, series)}.mrk.json") for p in paths] if markups else []
    if taken := [file for file in files if file.exists()]:
        raise UserError(f"{taken[0]} exists, and may hold your corrections. Choose another folder.")

    placement = Placement(side, mask=Path(mask) if mask else None, mirrored=mirrored)

    def search(path: Path) -> list[Centre | Missing]:
        try:
            return [joint for _, joint in locate_joints(read_volume(path, series), [placement])]
        except UserError as error:
            return [Missing(side, str(error))]
        except MemoryError:
            return [Missing(side, TOO_LITTLE_MEMORY)]

    results = map_tasks(search, [path.absolute() for path in paths], "Locating")
    for file, joints in zip(files, results, strict=False):
        if points := {
            joint.side: joint.centre_lps for joint in joints if isinstance(joint, Centre)
        }:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_markups(file, points)
    return [(path, joint) for path, joints in zip(paths, results, strict=True) for joint in joints]
