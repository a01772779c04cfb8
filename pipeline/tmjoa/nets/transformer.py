"""What backbones with patch tokens share."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tmjoa.errors import UserError
from tmjoa.nets.backbone import Backbone, BackboneSpec


@dataclass(frozen=True)
class TransformerSpec(BackboneSpec):
    patch: int  # pixels a side
    prefix: int  # the tokens before the patches: [CLS], then any registers


class Transformer(Backbone):
    """Its blocks pass on tokens: (images, prefix + patches, width)."""

    spec: TransformerSpec
    global_vector = True

    def evidence(self, output: Tensor, gradient: Tensor) -> Tensor:
        """Gradient times activation, less what all patches of the bag have in common."""
        patches, slopes = self.patch_map(output), self.patch_map(gradient)
        return ((patches - patches.mean((0, 1, 2))) * slopes).sum(-1)

    def patch_map(self, tokens: Tensor) -> Tensor:
        patches = tokens[:, self.spec.prefix :]
        # From the count, because some models merge their patches on the way.
        rows = round(math.sqrt(patches.shape[1] * self.spec.shape[0] / self.spec.shape[1]))
        return patches.reshape(len(patches), rows, -1, patches.shape[-1])


def require_whole_patches(shape: tuple[int, int], patch: int) -> None:
    if shape[0] % patch or shape[1] % patch:
        raise UserError(
            f"image_size {shape[0]} x {shape[1]} would drop the edge of each image: this "
            f"backbone needs a multiple of {patch}, such as {max(1, shape[0] // patch) * patch}."
        )


def probe_pixels(shape: tuple[int, int], count: int) -> Tensor:
    """Fixed noise, on which our copy of a model must agree with the original."""
    return torch.rand(count, 3, *shape, generator=torch.Generator().manual_seed(0))


def agree(ours: Tensor, theirs: Tensor) -> bool:
    """Within what another order of float32 sums explains."""
    close = ours.shape == theirs.shape
    return close and bool((ours.cpu() - theirs.cpu()).abs().max() <= 1e-3 * theirs.abs().max())
