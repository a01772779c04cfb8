"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
ModelName = Annotated[str, Argument(help="A bundle's folder or, inside a study, a model's name.")]
Sheet = Annotated[Path, Argument(help="The label sheet: CSV or Excel.")]
ScanFolder = Annotated[
    Path | None, Option(help="Where to look for scans if the sheet has no paths.")
]
Subgroups = Annotated[
    list[str] | None, Option(metavar="HEADER", help="A further column to give results within.")
]
Side = Annotated[
    Literal["left", "right"] | None,
    Option(case_sensitive=False, help="The patient's side; a single-joint scan needs it."),
]
Series = Annotated[str | None, Option(help="The DICOM series' number or UID, among several.")]
Mask = Annotated[Path | None, Option(help="A mandible mask to take the condyles from.")]
