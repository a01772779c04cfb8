import datetime
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tests.cohort.builders import read
from tmjoa.cohort.rows import Row
from tmjoa.cohort.splits import make_folds
from tmjoa.errors import UserError
from tmjoa.params import SplitSettings

PROTOCOLS = ["holdout", "kfold", "site", "scanner", "date"]
START = datetime.date(2020, 1, 1)


def cohort(patients=range(200), sites=2):
    """Two joints a patient; one patient in four is positive; one is seen each day."""
    return [
        Row(
            line=2 * n + (side == "right") + 2,
            patient=f"p{n}",
            path=Path(f"/{n}"),
            label=int(n % 4 == 0),
            side=side,
            site=f"site {n // 4 % sites}",
            scanner=f"scanner {n % 3}",
            date=START + datetime.timedelta(n),
        )
        for n in patients
        for side in ("left", "right")
    ]


def split(rows, earlier=None, val=0.2, **settings):
    tokens = {row.patient: row.path.name for row in rows}
    memory = (earlier.deals, earlier.cut) if earlier else ({},)
    return make_folds(rows, SplitSettings(val=val, **settings), tokens, *memory)


def roles_by_line(rows, folds):
    return dict(zip((row.line for row in rows), zip(*folds.roles, strict=True), strict=True))


def patients_in(part, rows, roles):
    return {row.patient for row, role in zip(rows, roles, strict=True) if role == part}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_patient_is_in_two_parts_and_no_row_is_tested_twice(protocol):
    later = {"site": "site 1", "scanner": "scanner 0", "date": START + datetime.timedelta(199)}
    rows = cohort() + [replace(row, line=row.line + 1000, **later) for row in cohort(range(30))]
    folds = split(rows, protocol=protocol)
    for roles in folds.roles:
        parts = [patients_in(part, rows, roles) for part in ("train", "val", "test")]
        assert all(parts)
        assert sum(map(len, parts)) == len(set().union(*parts))
    tested = {roles.count("test") for roles in roles_by_line(rows, folds).values()}
    assert tested == ({0, 1} if protocol in ("holdout", "date") else {1})


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_row_order_does_not_matter_and_the_seed_does(protocol):
    rows = cohort()
    shuffled = random.Random(0).sample(rows, len(rows))
    first, second = split(rows, protocol=protocol), split(shuffled, protocol=protocol)
    assert roles_by_line(rows, first) == roles_by_line(shuffled, second)
    assert first.deals == second.deals
    assert split(rows, protocol=protocol, seed=1).roles != first.roles


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nobody_moves_when_labels_change_and_patients_come_and_go(protocol):
    rows = cohort()
    folds = split(rows, protocol=protocol)
    before = roles_by_line(rows, folds)
    relabelled = [replace(r, label=1 - r.label) if r.line % 5 == 0 else r for r in rows]
    for edited in (relabelled, rows[100:], rows[100:] + cohort(range(200, 300)), rows):
        folds = split(edited, folds, protocol=protocol)
        after = roles_by_line(edited, folds)
        assert all(after[line] == before[line] for line in before.keys() & after.keys())


@pytest.mark.parametrize("batch", [400, 20, 1])
def test_each_label_and_site_keeps_its_share_as_the_cohort_grows(batch):
    folds = None
    for size in [*range(40, 200, batch), 200]:
        rows = cohort(range(size))
        folds = split(rows, folds)
    counts = Counter((r.label, r.site, role) for r, role in zip(rows, folds.roles[0], strict=True))
    for (label, _, part), joints in counts.items():
        share = {"train": 0.64, "val": 0.16, "test": 0.2}[part]
        assert abs(joints / 2 - share * (25 if label else 75)) <= 1


