"""`dvc repro` on 420 and 4,200 joints with a tiny backbone: time per joint and peak memory.

The scans are 0.8 mm copies of 40 phantoms with new noise, cut to boxes of 0.5 mm, so that the run
fits in minutes. Linux only, since it reads the stages' peak memory from the kernel.
"""

import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np

from benchmarks.timing import Result
from tests.nets.builders import save_checkpoint, tiny_model
from tests.studies.harness import Driven, tiny_params, write_rows
from tmjoa.phantom.cbct import make_joint

SIZES = (420, 4200)


def run() -> Result:
    joints = [make_joint(0, patient, "right") for patient in range(40)]
    result: Result = {}
    for count in SIZES:
        with TemporaryDirectory() as name:
            folder, rows = Path(name), []
            for index in range(count):
                joint, path = joints[index % len(joints)], folder / f"{index}.nii"
                voxels = joint.voxels[::2, ::2, ::2].astype(np.int16)
                voxels += np.random.default_rng(index).integers(
                    20, size=voxels.shape, dtype=np.int16
                )
                affine = np.diag([-1, -1, 1, 1]) @ joint.affine @ np.diag([2, 2, 2, 1])
                nibabel.save(nibabel.Nifti1Image(voxels.T, affine), path)
                rows.append({"patient": index, "side": "right", "path": path, "label": joint.label})
            save_checkpoint(tiny_model("dinov2"), folder / "tiny")
            params = tiny_params(folder / "tiny")
            params["resample"] |= {"box_mm": 40, "spacing_mm": 0.5}
            study = Driven.create(folder / "study", write_rows(folder / "sheet.csv", rows), params)
            for label in ("first", "idle"):
                start = time.perf_counter()
                study.repro(OMP_NUM_THREADS=None)
                result[f"{label}_{count}_s"] = time.perf_counter() - start
    small, large = (result[f"first_{count}_s"] / count for count in SIZES)
    peak_kb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return result | {"ratio": large / small, "peak_memory_gb": peak_kb * 1024 / 1e9}
