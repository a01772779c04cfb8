"""The frozen DINOv2-base on one bag of 24 slices. Ours also summarises four depths."""

import torch

from benchmarks.models import dinov2_base, normalised, random_bags
from benchmarks.timing import Result, compared, in_turn
from tmjoa.nets.frozen import as_images, frozen_features


@torch.inference_mode()
def run() -> Result:
    model, backbone = dinov2_base()
    images = as_images(random_bags(1, 24)[0])
    return compared(
        *in_turn(lambda: frozen_features(backbone, images, 0), lambda: model(normalised(images)))
    )
