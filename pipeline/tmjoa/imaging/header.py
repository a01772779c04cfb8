"""Who was scanned, when and on what, as far as a DICOM header says."""

import datetime
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.imaging.files import VOLUME_SUFFIXES, reading


@dataclass(frozen=True)
class Header:
    """Each field is None where the scan does not give it. `sex` is "F" or "M"."""

    patient_id: str | None = None
    sex: str | None = None
    date: datetime.date | None = None
    scanner: str | None = None
    modality: str | None = None


def read_header(path: Path, series: str | None = None) -> Header:
    """Read the header of the series that `read_volume` would take, without decoding pixels.

    Anything but DICOM gives an empty header. An export with several volumes and no `series`
    raises the same UserError as reading it.
    """
    with reading(path):
        if path.is_file() and path.name.lower().endswith(VOLUME_SUFFIXES):
            return Header()
        from tmjoa.imaging.series import NoDicomError, choose_series, dicom_images

        try:
            with dicom_images(path) as images:
                dataset = choose_series(images, series)[0].header
        except NoDicomError:
            return Header()

        def text(keyword: str) -> str:
            return str(dataset.get(keyword) or "").strip()

        maker, model = text("Manufacturer"), text("ManufacturerModelName")
        dates = (
            _date(text(f"{kind}Date")) for kind in ("Study", "Series", "Acquisition", "Content")
        )
        sex = text("PatientSex").upper()
        return Header(
            patient_id=text("PatientID") or None,
            sex=sex if sex in ("F", "M") else None,
            date=next(filter(None, dates), None),
            scanner=(model if maker.lower() in model.lower() else f"{maker} {model}".strip())
            or None,
            modality=text("Modality") or None,
        )


def header_or_blank(path: Path, series: str | None = None) -> Header:
    """Blank for a scan that cannot be read. Reading its voxels meets the fault, and names it."""
    try:
        return read_header(path, series)
    except UserError:
        return Header()


def _date(text: str) -> datetime.date | None:
    # Anonymisers leave blanks and dates such as 00000000.
    with suppress(ValueError):
        return datetime.date.fromisoformat(text.replace(".", ""))
    return None
