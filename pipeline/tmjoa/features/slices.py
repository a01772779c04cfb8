"""Each case's bag of images, through the store."""

import numpy as np
from numpy.typing import NDArray

from tmjoa.features.boxes import read_box
from tmjoa.imaging.bag_file import bag_to_files, read_bag_files
from tmjoa.imaging.bags import bag_of
from tmjoa.params import SliceSettings
from tmjoa.store.case_folder import CaseFolder
from tmjoa.store.code import hash_code
from tmjoa.store.entries import Entry, Store
from tmjoa.store.hashing import hash_values


def store_bags(store: Store, boxes: CaseFolder, settings: SliceSettings) -> dict[str, Entry]:
    """Each case's entry, whose record is the shape of its bag."""
    code = hash_code("tmjoa.imaging.bags", "tmjoa.imaging.bag_file")
    method = hash_values(code, settings.model_dump())
    keys = {case: hash_values(method, box.content_hash) for case, box in boxes.entries.items()}

    def cut(case: str) -> Entry:
        slices = bag_of(read_box(boxes, case), settings)
        return store.put(keys[case], bag_to_files(slices), slices.images.shape)

    return store.get_or_compute(keys, cut, "Slicing")


def read_bag(bags: CaseFolder, case: str) -> NDArray[np.uint8]:
    return read_bag_files(bags.checked(case))


def bag_shape(bags: CaseFolder) -> tuple[int, int, int]:
    """Slices, rows and columns, which all bags of a slice set share."""
    return bags.entries[min(bags.entries)].record_as(tuple[int, int, int])
