"""The best mapping of a clinic's own headers, from their words and the cells under them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from tmjoa.cohort import values
from tmjoa.cohort.columns import is_ignored, without_side
from tmjoa.cohort.dates import AmbiguousColumn, date_parser
from tmjoa.cohort.guesses import likely_name, names_a_grade
from tmjoa.cohort.layout import ColumnsInUse, find_in_use
from tmjoa.cohort.named import A_STUDY
from tmjoa.cohort.paths import PathFinder
from tmjoa.cohort.records import PARSERS, column_cells, is_empty
from tmjoa.cohort.table import Table
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import CohortSettings

SAMPLED_CELLS = 50


def used_columns(table: Table, settings: CohortSettings) -> ColumnsInUse:
    return find_in_use(table, settings, A_STUDY, mapping_required=False)[0]


def missing_names(table: Table, settings: CohortSettings) -> list[str]:
    """Those of `patient`, `label` and `side` that a study needs and no column gives."""
    used = used_columns(table, settings)
    sided = MODALITIES[settings.modality].per_joint and not used.both_joints
    names = {name for name, _ in used.pairs} | (
        {"label"} if settings.rule or settings.labels_from else set()
    )
    return [name for name in ("patient", "label", *["side"] * sided) if name not in names]


def propose_columns(table: Table, settings: CohortSettings, folder: Path) -> dict[str, str]:
    """Additions to `settings.columns`, each from the one column that fits best.

    Nothing is proposed for exclusions, the split or coordinates. A sheet that has our required
    headers was written for us, so only its scans' column is looked for.
    """
    used, missing = used_columns(table, settings), missing_names(table, settings)
    have = {name for name, _ in used.pairs} | settings.columns.keys()
    ranked: dict[str, list[tuple[int, str]]] = {}
    for name, rank, header in _candidates(table, settings, used, folder):
        ranked.setdefault(name, []).append((rank, header))
    best = {
        name: min(found)[1]
        for name, found in ranked.items()
        if [rank for rank, _ in found].count(min(found)[0]) == 1
    }
    if "side" in have and any(name.endswith("_label") for name in best) and "label" in best:
        best = {name: header for name, header in best.items() if not name.endswith("_label")}
    sides = {side: best.get(f"{side}_label") for side in ("right", "left")}
    proposed = {}
    # With one of two sides mapped, the other's joints would go missing without a word.
    if {"label", "side"} & set(missing) and all(sides.values()):
        proposed = {side: header for side, header in sides.items() if header and side not in have}
        have |= {"label", "side"}
    if "path" not in have and {"left_path", "right_path"} <= best.keys():
        proposed |= {name: best[name] for name in ("right_path", "left_path")}
        have.add("path")
    # A column `Patient` may hold names, and a scan is found by its number.
    if "patient" in used.shared and not {"path"} & (have | best.keys()):
        numbered = any(re.search(r"\d", row[used.shared["patient"]]) for row in table.rows)
        if not numbered and "patient" not in settings.columns:
            have.remove("patient")
    wanted = [n for n in best if "_" not in n and n not in have and (missing or n == "path")]
    return {name: best[name] for name in wanted} | proposed


def label_values(table: Table, settings: CohortSettings) -> list[str]:
    """The filled label cells of the rows that are not excluded."""
    used = used_columns(table, settings)
    found = []
    for own in used.by_side.values() if used.both_joints else [{}]:
        reasons = [each["exclude"] for each in (used.shared, own) if "exclude" in each]
        if (index := (used.shared | own).get("label")) is not None:
            found += [
                row[index]
                for row in table.rows
                if not is_empty(row[index], "label")
                and not any(
                    not is_empty(row[i], "exclude") and values.parse_exclude(row[i])
                    for i in reasons
                )
            ]
    return found


def holds_grades(table: Table, settings: CohortSettings) -> bool:
    """Whether the label columns have a 1 that may be a mild grade, rather than a yes."""
    pairs = used_columns(table, settings).pairs
    graded = any(names_a_grade(table.header[index]) for name, index in pairs if name == "label")
    return graded and "1" in map(values.grade_key, label_values(table, settings))


def _candidates(
    table: Table, settings: CohortSettings, used: ColumnsInUse, folder: Path
) -> Iterator[tuple[str, int, str]]:
    """Our name, the rank and the header of each unread column whose cells suit that name."""
    finder = PathFinder(folder.resolve())
    taken = {index for _, index in used.pairs} | set(table.display.hidden_columns)
    for index, header in enumerate(table.header):
        if not header or index in taken or is_ignored(header, settings):
            continue
        cells = [cell for cell in column_cells(table, "path", index) if not is_empty(cell, "path")]
        cells = cells[:SAMPLED_CELLS]
        name, rank = likely_name(header) or ("path", 1)
        kind = without_side(name)
        if kind == "path":
            # Under an unknown header, a bare number is no path, though a folder has that name.
            likely = [cell for cell in cells if not rank or any(mark in cell for mark in "./\\")]
            fitting = sum(finder.find(cell)[1] for cell in likely if cell.strip("./\\"))
        elif kind == "label" and rank:  # `Group` or `Result` could be anything
            fitting = sum(values.fold(c) in values.LABELS.keys() - values.FLAGS for c in cells)
        elif kind == "date":
            parse = date_parser(cells, settings, table.display.day_zero)
            fitting = sum(_parses(parse, cell) for cell in cells)
        else:
            fitting = sum(_parses(PARSERS.get(kind, str), cell) for cell in cells)
        # One side's grades may be all empty so far.
        if 2 * fitting > len(cells) or (name.endswith("_label") and not rank):
            yield name, rank, header


def _parses(parse: Callable[[str], object], cell: str) -> bool:
    try:
        parse(cell)
    except ValueError as error:
        return isinstance(error, AmbiguousColumn)
    return True
