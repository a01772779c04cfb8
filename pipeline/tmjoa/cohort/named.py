"""Where the columns lie that a study names itself: its grade, findings and further columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tmjoa.cohort import dc_tmd
from tmjoa.cohort.advice import how_to_set
from tmjoa.cohort.columns import (
    FINDING,
    FINDING_LIST,
    FURTHER,
    GRADE,
    column_name,
    headers_hint,
    mapped_columns,
    split_side,
    without_side,
)
from tmjoa.cohort.findings import NO_FINDING, is_item, listed_items
from tmjoa.cohort.rows import Problem, listing
from tmjoa.cohort.table import Table
from tmjoa.cohort.values import EMPTY
from tmjoa.params import CohortSettings, Params

Columns = dict[str, int]  # each column's index by our name; a side's own is `left_NAME`

# A further column that is one of these is read by that column's own rules.
DESCRIBING = ("age", "sex", "site", "scanner", "side", "visit")
IDENTIFYING = ("patient", "path", "landmarks", "mask", "date", "series")
TELLING = ("label", "reader_", "split", "exclude", GRADE, FINDING, FINDING_LIST)


@dataclass(frozen=True)
class Use:
    """What a sheet is read for, beyond what its settings say."""

    subgroups: Sequence[str] = ()
    # For a finished model, the columns that it takes. None for a study, which needs all it names.
    required: Collection[str] | None = None
    own: bool = False  # it is a study's own sheet, whose labels may be given in `tmjoa review`
    mirrors_left: bool = False  # the study mirrors an image if its side is left

    @classmethod
    def of_study(cls, params: Params, *, own: bool = True) -> Use:
        return cls(params.evaluate.subgroups, own=own, mirrors_left=params.resample.mirror_left)

    def needs(self, name: str) -> bool:
        return self.required is None or name in self.required


A_STUDY = Use()


def further_names(settings: CohortSettings, use: Use) -> list[str]:
    """A subgroup may also be a target, which is read as one."""
    subgroups = (name for name in use.subgroups if name not in settings.targets)
    return list(dict.fromkeys([*settings.clinical, *subgroups]))


def named_columns(
    table: Table, ours: Mapping[str, int], settings: CohortSettings, use: Use
) -> tuple[Columns, list[Problem]]:
    """`ours` are the columns that have been found under our own names."""
    found: Columns = {}
    problems = []

    def find(name: str, kind: str) -> bool:
        places = mapped_columns(table.header, "x", settings.columns.get(name) or name)
        for place, (index, *rivals) in places.items():
            found[place.removesuffix("x") + kind] = index
            if rivals:
                message = f"The sheet has several columns named {name!r}. Keep one."
                problems.append(Problem(None, message, use.needs(name)))
        for side, other in (("left", "right"), ("right", "left")):
            if list(places) == [f"{side}_x"] and any(
                split_side(h)[0] == other for h in table.header
            ):
                message = f"The sheet has {name!r} for the {side} joint, and not for the {other}."
                problems.append(
                    Problem(None, f"{message} Give both columns one name.", use.needs(name))
                )
        return bool(places)

    absent = [settings.grade] if settings.grade and not find(settings.grade, GRADE) else []
    if listed := [name for name in settings.findings if not find(name, FINDING + name)]:
        found |= (lists := _list_of_findings(table, listed))
        absent += [] if lists else listed
    for name in further_names(settings, use):
        own = column_name(name)
        # Rows get a side from the columns `left` and `right` too, and a scanner from the header.
        described = own in DESCRIBING and (own in ours or own in ("side", "scanner"))
        if not described and not find(name, FURTHER + name):
            absent.append(name)
    # Without labels in the sheet, readers give the targets too.
    labels = [index for name, index in ours.items() if name.endswith("label")]
    given = any(row[index] for row in table.rows for index in labels) or (settings.rule and found)
    later = settings.targets if settings.labels_from or (use.own and not given) else ()
    needed = [name for name in absent if use.needs(name) and name not in later]
    problems += [Problem(None, _absence(name, table, settings)) for name in needed]
    return found, [*problems, *_misused(table, ours, found, settings)]


def _list_of_findings(table: Table, names: Sequence[str]) -> Columns:
    """The one column, or pair of columns, that lists these findings. Remarks only mention them."""

    def is_list(index: int) -> bool:
        items = [
            item for row in table.rows for item in listed_items(row[index]) - NO_FINDING - EMPTY
        ]
        ours = [any(is_item(item, name) for name in names) for item in items]
        known = sum(own or dc_tmd.is_known(item) for own, item in zip(ours, items, strict=True))
        named = "finding" in table.title(index).lower()
        in_words = not all(name.isdecimal() for name in names)
        return any(ours) and (named or (in_words and 2 * known > len(items)))

    rests = {split_side(text)[1] for index, text in enumerate(table.header) if is_list(index)}
    return {
        f"{side}_{FINDING_LIST}" if side else FINDING_LIST: index
        for index, (side, rest) in enumerate(map(split_side, table.header))
        if rest in rests and len(rests) == 1
    }


def _absence(name: str, table: Table, settings: CohortSettings) -> str:
    listed = ", nor one column that lists that finding" * (name in settings.findings)
    fix = how_to_set(settings, "columns", {name: "YOUR HEADER"})
    mapping = f", or {fix}" * (name in (*settings.targets, *settings.clinical))
    hint = headers_hint(table.header)
    return f"The sheet has no column {name!r}{listed}. Add it, correct the name{mapping}. {hint}"


def _misused(
    table: Table, ours: Mapping[str, int], named: Columns, settings: CohortSettings
) -> Iterator[Problem]:
    """Further columns that would give the answer to a model, or an identity to the report."""
    roles = [(without_side(name), index) for name, index in (*ours.items(), *named.items())]
    for name, index in roles:
        own = name.removeprefix(FURTHER)
        for role in (role for role, other in roles if other == index and own != name):
            if role in IDENTIFYING:
                yield Problem(
                    None, f"{own!r} identifies patients, so no model or table may use it."
                )
            elif role.startswith(TELLING) and own in settings.clinical:
                yield Problem(
                    None,
                    f"{own!r} cannot be a clinical column: it is read as `{role}`, and so would "
                    "give the label away. Take it out of `clinical`.",
                )
    if twice := [name for name in settings.clinical if name in settings.targets]:
        names = listing(map(repr, twice))
        yield Problem(None, f"{names} is a target, and would give the label away as `clinical`.")
