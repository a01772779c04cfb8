"""A 536 x 536 x 440 scan on disk to two located, resampled joints, in a fresh process.

The scan is a public head CT, resampled to 0.3 mm and given a CBCT's shading and noise. It is
written as one DICOM file per slice, as scanners export it, and as compressed NIfTI.

Set TMJOA_BASELINE to the `pipeline` folder of another checkout to also compare the processor time
of `tmjoa locate` with that one's, which a busy machine disturbs less than the clock.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
import psutil

from benchmarks import altered_heads as alter
from benchmarks.locator_accuracy import DATA, WITHIN_MM
from tests.imaging.scan_builders import dicom_slices, nifti, write_dicom
from tmjoa.imaging.read import read_volume
from tools.fit_locator import Centres, read_centres

SIZE, VOXEL_MM = np.array([536, 536, 440]), 0.3
HEAD = "heads/neck-j2k.zip"
REPEATS, TURNS = 3, 7
PIPELINE = Path(__file__).parents[1] / "pipeline"
# What a user waits for, imports included.
CHILD = """
import json, sys
from pathlib import Path
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.params import ResampleSettings
joints = MODALITIES["cbct"].prepare(Path(sys.argv[1]), None, [Placement()], ResampleSettings())
print(json.dumps({joint.side: joint.origin.centre_lps for joint in joints}))
"""


def run() -> dict[str, float | str]:
    """The median seconds and the peak memory, for DICOM and (`nii_gz_`) for NIfTI."""
    head = alter.Head(read_volume(DATA / HEAD), read_centres(DATA)[HEAD])
    low = head.middle - (80, 115, 90)
    head = alter.field(head, low, low + SIZE * VOXEL_MM, VOXEL_MM)
    head = alter.expose(head, np.random.default_rng(0))
    results: dict[str, float | str] = {}
    with TemporaryDirectory() as folder:
        series = write_dicom(Path(folder, "series"), dicom_slices(head.volume))
        nibabel.save(nifti(head.volume), packed := Path(folder, "head.nii.gz"))
        for prefix, path in ("", series), ("nii_gz_", packed):
            seconds, peaks = zip(
                *(_measure(path, head.centres) for _ in range(REPEATS)), strict=True
            )
            results[f"{prefix}ours_s"] = float(np.median(seconds))
            results[f"{prefix}peak_gb"] = max(peaks) / 1e9
            if baseline := os.environ.get("TMJOA_BASELINE"):
                turns = [
                    [_cpu_s(path, code) for code in (PIPELINE, baseline)] for _ in range(TURNS)
                ]
                ours, theirs = np.median(turns, axis=0).tolist()
                results |= {f"{prefix}ours_cpu_s": ours, f"{prefix}baseline_cpu_s": theirs}
    return results


def _cpu_s(scan: Path, pipeline: Path | str) -> float:
    before = os.times()
    command = [sys.executable, "-m", "tmjoa", "locate", scan]
    environment = os.environ | {"PYTHONPATH": str(pipeline)}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])


def _measure(path: Path, centres: Centres) -> tuple[float, int]:
    """Wall-clock seconds, and the most resident bytes seen when looking every 5 ms."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-c", CHILD, path], stdout=subprocess.PIPE) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        found = json.load(child.stdout)
    error_mm = max(np.linalg.norm(found[side] - centre) for side, centre in centres.items())
    if error_mm > WITHIN_MM:
        raise RuntimeError(f"a joint was located {error_mm:.1f} mm from its centre")
    return seconds, peak


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
