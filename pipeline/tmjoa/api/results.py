"""A study's scores."""

from typing import TYPE_CHECKING

from tmjoa.store.files import read_json
from tmjoa.study.freshness import current_run
from tmjoa.study.layout import Study

if TYPE_CHECKING:
    from tmjoa.stats.estimate import Figures


def results() -> dict[str, Figures]:
    """Each model's figures by its name, best on validation first.

    It takes no arguments: the study is the one around the working directory. If its settings,
    sheet or scans have changed since its last finished run, this stops.

    Example:
        >>> tmjoa.results()["auto"]["test"]["auc"]
    """
    study = Study.require()
    run, (headlines, details) = current_run(study), study.figure_folders
    models = {path.stem: read_json(path) for path in sorted(headlines.glob("*.json"))}
    for name, identity in run.models.items() if run else ():
        models[name] |= read_json(details / f"{name}.json") | {"identity": identity}
    # A model that was fitted once has fewer validation cases, and comes last as in the report.
    val = {name: figures["val"] for name, figures in models.items()}
    order = sorted(models, key=lambda name: (-val[name].get("cases", 0), -(val[name]["auc"] or 0)))
    return {name: models[name] for name in order}
