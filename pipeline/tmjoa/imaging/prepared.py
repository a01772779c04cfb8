"""A case's box, with a record of where it came from."""

from dataclasses import dataclass

from tmjoa.imaging.volume import Point, Side, Volume


@dataclass(frozen=True)
class Origin:
    """The scan that a box was cut from, and how its place was chosen. It names nobody."""

    source: str  # what gave the centre, such as "sheet" or "located"
    confidence: float  # from 0 to 1
    voxel_mm: float | None  # the coarsest spacing; a picture has none
    field_mm: float | None  # the widest extent
    scan_shape: tuple[int, ...]
    scan_affine: list[list[float]]
    scan_identity: str  # the same for every copy of the scan (of the frame, in 2D); see identity.py
    notes: tuple[str, ...] = ()  # what was irregular; `check` lists them and `predict` flags them
    centre_lps: Point | None = None
    uptake_ratio: float | None = None
    missing_slices: int = 0  # of `scan_shape[0]`, those that were interpolated

    @classmethod
    def of_volume(
        cls, scan: Volume, source: str, confidence: float, centre_lps: Point | None = None
    ) -> Origin:
        return cls(
            source,
            confidence,
            float(max(scan.voxel_mm)),
            float(max(scan.field_mm)),
            scan.voxels.shape,
            scan.affine.tolist(),
            scan.identity,
            scan.notes,
            centre_lps,
            missing_slices=sum(round(above - below) - 1 for below, above in scan.gaps),
        )


@dataclass(frozen=True)
class Prepared:
    """`box` is uint8, and one voxel thick for a 2D scan."""

    side: Side | None
    box: Volume
    origin: Origin
