"""The server's guard, its files, and what a study makes of them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest

from benchmarks.browser import review_server
from tests.review.driving import ask, expect_message, listed, press, study_of
from tests.studies.harness import read_rows
from tmjoa.cohort.named import Use
from tmjoa.cohort.new_sheet import sheet_for
from tmjoa.imaging.modality import MODALITIES
from tmjoa.params import CohortSettings
from tmjoa.phantom.cbct import write_cohort
from tmjoa.study.cohort import check_sheet
from tmjoa.study.layout import Study

SCRIPT = "<img src=x onerror=alert(1)>"
FINDINGS = {"findings": ["erosion"], "grade": "grade"}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("CANARY")
    rows = write_cohort(folder, patients=3, seed=2)
    return [
        {"patient": f"CANARY{r['patient']}", "path": folder / r["path"], "side": r["side"]}
        for r in rows
    ]


@pytest.fixture
def study(scans, tmp_path, checkpoints):
    return study_of(tmp_path, scans, checkpoints, **FINDINGS)


def taken_in(study, **settings):
    """The rows and the notes, as the next `dvc repro` would have them."""
    settings = CohortSettings(**FINDINGS | settings)
    checked = check_sheet(study.sheet, settings, Study.at(study.root).store, None, Use(own=True))
    return checked.rows, " ".join(map(str, checked.problems))


def answer(address, joint, diagnosis, grade="mild", erosion=0):
    given = {"diagnosis": diagnosis, "grade": grade, "findings": {"erosion": erosion}}
    assert ask(address, "answer", {"token": joint["token"], "answer": given})[0] == 200


def test_only_its_own_page_with_the_key_is_answered(study):
    with review_server(study.root) as address:
        port, key = urlsplit(address).port, urlsplit(address).path.strip("/")
        listening = [
            c.laddr.ip
            for c in psutil.net_connections()
            if c.laddr.port == port and c.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"]
        verdict = {"token": listed(address, "check")[0]["token"], "action": "accept"}
        for path, body in (("", None), ("main.js", None), ("check", None), ("verdict", verdict)):
            refused = [
                ask(f"http://127.0.0.1:{port}/", path, body),
                ask(address.replace(key, key[:-1]), path, body),
                ask(address, path, body, Host=f"example.org:{port}"),
                ask(address, path, body, Origin="http://example.org"),
                ask(address, path, body, Origin=f"http://127.0.0.1:{port + 1}"),
                ask(address, path, body, Origin="null"),
            ]
            assert {status for status, _ in refused} == {403}
        assert not list(study.sheet.parent.glob("*-checks.csv"))
        assert ask(address, "verdict", verdict, Origin=f"http://127.0.0.1:{port}")[0] == 200
        assert ask(address, f"box?token={study.sheet}")[0] == 409
        assert ask(address, "../../params.yaml")[0] == 404
        assert ask(address, "verdict", verdict | {"action": "delete"})[0] == 400


def test_a_reader_is_sent_no_id_label_or_other_answer(scans, tmp_path, checkpoints, tab):
    labelled = [row | {"label": "CANARY-ill", "grade": "mild", "erosion": 1} for row in scans]
    study = study_of(tmp_path, labelled, checkpoints, positive=["CANARY-ill"], **FINDINGS)
    with review_server(study.root, "--reader", "CANARY other") as address:
        for joint in listed(address, "read"):
            answer(address, joint, "indeterminate")
    with review_server(study.root, "--reader", "Ann") as address:
        sent = []

        def note(route):
            response = route.fetch()
            name = urlsplit(response.url).path.rpartition("/")[2]
            sent.append((name, response.body(), response.headers))
            route.fulfill(response=response)

        page = tab(address, through=note)
        for _ in scans:
            press(page, "g", "y", "Enter")
        page.unroute_all(behavior="wait")
        assert {name for name, _, _ in sent} >= {"", "study", "read", "box", "answer"}
        assert not any(b"CANARY" in body + str(headers).encode() for _, body, headers in sent)
        (joints,) = (json.loads(body) for name, body, _ in sent if name == "read")
        assert [joint["answer"] for joint in joints] == [None] * 6
        assert {
            ask(address, path)[0] for path in ("check", "disagreements", "inspect", "heat")
        } == {404}
    readings = read_rows(study.sheet.with_name("review-readings.csv"))
    orders = [
        [row["joint"] for row in readings if row["reader"] == name]
        for name in ("CANARY other", "Ann")
    ]
    assert orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1])


def test_no_confirmed_entry_is_lost_or_doubled(study, tab):
    sheet = study.sheet.read_bytes()
    with review_server(study.root, "--reader", "Ann") as address:
        first, second = tab(address), tab(address)
        press(first, "g", "y", "Enter")
        press(second, "g", "y", "Enter")  # the same answer, of the same joint
        press(second, "x")
        first.reload()
        first.wait_for_selector("body[data-shown]")
        assert first.inner_text("#caption").startswith("Joint 3 of 6")
        press(first, "1", "g", "g", "n", "Enter")
    first.keyboard.press("x")
    expect_message(first, "The server does not answer")
    with review_server(study.root, "--reader", "ann") as address:
        page = tab(address)
        assert page.inner_text("#progress") == "3 of 6 read"
        press(page, "u")
        assert page.inner_text("#progress") == "2 of 6 read"
    readings = read_rows(study.sheet.with_name("review-readings.csv"))
    assert [row["action"] for row in readings] == ["read", "unreadable", "read", "undo"]
    assert [readings[2][name] for name in ("who", "grade", "finding erosion")] == [
        "Ann",
        "mild",
        "1",
    ]
    assert study.sheet.read_bytes() == sheet
    rows, _ = taken_in(study)
    assert sorted((row.label or 0, row.exclude or "") for row in rows)[-2:] == [
        (0, "unreadable"),
        (1, ""),
    ]


def test_two_servers_and_a_repeated_request_enter_each_once(study):
    with (
        review_server(study.root, "--reader", "a") as one,
        review_server(study.root, "--reader", "b") as two,
    ):
        work = [(address, joint) for address in (one, two) for joint in listed(address, "read")]
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(lambda pair: answer(*pair, "positive"), work))
        assert [ask(one, "undo-answer", {"entry": "e00000000"})[0] for _ in range(2)] == [200, 200]
    actions = [row["action"] for row in read_rows(study.sheet.with_name("review-readings.csv"))]
    assert actions == ["read"] * 12 + ["undo"]


def test_labels_wait_for_a_consensus_and_readers_enter_the_statistics(study, tab):
    for reader, odd in (("a", "positive"), ("b", "negative")):
        with review_server(study.root, "--reader", reader) as address:
            for joint in listed(address, "read"):
                answer(address, joint, "negative")
            if odd == "positive":
                answer(address, joint, odd, "severe")
    rows, notes = taken_in(study)
    (open_row,) = (row for row in rows if row.label is None)
    assert f"complete and agree: row {open_row.line}" in notes
    assert open_row.readers == {"reader_a": 1, "reader_b": 0}
    assert open_row.reader_grades == {"reader_a": "severe", "reader_b": "mild"}
    assert sum(row.label for row in taken_in(study, labels_from="A")[0]) == 1
    assert "who has read no joint" in taken_in(study, labels_from="c")[1]
    with review_server(study.root) as address:
        page = tab(address)
        page.keyboard.press("v")
        page.get_by_role("cell", name="positive, grade severe").wait_for()
        press(page, "1", "g", "y", "Enter")
    (settled,) = (row for row in taken_in(study)[0] if row.line == open_row.line)
    assert (settled.label, settled.grade, settled.findings) == (1, "none", {"erosion": 1})
    assert list(settled.readers) == ["reader_a", "reader_b"]

    with review_server(study.root, "--reader", "a") as address:
        for joint in listed(address, "read"):
            answer(address, joint, "negative")
    assert [row.label for row in taken_in(study)[0]] == [0] * 6


def test_a_copy_of_a_scan_cannot_be_excluded_along_with_its_original(scans, tmp_path, checkpoints):
    copy = shutil.copy(scans[0]["path"], tmp_path / f"copy of {scans[0]['path'].name}")
    study = study_of(tmp_path, [scans[0], scans[0] | {"path": copy}], checkpoints)
    with review_server(study.root) as address:
        verdict = {"token": listed(address, "check")[0]["token"], "action": "exclude"}
        status, said = ask(address, "verdict", verdict | {"reason": "a duplicate"})
    assert (status, "rows 2-3 are copies of one scan" in str(said)) == (409, True)
    assert not study.sheet.with_name("review-checks.csv").exists()


def test_users_text_stays_text_and_a_replaced_scans_entry_is_reported(
    scans, tmp_path, checkpoints, tab
):
    own = shutil.copy(scans[0]["path"], tmp_path / scans[0]["path"].name)
    study = study_of(tmp_path, [scans[0] | {"patient": SCRIPT, "path": own}], checkpoints)
    with review_server(study.root) as address:
        page = tab(address)
        assert SCRIPT in page.inner_text("#caption")
        page.keyboard.press("x")
        page.locator("dialog[open] input").fill(f"={SCRIPT}")
        page.keyboard.press("Enter")
        expect_message(page, "last one")
        assert f"={SCRIPT}" in page.inner_text("#panel")
    file = study.sheet.with_name("review-checks.csv")
    assert read_rows(file)[0]["reason"] == f"'={SCRIPT}"
    file.write_text(file.read_text().replace(",", ";"), encoding="utf-16")  # as Excel may save it
    assert taken_in(study)[0][0].exclude == f"={SCRIPT}"
    with own.open("ab") as scan:
        scan.write(b"0")
    (row,), notes = taken_in(study)
    assert row.exclude is None
    assert (
        "was replaced or its `mirrored` changed: the entries in review-checks.csv for row 2"
        in notes
    )


def test_a_sheet_made_from_a_folder_gives_each_person_one_id(scans, tmp_path):
    names = {
        "left/P01_2019": "P01",
        "left/P01_2021": "P01",
        "0042L": "0042",
        "L_003": "003",
        "P02left": "P02",
        "kim_L": "kim",
        "oa/sub-7/visit 2/left": "7",
    }
    suffix = "".join(scans[1]["path"].suffixes)
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(scans[1]["path"], tmp_path / f"{name}{suffix}")
    rows = read_rows(sheet_for(tmp_path, MODALITIES["cbct"]))
    assert {row["path"].removesuffix(suffix): row["patient"] for row in rows} == names
    assert {row["side"] for row in rows if row["patient"] != "P02"} == {"left"}


def test_an_answer_is_open_again_once_the_study_asks_for_more(study):
    with review_server(study.root, "--reader", "a") as address:
        answer(address, listed(address, "read")[0], "positive")
    study.set("cohort.findings", ["erosion", "cyst"])
    with review_server(study.root, "--reader", "a") as address:
        assert [joint["answer"] for joint in listed(address, "read")] == [None] * 6
    assert [row.grade for row in taken_in(study, grades=[0, 1, 2])[0]] == [None] * 6
    study.edit_sheet(lambda rows: [row.update(mirrored="yes") for row in rows])
    rows, notes = taken_in(study)
    assert [row.label for row in rows] == [None] * 6
    assert "Not applied" in notes
