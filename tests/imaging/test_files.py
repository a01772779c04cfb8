import pytest

from tests.imaging.scan_builders import toy_scan, write_itk
from tmjoa.imaging.files import scan_files


def test_a_folder_includes_linked_folders_once(tmp_path):
    scan, elsewhere = tmp_path / "scan", tmp_path / "elsewhere"
    for file in scan / "b", scan / "a", scan / "Thumbs.db", elsewhere / "c":
        file.parent.mkdir(exist_ok=True)
        file.touch()
    (scan / "link").symlink_to(elsewhere, target_is_directory=True)
    (elsewhere / "back").symlink_to(scan, target_is_directory=True)
    assert scan_files(scan) == [scan / "a", scan / "b", scan / "link" / "c"]


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd", ".mha", ".nii.gz"])
def test_a_file_includes_all_that_its_writer_made(tmp_path, suffix):
    path = write_itk(tmp_path / f"my scan{suffix}", toy_scan(shape=(4, 4, 4)), compress=True)
    assert sorted(scan_files(path)) == sorted(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nhdr", "NRRD0004\ndata file: LIST\ns01.raw\ns03.raw\n"),
        ("a.nhdr", "NRRD0004\r\ndatafile: s%02d.raw 1 3 2\r\n"),
        ("a.mhd", "NDims = 3\nElementDataFile = LIST 2D\ns01.raw\ns03.raw\n"),
        ("a.mhd", "NDims = 3\nElementDataFile = s%02d.raw 1 3 2\n"),
    ],
)
def test_a_header_may_name_a_file_for_each_slice(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert [file.name for file in scan_files(tmp_path / name)] == [name, "s01.raw", "s03.raw"]
