"""A bundle of each released format opens with the predictions that it gave when it was made.

Never remake a fixture or change its figures. `bundle-1` blends an attention head, a logistic head
and a fine-tune on a tiny random backbone, trained on synthetic joints.
"""

import json
import shutil
from dataclasses import replace

import pytest

import tmjoa
from tests.conftest import REPOSITORY
from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.imaging.placement import Placement
from tmjoa.inference.bundle import read_bundle
from tmjoa.inference.model import Model

FIXTURES = REPOSITORY / "tests" / "fixtures"
RIGHT_JOINT = FIXTURES / "synthetic-joint.nii.gz"


def test_format_1_gives_the_same_predictions():
    (result,) = tmjoa.predict(FIXTURES / "bundle-1", [RIGHT_JOINT], side="right")
    assert result.probability == pytest.approx(0.233934, abs=1e-4)
    assert (round(result.threshold, 6), result.positive) == (0.263885, False)
    assert result.flags == ("Its voxels are 1.5 mm; the model learned from 0.4 to 0.5 mm.",)


def test_format_1_gives_the_same_score_to_a_mirrored_box():
    """`predict` refuses to take a right joint for a left one, so its box is mirrored here."""
    (refusal,) = tmjoa.predict(FIXTURES / "bundle-1", [RIGHT_JOINT], side="left")
    assert "looks like a right one" in refusal.reason
    bundle = read_bundle(FIXTURES / "bundle-1")
    (case,) = MODALITIES["cbct"].prepare(RIGHT_JOINT, None, [Placement("right")], bundle.resample)
    mirrored = replace(case, box=replace(case.box, voxels=case.box.voxels[..., ::-1].copy()))
    score = Model(FIXTURES / "bundle-1", bundle).score(mirrored)
    assert score.probability == pytest.approx(0.229619, abs=1e-4)


def test_members_that_share_weights_each_keep_their_own_backbone_settings():
    bundle = read_bundle(FIXTURES / "bundle-1")
    (case,) = MODALITIES["cbct"].prepare(RIGHT_JOINT, None, [Placement("right")], bundle.resample)
    first, second = (member.model_copy(deep=True) for member in bundle.members[:2])
    usual = second.model_copy(deep=True)
    second.network.backbone.spec["mean"] = [0.0, 0.0, 0.0]

    def score(*members):
        own = bundle.model_copy(update={"members": list(members)})
        return Model(FIXTURES / "bundle-1", own).score(case).probability

    assert abs(score(second) - score(usual)) > 1e-3
    assert score(first, second) == pytest.approx(score(first) + score(second), abs=1e-6)


def test_format_1_has_no_identity_to_check_but_an_impossible_threshold_is_refused(tmp_path):
    manifest = shutil.copytree(FIXTURES / "bundle-1", tmp_path / "model") / "bundle.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"threshold": 50}))
    with pytest.raises(UserError, match="threshold"):
        tmjoa.predict(manifest.parent, FIXTURES / "synthetic-joint.nii.gz", side="left")
