"""Stage `slice`: each box as a bag of images."""

from tmjoa.features.slices import bag_shape, store_bags
from tmjoa.params import SliceSettings
from tmjoa.store.case_folder import CaseFolder
from tmjoa.study.layout import Study


def run(study: Study, name: str, settings: SliceSettings) -> None:
    entries = store_bags(study.store, CaseFolder.open(study.volumes), settings)
    count, rows, columns = bag_shape(CaseFolder.fill(study.slices(name), study.store, entries))
    totals = {"cases": len(entries), "slices": count, "rows": rows, "columns": columns}
    study.write_metrics(f"slice/{name}", totals)
