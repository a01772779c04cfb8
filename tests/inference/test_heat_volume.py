from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

from tmjoa.imaging.prepared import Origin
from tmjoa.imaging.sampling import centred_grid
from tmjoa.imaging.slices import cut_slices
from tmjoa.imaging.volume import Volume
from tmjoa.inference.explain import Explanation
from tmjoa.inference.heat_volume import write_heat_volume
from tmjoa.params import SliceSettings


def hot_at(place_lps):
    box = Volume(np.zeros((9, 9, 9), np.uint8), centred_grid(place_lps, 1.0, 9))
    slices, heat = cut_slices(box, ["axial"], 9, 1), np.zeros((9, 9, 9), np.float32)
    heat[3:6, 3:6, 3:6] = 1
    record = SimpleNamespace(diffuse=False, slices=SliceSettings(planes=["axial"], count=9))
    return Explanation("model", 1, record, slices, None, heat, None)


@pytest.mark.parametrize("tilt", [0, 2e-5, 2e-4, 0.01, 0.4, -0.4])
@pytest.mark.parametrize("index", [(4, 4, 4), (35, 45, 25), (35, 4, 25)])
def test_a_tilted_gantrys_heat_map_opens_in_itk_at_the_right_place(tmp_path, tilt, index):
    affine = np.array([[-0.8, 0, 0, 20], [0, 0.8, tilt, -7], [0, 0, 1, 3], [0, 0, 0, 1]])
    origin = Origin.of_volume(Volume(np.zeros((30, 50, 40)), affine), "sheet", 1)
    place = (affine @ (*index, 1))[:3]
    write_heat_volume(tmp_path / "heat.nii.gz", origin, [[hot_at(place)]], synthetic=True)
    image = sitk.ReadImage(tmp_path / "heat.nii.gz")
    heat = sitk.GetArrayFromImage(image)
    middle = np.average(np.argwhere(heat), axis=0, weights=heat[heat > 0])[::-1]
    assert image.TransformContinuousIndexToPhysicalPoint(middle) == pytest.approx(place, abs=0.1)
    assert (heat.shape == (30, 50, 40)) == (abs(tilt) < 0.1)
