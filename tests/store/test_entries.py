import os

import pytest

from tmjoa.errors import UserError
from tmjoa.store import user_files
from tmjoa.store.case_folder import CaseFolder
from tmjoa.store.entries import Store
from tmjoa.store.user_files import remembered_hashes


def flip_a_byte(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.chmod(0o644)
    with path.open("r+b") as file:
        file.write(data)


def test_an_entry_is_computed_once(tmp_path):
    first = Store(tmp_path).memo("key", lambda: ({"a": b"bytes"}, {"shape": (2, 3)}))
    store = Store(tmp_path)
    assert store.memo("key", lambda: pytest.fail("computed again")) == first
    assert first.record == {"shape": [2, 3]}
    assert store.path(first, "a").read_bytes() == b"bytes"


def test_any_changed_byte_makes_a_miss_that_is_then_repaired(tmp_path):
    store = Store(tmp_path)
    entry = store.put("key", {"a": b"bytes"}, {"auc": 0.75})
    for path in [p for p in tmp_path.rglob("*") if p.is_file()]:
        for offset in range(path.stat().st_size):
            flip_a_byte(path, offset)
            assert store.get("key") is None
            store.put("key", {"a": b"bytes"}, {"auc": 0.75})
            assert store.get("key") == entry


def test_unused_files_spare_a_blob_that_a_used_entry_shares(tmp_path):
    store = Store(tmp_path)
    kept = store.put("kept", {"a": b"shared"})
    store.put("old", {"a": b"shared", "b": b"own"})
    unused = store.unused_files(["kept", "never written"])
    assert len(unused) == 2
    for path in unused:
        path.unlink()
    assert (store.get("kept"), store.get("old")) == (kept, None)


def test_too_little_disk_is_refused_beforehand(tmp_path):
    with pytest.raises(UserError, match=r"too full\. The boxes need 1\.0 PB"):
        Store(tmp_path).require_space(10**15, "The boxes")


def test_a_damaged_output_is_noticed_when_read_and_removed(tmp_path):
    store = Store(tmp_path / "store")
    shelf = CaseFolder.fill(tmp_path / "out", store, {"case": store.put("key", {"box": b"voxels"})})
    file = shelf.checked("case") / "box"
    flip_a_byte(file, 2)
    with pytest.raises(UserError, match="damaged"):
        shelf.checked("case")
    assert not file.exists()


def test_a_file_is_read_once_until_it_changes_even_with_its_time_restored(tmp_path, monkeypatch):
    monkeypatch.setattr(user_files, "SETTLE_NS", 0)
    scan, other = tmp_path / "scan", tmp_path / "other"
    scan.write_bytes(b"one")
    other.write_bytes(b"two")
    groups, store = {"scan": [scan], "other": [other]}, Store(tmp_path / "store")
    before, stat = remembered_hashes(store, groups), scan.stat()
    read = []
    monkeypatch.setattr(user_files, "hash_file", lambda p: read.append(p) or p.read_text())
    assert remembered_hashes(store, groups) == before
    while scan.stat().st_ctime_ns == stat.st_ctime_ns:
        scan.write_bytes(b"new")
    os.utime(scan, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = remembered_hashes(store, groups)
    assert read == [scan]
    assert after["scan"] != before["scan"]
    assert after["other"] == before["other"]
