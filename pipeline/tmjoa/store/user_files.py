"""Content hashes of users' files, remembered by file stat so that each is read once."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tmjoa.parallel import map_tasks
from tmjoa.store.entries import Store
from tmjoa.store.hashing import hash_file, hash_values

# File systems keep time in ticks of up to 2 s: a file this new could change again unnoticed.
SETTLE_NS = 2_000_000_000


def hash_group(files: Sequence[Path]) -> str:
    """One hash for the files of a scan or a checkpoint, from their contents in order."""
    return hash_values(list(map(hash_file, files)))


def remembered_hashes[K](store: Store, groups: Mapping[K, Sequence[Path]]) -> dict[K, str]:
    """`hash_group` of each group of files, reading only those that changed."""
    settled_before_ns = time.time_ns() - SETTLE_NS

    def look_up(files: Sequence[Path]) -> tuple[str, bool, str | None]:
        # ctime and the inode catch a replacement that keeps the size and restores the mtime.
        stats = [(s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]
        key = hash_values("stat", list(map(str, files)), stats)
        entry = store.get(key)
        settled = all(stat[-1] < settled_before_ns for stat in stats)
        return key, settled, entry.record if entry else None

    known = {name: look_up(files) for name, files in groups.items()}
    hashes = {name: content_hash for name, (_, _, content_hash) in known.items() if content_hash}

    def read(name: K) -> str:
        key, settled, _ = known[name]
        content_hash = hash_group(groups[name])
        if settled:
            store.put(key, {}, content_hash)
        return content_hash

    new = [name for name in groups if name not in hashes]
    return hashes | dict(zip(new, map_tasks(read, new, "Hashing files"), strict=True))
