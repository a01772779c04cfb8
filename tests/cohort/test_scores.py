import pytest

from tests.cohort.builders import fatal, notes
from tmjoa.cohort.caveats import WITHHELD
from tmjoa.cohort.scores import read_scores
from tmjoa.errors import UserError
from tmjoa.params import CohortSettings


def scores(folder, text, settings=None):
    (folder / "scores.csv").write_text(text, encoding="utf-8")
    return read_scores(folder / "scores.csv", settings)


def test_every_numeric_column_that_describes_no_case_is_a_model(tmp_path):
    table = scores(
        tmp_path,
        ";Patient;Label;Age;visit;fold;reader_a;ViT-B;x;comment\n"
        "0;007;OA;34;1;1;yes;0,9;-3;fine\n"
        "1;007;Normal;34;1;1;no;1e-3;12,5;2\n"
        "2;007;Normal;34;1;1;no;1e-3;12,5;twice\n",
    )
    assert (fatal(table), notes(table)) == (
        [],
        ["Not taken for a model's scores, by its name: 'fold'."],
    )
    assert {name: list(values) for name, values in table.models.items()} == {
        "ViT-B": [0.9, 0.001, 0.001],
        "x": [-3, 12.5, 12.5],
    }
    assert [(r.patient, r.label, r.age, r.readers["reader_a"]) for r in table.rows] == [
        ("007", 1, 34, 1),
        *[("007", 0, 34, 0)] * 2,
    ]


def test_ids_and_dates_that_are_numbers_are_no_models(tmp_path):
    table = scores(
        tmp_path,
        "patient,label,Accession,DOB,Case no.,Birth year,vote,net_no,Suffix\n"
        "a,1,88108905,19850101,12,1985,80,0.9,1234567.0\nb,0,88108911,19710230,13,1971,5,0.1,76543\n",
    )
    assert list(table.models) == ["vote", "net_no"]
    assert "'Accession', 'DOB', 'Case no.', 'Birth year'" in notes(table)[0]


def test_ids_that_differ_only_in_the_side_are_not_taken_for_two_patients(tmp_path):
    table = scores(tmp_path, "patient,side,label,m\n42_R,right,1,0.9\n42_L,left,0,0.1")
    assert "differ only in the side" in fatal(table)[0]


def test_a_caveat_that_names_a_patient_is_withheld(tmp_path):
    table = scores(tmp_path, "patient,label,m,caveat\nK17,1,1,K17 moved\nK18,0,0,Knee images")
    assert [row.caveat for row in table.rows] == [WITHHELD, "Knee images"]


def test_unlabelled_and_excluded_rows_are_left_out_and_counted(tmp_path):
    table = scores(tmp_path, "patient,label,m,exclude\na,,0.1,\nb,1,0.2,no\nc,0,failed,blur")
    assert [row.patient for row in table.rows] == ["b"]
    assert list(table.models["m"]) == [0.2]
    assert (fatal(table), notes(table)) == (
        [],
        ["Left out as excluded or unlabelled (2): row 2, 4."],
    )


def test_faults_are_named_with_their_rows(tmp_path):
    table = scores(
        tmp_path,
        "patient,label,m,split\na,1,0.1,val\na,1,0.2,test\nb,2,0.3,\nc,1,O.4,\nd,1,NA,\n,1,0.5,",
    )
    starts = ["row 3: patient 'a' has split", "row 4: label '2'", "row 5: m 'O.4' is not a number"]
    starts += ["row 6: has no score for 'm'", "row 7: has no patient"]
    assert [text[: len(s)] for text, s in zip(fatal(table), starts, strict=True)] == starts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,m\n1,0.5", "needs a `patient` column"),
        ("patient,label,age\na,1,30", "no column of scores"),
        ("patient,label,m,m\na,1,1,2", "two columns named 'm'"),
    ],
)
def test_tables_without_scores_are_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        scores(tmp_path, text)


def test_settings_map_headers_and_outcomes(tmp_path):
    settings = CohortSettings(columns={"label": "outcome"}, positive=["Poor"], negative=["Good"])
    table = scores(tmp_path, "patient,outcome,m\n1,Good,0.1\n2,Poor,0.4", settings)
    assert [row.label for row in table.rows] == [0, 1]