def test_many_tiny_sites_still_share_out_the_positives():
    rows = cohort(sites=50)
    for roles in split(rows, protocol="kfold").roles:
        counts = Counter((r.label, role) for r, role in zip(rows, roles, strict=True))
        assert abs(counts[1, "test"] - 20) <= 2
        assert abs(counts[0, "test"] - 60) <= 2
        assert abs(counts[1, "val"] - 16) <= 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_other_setting_and_no_id_changes_who_is_tested(protocol):
    def tested(rows, **settings):
        folds = split(rows, protocol=protocol, **settings)
        return [[role == "test" for role in roles] for roles in folds.roles]

    rows = cohort()
    renamed = [replace(row, patient=f"other {hash(row.patient)}") for row in rows]
    others = [{"val": 0.25}, {"val": None}, {"val": None, "inner_folds": 3}]
    others += [{"test": 0.3}] if protocol == "kfold" else [{"folds": 7}]
    assert all(tested(rows, **settings) == tested(renamed) for settings in others)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_without_a_validation_share_each_development_patient_is_in_one_inner_fold(protocol):
    rows = cohort()
    folds = split(rows, val=None, protocol=protocol)
    assert folds.cross_validated
    for roles, inner in zip(folds.roles, folds.inner, strict=True):
        assert [role == "val" for role in roles] == [number is not None for number in inner]
        assert set(roles) == {"val", "test"}
        assert inner[::2] == inner[1::2]
        positives = Counter(n for row, n in zip(rows, inner, strict=True) if row.label)
        sizes = [positives[number] for number in range(5)]
        assert max(sizes) - min(sizes) <= 2
    grown = split(rows + cohort(range(200, 240)), folds, val=None, protocol=protocol)
    assert [inner[:400] for inner in grown.inner] == folds.inner


def test_only_a_sheet_that_marks_val_turns_cross_validation_off():
    assert split(marked(cohort(), "train", "test"), val=None).cross_validated
    rows = marked(cohort(), "train", "val", "test")
    assert split(rows, val=None).roles == [[row.split for row in rows]]


