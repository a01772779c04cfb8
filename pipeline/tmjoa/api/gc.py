"""Freeing the store."""

from tmjoa.store.files import read_json
from tmjoa.study.layout import Study


def gc(*, dry_run: bool = False) -> tuple[int, int]:
    """Delete the stored features that no current stage used. Returns the files and their bytes.

    Args:
        dry_run: Only count them.

    Example:
        >>> files, size_bytes = tmjoa.gc(dry_run=True)
    """
    study = Study.require()
    used = (key for keys in study.used_keys.glob("*.json") for key in read_json(keys))
    unused = study.store.unused_files(used)
    size_bytes = sum(path.stat().st_size for path in unused)
    if not dry_run:
        for path in unused:
            path.unlink()
    return len(unused), size_bytes
