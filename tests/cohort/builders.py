"""Small sheets and DICOM files for the cohort tests."""

import re

import numpy as np
import xlsxwriter
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from tmjoa.cohort.sheet import read_sheet
from tmjoa.params import CohortSettings


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(name.encode())


def read(folder, text, *, scans=None, labelled=True, **settings):
    """Read `text` as a sheet in `folder`, after making each `*.nii` that it names."""
    touch(folder, *re.findall(r"[\w/-]+\.nii", text))
    sheet = folder / "sheet.csv"
    sheet.write_text(re.sub(r"(?m)^ +", "", text.strip()), encoding="utf-8")
    return read_sheet(sheet, CohortSettings(**settings), scans=scans, labelled=labelled)


def read_column(folder, name, cells, **settings):
    """Read a sheet of one patient a row, in which the column `name` holds `cells`."""
    usual = {"patient": "p{}", "path": "{}.nii", "side": "left", "label": "1"}
    rows = [{k: v.format(n) for k, v in usual.items()} | {name: c} for n, c in enumerate(cells)]
    lines = ["\t".join(rows[0]), *("\t".join(row.values()) for row in rows)]
    return read(folder, "\n".join(lines), **settings)


def fatal(result):
    return [str(problem) for problem in result.problems if problem.fatal]


def notes(result):
    return [str(problem) for problem in result.problems if not problem.fatal]


def write_workbook(path, **worksheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in worksheets.items():
            worksheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                worksheet.write_row(index, 0, row)
    return path


def write_dicom(path, pixels, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality = CTImageStorage, "CT"
    dataset.set_pixel_data(np.asarray(pixels, np.uint16), "MONOCHROME2", 16)
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def write_series(folder, numbers=(1, 2, 3), voxels=None, **tags):
    """Slice n has its corner at (-20, -10, 100 - 2n), columns 2 mm and rows 1 mm apart."""
    uid = generate_uid(entropy_srcs=[str(folder)])
    for number in numbers:
        write_dicom(
            folder / f"file_{number}.dcm",
            np.zeros((16, 20)) if voxels is None else voxels[number],
            SeriesInstanceUID=uid,
            InstanceNumber=number,
            ImagePositionPatient=[-20, -10, 100 - 2 * number],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[1, 2],
            **tags,
        )