def marked(rows, *parts):
    """Patient n gets parts[n // 4 % len(parts)], so that each part has both classes."""
    return [replace(row, split=parts[int(row.patient[1:]) // 4 % len(parts)]) for row in rows]


def sheet_against_roles(rows, saved=None, **settings):
    folds = split(rows, saved, **settings)
    return Counter((r.split, role) for rs in folds.roles for r, role in zip(rows, rs, strict=True))


def test_the_sheets_split_wins_even_over_a_saved_one():
    rows = marked(cohort(), "train", "train", "val", "test", None)
    pairs = sheet_against_roles(rows, split(cohort()))
    assert all(given in (None, role) for given, role in pairs)
    assert {role for given, role in sheet_against_roles(rows) if not given} == {"train"}


@pytest.mark.parametrize("rest", ["train", None])
def test_validation_is_carved_from_training_where_the_sheet_names_none(rest):
    rows = marked(cohort(), rest, "test")
    expected = {(rest, "train"): 160, (rest, "val"): 40, ("test", "test"): 200}
    assert sheet_against_roles(rows) == expected


def test_one_marked_row_speaks_for_its_patient():
    rows = marked(cohort(), "train", "val", "test")
    sparse = [row if row.side == "left" else replace(row, split=None) for row in rows]
    assert split(sparse).roles == [[row.split for row in rows]]
    with pytest.raises(UserError, match="'p0' is in test and train"):
        split([*rows, replace(rows[0], split="test")])


@pytest.mark.parametrize("protocol", PROTOCOLS[1:])
def test_other_protocols_set_the_sheets_test_patients_aside(protocol):
    pairs = sheet_against_roles(marked(cohort(), "train", "val", "test"), protocol=protocol)
    assert {role for given, role in pairs if given == "test"} == {"none"}
    assert {role for given, role in pairs if given == "val"} == {"train", "val", "test"}


def test_a_patient_on_two_scanners_sits_out_the_other_scanners_fold():
    rows = [*cohort(), Row(999, "p0", Path("/again"), 1, "left", scanner="scanner 1")]
    folds = split(rows, protocol="scanner")
    assert folds.names == ["scanner 0", "scanner 1", "scanner 2"]
    roles = roles_by_line(rows, folds)
    assert (roles[2][:2], roles[999][:2]) == (("test", "none"), ("none", "test"))


def test_the_latest_patients_are_tested_and_straddling_visits_are_left_out():
    rows = cohort()
    folds = split(rows, protocol="date")
    assert folds.names == [f"from {START + datetime.timedelta(160)}"]
    assert patients_in("test", rows, folds.roles[0]) == {f"p{n}" for n in range(160, 200)}
    extra = [
        replace(rows[0], date=START + datetime.timedelta(180)),
        replace(rows[-1], date=START),
        *cohort(range(200, 400)),
    ]
    grown = split(rows + extra, folds, protocol="date")
    assert grown.roles == [folds.roles[0] + ["none", "none"] + ["test"] * 400]
    fixed = split(rows, protocol="date", test_from=START + datetime.timedelta(100))
    assert fixed.roles[0].count("test") == 200


def test_three_positive_patients_are_enough_for_three_parts():
    rows = cohort(range(12))
    roles = split(rows).roles[0]
    assert len({(row.label, role) for row, role in zip(rows, roles, strict=True)}) == 6


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (cohort(range(8)), {}, "4 positive rows from 2 patients and 12 negative rows from 6"),
        (cohort(range(16)), {"protocol": "kfold"}, "test has 0 positive.*lower split.folds"),
        (marked(cohort(), "train", "val"), {}, "test has 0 positive and 0 negative.*`split` col"),
        (marked(cohort(), "test"), {"protocol": "kfold"}, "marks every patient test"),
        (cohort(sites=1), {"protocol": "site"}, "at least two, and every row has 'site 0'"),
        ([*cohort(), Row(999, "q", Path("/q"), 1)], {"protocol": "site"}, "none in row 999"),
        ([*cohort(), Row(999, "q", Path("/q"), 1)], {"protocol": "date"}, "none in row 999"),
        ([replace(r, date=START) for r in cohort()], {"protocol": "date"}, "on the same date"),
        (cohort(), {"protocol": "date", "test_from": "2030-01-01"}, "move the cut"),
        (cohort(range(8)), {"val": None}, "development has 2 positive.*two inner folds"),
        ([], {}, "nothing to train on"),
    ],
)
def test_cohorts_that_cannot_be_split_are_refused(rows, settings, message):
    with pytest.raises(UserError, match=message):
        split(rows, **settings)


def test_a_saved_split_may_have_one_class_in_test_but_not_in_validation():
    rows = cohort()
    folds = split(rows)

    def negative_in(part):
        pairs = zip(rows, folds.roles[0], strict=True)
        return [replace(row, label=0) if role == part else row for row, role in pairs]

    assert split(negative_in("test"), folds) == folds
    with pytest.raises(UserError, match="val has 0 positive"):
        split(negative_in("val"), folds)


def test_a_patient_whose_date_is_corrected_across_the_cut_is_not_lost():
    rows = [
        Row(day, str(day), Path(str(day)), day % 2, date=START + datetime.timedelta(day))
        for day in range(40)
    ]
    saved = split(rows, protocol="date")
    rows[0], rows[-1] = replace(rows[0], date=rows[-1].date), replace(rows[-1], date=START)
    (roles,) = split(rows, saved, protocol="date").roles
    assert roles[0] == "test"
    assert roles[-1] in ("train", "val")


@pytest.mark.parametrize(("protocol", "role"), [("holdout", "test"), ("kfold", "none")])
def test_a_row_that_takes_no_part_still_marks_its_patient(tmp_path, protocol, role):
    """Patients 0 to 5 are marked in their right joint's row alone."""
    out = {0: ",", 1: "indeterminate,", 2: "1,motion"}
    lines = ["patient,path,side,split,label,exclude"]
    for n in range(40):
        lines.append(f"{n},{n}.nii,R,{'test' * (n < 6)},{out.get(n, f'{n % 2},')}")
        lines.append(f"{n},{n}.nii,L,,{n % 2},")
    rows = [row for row in read(tmp_path, "\n".join(lines)).rows if row.included]
    roles = split(rows, protocol=protocol).roles[0]
    marked = {row.patient for row, own in zip(rows, roles, strict=True) if own == role}
    assert marked == set("012345")


def test_a_kept_rows_mark_outranks_an_excluded_ones(tmp_path):
    text = "patient,path,side,split,label,exclude\na,a.nii,L,train,1,\na,a.nii,R,test,1,motion"
    assert read(tmp_path, text).rows[0].split == "train"
