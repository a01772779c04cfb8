"""Stage `slice`: each box as a bag of images."""

from tmjoa.imaging.bags import bag_of
from tmjoa.parallel import map_tasks
from tmjoa.params import SliceSettings
from tmjoa.stages.boxes import read_box
from tmjoa.stages.slice_sets import to_zarr
from tmjoa.stages.study import Study
from tmjoa.store.entries import Entry
from tmjoa.store.hashing import hash_code, hash_values
from tmjoa.store.shelf import Shelf


def run(study: Study, name: str, settings: SliceSettings) -> None:
    volumes, store = Shelf.open(study.volumes), study.store
    recipe = hash_values(hash_code(__name__), settings.model_dump())
    keys = {case: hash_values(recipe, box.digest) for case, box in volumes.entries.items()}

    def cut(case: str) -> Entry:
        slices = bag_of(read_box(volumes.checked(case)), settings)
        return store.put(keys[case], to_zarr(slices), {"shape": slices.images.shape})

    entries = {case: entry for case, key in keys.items() if (entry := store.get(key))}
    new = [case for case in keys if case not in entries]
    entries |= dict(zip(new, map_tasks(cut, new, "Slicing"), strict=True))
    Shelf.fill(study.slices(name), store, entries)
    count, rows, columns = entries[min(entries)].facts["shape"]
    facts = {"cases": len(entries), "slices": count, "rows": rows, "columns": columns}
    study.write_metrics(f"slice/{name}", facts)
