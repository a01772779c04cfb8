"""Keeps patients out of the report, which shows the text of the `caveat` column."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tmjoa.cohort.columns import header_words
from tmjoa.cohort.identity import id_parts
from tmjoa.cohort.paths import loosely
from tmjoa.cohort.rows import Problem, Row
from tmjoa.cohort.table import Table

WITHHELD = "The sheet has a caveat that is not shown here, because it may name a patient or a file."
PERSONAL_HEADERS = {"name", "surname", "firstname", "lastname", "mrn", "이름", "성명", "환자명"}
NOT_PERSONAL_HEADERS = {"file", "folder", "scan", "scanner", "site", "hospital", "study"}
# Numbers that are no ids, and addresses that are no paths.
HARMLESS = re.compile(
    r"https?://\S+|\d+\.\d+|\d+ ?(mm\b|cm\b|%)|\b(grades?|v) ?\d\b( (and|or|to) \d\b)?"
    r"|(?<![\w-])\d\d? (readers|raters|observers|radiologists|sites"
    r"|scanners|patients|joints|scans|slices|years|months)\b"
)
# A path, a scan's file name, or what looks like a hospital's own id.
IDENTIFYING = re.compile(
    r"\\|(^|[\s(~.:])/\w|/[^\s/]+/|/\S*\d|\d{5}|[a-z]\d{3}"
    r"|\w\.(nii|nrrd|nhdr|mha|mhd|zip|dcm|png|jpe?g|tiff?|json|csv|xlsx?)\b"
)
MAX_ID_PARTS = 12


def without_identities(rows: Sequence[Row], table: Table) -> tuple[list[Row], list[Problem]]:
    """The rows, with each caveat that may name a patient or a file withheld as a whole."""
    caveats = {row.caveat for row in rows if row.caveat}
    if not caveats:
        return list(rows), []
    private = {id_parts(row.patient) for row in rows}
    private |= {id_parts(row.path.name) for row in rows if re.search(r"\d", row.path.name)}
    private |= {(name,) for name in _personal_names(table)}
    numbers = {number for row in rows for number in re.findall(r"\d{3,}", row.patient)}
    decimal_ids = {row.patient for row in rows if re.search(r"\d\.\d", row.patient)}

    def identifies(caveat: str) -> bool:
        text = HARMLESS.sub(" ", loosely(caveat))
        parts = id_parts(text)
        runs = {parts[n : n + size + 1] for n in range(len(parts)) for size in range(MAX_ID_PARTS)}
        # An id as the sheet spells it counts even where it looks like a measurement.
        spelled = any(patient in caveat for patient in decimal_ids)
        return bool(
            spelled
            or runs & private
            or numbers & set(re.findall(r"\d+", text))
            or IDENTIFYING.search(text)
        )

    withheld = set(filter(identifies, caveats))
    message = "caveat may name a patient or a file, so the report leaves it out. Reword it."
    notes = [Problem(row.line, message, fatal=False) for row in rows if row.caveat in withheld]
    return [replace(row, caveat=WITHHELD) if row.caveat in withheld else row for row in rows], notes


def _personal_names(table: Table) -> set[str]:
    """The words in columns such as `Name`, apart from initials."""
    headers = [set(header_words(text)) for text in table.header]
    return {
        part
        for index, words in enumerate(headers)
        if words & PERSONAL_HEADERS and not words & NOT_PERSONAL_HEADERS
        for row in table.rows
        for part in id_parts(row[index])
        if len(part) > 1
    }
