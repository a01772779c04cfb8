"""The largest scans that are read. Headers alone decide, so a refusal costs no memory."""

from math import prod

from tmjoa.errors import UserError

# A field no larger than this holds one joint and too little around it to tell its side for sure.
SINGLE_JOINT_MM = 75.0
# Two condyles are 75 mm or more apart, even in a child, and one is about 20 mm wide.
ONE_JOINT_MM = 40.0
MAX_VOXELS = 1_500_000_000
MAX_FILES = 20_000
MAX_UNPACKED_BYTES = 8_000_000_000


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a shape that is not a volume's, or is past the limit."""
    size = " x ".join(map(str, shape))
    if len(shape) < 3 or min(shape) < 2:
        raise UserError(f"it is a 2D image ({size}), and this study needs a 3D scan")
    if len(shape) > 3:
        raise UserError(f"it holds several volumes or channels ({size}); export one grey volume")
    if prod(shape) > MAX_VOXELS:
        raise UserError(
            f"it has {size} voxels, past the limit of {MAX_VOXELS:,}; "
            "export a smaller field around the joints"
        )


def check_files(count: int, unpacked_bytes: int = 0) -> None:
    """Refuse a folder or zip that holds far more than one scan does."""
    if count > MAX_FILES:
        raise UserError(
            f"it holds {count:,} files, past the limit of {MAX_FILES:,}; "
            "give each scan its own folder or zip"
        )
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise UserError(
            f"it unpacks to {unpacked_bytes / 1e9:.1f} GB, past the limit of "
            f"{MAX_UNPACKED_BYTES / 1e9:.0f} GB; give each scan its own zip"
        )
