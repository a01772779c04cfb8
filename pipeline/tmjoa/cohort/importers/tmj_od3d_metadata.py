"""TMJ-OD3D's table of patients, which repeats each joint's findings and adds sex and age."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tmjoa.cohort.columns import header_key
from tmjoa.cohort.table import read_table
from tmjoa.cohort.values import SEXES, fold, parse_age
from tmjoa.errors import UserError

FILE_NAME = re.compile(r"tmj.*3d.*metadata\.csv", re.IGNORECASE)  # published as TMJO3d_metadata.csv
FINDINGS = re.compile(r"[0-6](\|[0-6])*")


@dataclass(frozen=True)
class Listed:
    findings: dict[str, frozenset[int]]  # by L and R, where the table gives them
    demographics: dict[str, str | float]  # under our column names
    slice_count: int | None


def read_metadata(source: Path) -> tuple[dict[str, Listed], list[str]]:
    """Each patient's row, from the table in, just under or beside `source`; and notes."""
    source = source.resolve()
    near = [*source.glob("*.csv"), *source.glob("*/*.csv"), *source.parent.glob("*.csv")]
    path = next((path for path in near if FILE_NAME.fullmatch(path.name)), None)
    if path is None:
        return {}, []
    table = read_table(path, lambda text: header_key(text) == "anonymous_id")
    keys = [
        header_key(text).removeprefix("patient_").removesuffix("_years") for text in table.header
    ]
    if "anonymous_id" not in keys:
        raise UserError(f"{path} has no column anonymous_id. Download it again, or remove it.")
    listed, notes = {}, []
    for line, row in zip(table.lines, table.rows, strict=True):
        cells = dict(zip(keys, row, strict=False))
        findings = {}
        for letter in "LR":
            text = fold(cells.get(f"label_{letter.lower()}", "")).replace(" ", "")
            if FINDINGS.fullmatch(text):
                findings[letter] = frozenset(map(int, text.split("|")))
            elif text:
                notes.append(f"{path.name}, row {line}: the label {text!r} is not read.")
        demographics: dict[str, str | float] = {}
        if sex := SEXES.get(fold(cells.get("sex", ""))):
            demographics["sex"] = sex
        with suppress(ValueError):
            demographics["age"] = parse_age(cells.get("age", ""))
        count = fold(cells.get("selected_slice_count", ""))
        slice_count = int(count) if count.isdecimal() else None
        listed[cells["anonymous_id"]] = Listed(findings, demographics, slice_count)
    return listed, notes
