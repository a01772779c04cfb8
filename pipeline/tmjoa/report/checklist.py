"""Where the report answers the items of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378).

The numbers are the statement's. The words are ours, and no substitute for its own.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from tmjoa.report.cells import Cell, ReportTable


class Item(NamedTuple):
    number: str
    topic: str
    places: tuple[str, ...]  # headings of the Methods, and names of tables and figures
    to_add: str = ""


ITEMS = (
    Item("1, 2", "Title and abstract", (), "Both."),
    Item(
        "3a-c, 4",
        "Background and aims",
        (),
        "The clinical need, intended users, known inequalities, and aims.",
    ),
    Item("5a-b", "Source and dates of the data", (), "How patients were recruited, and when."),
    Item(
        "6a-c",
        "Setting and eligibility",
        ("Patients and labels",),
        "The setting, who was eligible, and any treatment.",
    ),
    Item("7", "Preparing the data", ("Scans",), "Your own checks of quality."),
    Item(
        "8a-c",
        "The outcome",
        ("Patients and labels", "agreement"),
        "The criteria, who applied them, and their blinding.",
    ),
    Item(
        "9a-c", "The predictors", ("Scans", "Models"), "Exposure or dose, and patient positioning."
    ),
    Item("10", "Study size", ("test-size", "training-size"), "How you settled on the size."),
    Item("11", "Missing data", ("case-flow", "exclusions"), "The reason for each exclusion."),
    Item("12a", "Use of the data", ("Split",)),
    Item(
        "12b-c",
        "Building the models",
        ("Models", "Training"),
        "Why these models, and any settings tried before.",
    ),
    Item("12d, 23b", "Differences between sites", ("subgroups", "scanners")),
    Item("12e", "Measures of performance", ("Statistical analysis",)),
    Item("12f, 24", "Updating a model", (), "Whether any was updated after testing."),
    Item("12g, 22", "Applying the model", ("Software",), "Where others can get the model."),
    Item("13", "Class imbalance", ("Training",)),
    Item("14", "Fairness", ("subgroups",), "Which groups matter, and why."),
    Item(
        "15",
        "Output and threshold",
        ("Thresholds and the primary model",),
        "Why that rule suits the use.",
    ),
    Item(
        "16, 20c",
        "Development against test data",
        ("cohort-by-part",),
        "Differences in setting or labelling.",
    ),
    Item("17", "Ethics", (), "The approval, and consent or its waiver."),
    Item("18a-f", "Open science", (), "Funding, conflicts, protocol, registration, data and code."),
    Item("19", "Patient involvement", (), "What there was, or that there was none."),
    Item("20a, 21", "Flow and numbers of patients", ("case-flow",)),
    Item("20b", "Who the patients were", ("cohort",)),
    Item("23a", "Performance with intervals", ("thresholds", "calibration", "subgroups")),
    Item("25, 26, 27a-c", "Discussion", (), "Meaning, limits, use in practice, and next steps."),
)


def checklist(headings: Collection[str], titles: Mapping[str, str]) -> ReportTable:
    """`headings` are those of this report's Methods, and `titles` its tables' and figures'."""
    known = {heading: f"Methods: {heading}" for heading in headings} | dict(titles)
    rows: list[list[Cell]] = []
    for item in ITEMS:
        places = [known[place] for place in item.places if place in known]
        lacking = "All of it." if item.places and not places else item.to_add
        rows.append([item.number, item.topic, "; ".join(places), lacking])
    return ReportTable(
        "TRIPOD+AI checklist",
        ["Item", "Topic", "Where this report answers it", "What the authors must add"],
        rows,
        "Items of Collins et al., BMJ 2024;385:e078378, in our words. "
        "Submit the statement's own form.",
        text_columns=4,
    )
