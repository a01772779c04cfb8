"""A sheet, with what people entered in `tmjoa review` taken in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tmjoa.cohort.causes import row_list
from tmjoa.cohort.logbook import Logged
from tmjoa.cohort.reviews import CONSENSUS, Reviews, Verdict, joint_key, reader_key, with_answers
from tmjoa.cohort.rows import Problem, Row, listing
from tmjoa.cohort.sheet import Sheet
from tmjoa.errors import UserError
from tmjoa.imaging.files import scan_files
from tmjoa.params import CohortSettings
from tmjoa.store.entries import Store
from tmjoa.store.user_files import remembered_hashes
from tmjoa.words import counted

FILE_COLUMNS = ("path", "landmarks", "mask")


def files_of(row: Row) -> dict[str, Path | None]:
    return {name: getattr(row, name) for name in FILE_COLUMNS}


def hash_files(rows: Iterable[Row], store: Store) -> tuple[dict[Path, str], list[tuple[Row, str]]]:
    """The content hash of each of the rows' files that exists, and why any could not be listed."""
    files: dict[Path, list[Path]] = {}
    faults = []
    for row in rows:
        try:
            paths = (path for path in files_of(row).values() if path and path not in files)
            files |= {path: scan_files(path) for path in paths if path.exists()}
        except UserError as error:
            faults.append((row, str(error)))
    return remembered_hashes(store, files), faults


def has_reviews(sheet: Path) -> bool:
    reviews = Reviews(sheet)
    return reviews.checks.path.exists() or reviews.readings.path.exists()


def with_reviews(
    sheet: Path, read: Sheet, hashes: Mapping[Path, str], settings: CohortSettings
) -> Sheet:
    reviews = Reviews(sheet)
    keys = [joint_key(row, hashes.get(row.path, "")) for row in read.rows]
    verdicts, answers = reviews.verdicts(), reviews.answers()
    answers = {key: answers[key] for key in keys if key in answers}
    readers = sorted({name for each in answers.values() for name in each} - {CONSENSUS})
    source = reader_key(settings.labels_from or CONSENSUS) if read.awaits_labels else None
    problems = []
    if source not in (None, CONSENSUS, *readers):
        theirs = f"Answers are there from {listing(readers)}." if readers else "Nobody has yet."
        message = f"`labels_from` names {settings.labels_from!r}, who has read no joint. {theirs}"
        problems.append(Problem(None, message, fatal=bool(readers)))
    rows = [
        with_answers(
            verdicts.get(key, Verdict()).applied_to(row),
            answers.get(key, {}),
            readers,
            source,
            settings,
        )
        for row, key in zip(read.rows, keys, strict=True)
    ]
    # As in the sheet, excluding a row is the way past whatever is wrong with it.
    excluded = {row.line for row in rows} - {row.line for row in rows if not row.exclude}
    problems += [replace(p, fatal=False) if p.line in excluded else p for p in read.problems]

    notes = list(_what_was_taken([verdicts[key] for key in keys if key in verdicts]))
    if answers and source:
        pairs = zip(rows, keys, strict=True)
        unsettled = [
            r.line
            for r, key in pairs
            if key in answers and not (r.included or r.aside or r.exclude)
        ]
        notes.append(f"The labels are from `tmjoa review`: {source}.")
        if unsettled:
            rows_text = row_list(unsettled)
            notes.append(f"No label until the answers are complete and agree: {rows_text}.")
    elif answers:
        notes.append(
            "The labels are the sheet's. For those of `tmjoa review`, set `cohort.labels_from`."
        )
    for book in (reviews.checks, reviews.readings):
        notes += _not_applied(book.standing(), dict(zip(keys, rows, strict=True)), book.path)
    return replace(read, rows=rows, problems=problems + [Problem(None, n, False) for n in notes])


def _what_was_taken(verdicts: Sequence[Verdict]) -> Iterator[str]:
    counts = Counter("excluded" if v.reason else "moved" if v.centre_lps else "" for v in verdicts)
    if counts["moved"] or counts["excluded"]:
        yield (
            f"In `tmjoa review`, {counted(counts['moved'], 'centre')} had been corrected, and "
            f"{counted(counts['excluded'], 'case')} excluded."
        )


def _not_applied(entries: Sequence[Logged], rows: Mapping[str, Row], file: Path) -> Iterator[str]:
    """Entries for scans that the sheet no longer has, unless they were made again for the new."""
    redone = {(entry["joint"], entry.get("reader")) for entry in entries}
    keys = {
        (name, row.side or ""): key
        for key, row in rows.items()
        for name in (str(row.path), (row.patient, row.visit or ""))
    }
    replaced, lost = [], 0
    for entry in (entry for entry in entries if entry["joint"] not in rows):
        names = (entry.get("path", ""), (entry.get("patient", ""), entry.get("visit", "")))
        places = [(name, entry.get("side", "")) for name in names]
        if not (key := next((keys[place] for place in places if place in keys), None)):
            lost += 1
        elif (key, entry.get("reader")) not in redone:
            replaced.append(rows[key].line)
    if replaced:
        yield (
            f"Not applied, since the scan was replaced or its `mirrored` changed: the entries in "
            f"{file.name} for {row_list(replaced)}. Look at those again in `tmjoa review`."
        )
    if lost:
        yield f"Not applied, since the sheet lacks their joints: {lost} in {file.name}."
