"""A study's scores."""

from typing import Any

from tmjoa.errors import UserError
from tmjoa.store.files import read_json
from tmjoa.study.layout import Study


def results() -> dict[str, dict[str, Any]]:
    """Each model's figures by its name, best on validation first.

    It takes no arguments: the study is the one around the working directory.

    Example:
        >>> tmjoa.results()["auto"]["test"]["auc"]
    """
    folder = Study.require().metrics
    files = sorted((folder / "experiments").glob("*.json"))
    if not files:
        raise UserError("This study has no results yet. Run `dvc repro`.")
    models = {path.stem: read_json(path) for path in files}
    for path in (folder / "details").glob("*.json"):
        models.get(path.stem, {}).update(read_json(path))
    return dict(sorted(models.items(), key=lambda model: -(model[1]["val"]["auc"] or 0)))
