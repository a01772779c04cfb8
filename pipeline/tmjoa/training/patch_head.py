"""What the heads on patch tokens share. They learn from the training cases alone, in seconds."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tmjoa.nets.head_spec import PATCHES
from tmjoa.training.head import Head

if TYPE_CHECKING:
    from torch import Tensor

    from tmjoa.nets.backbone import Backbone
    from tmjoa.nets.gradient_maps import Evidence
    from tmjoa.nets.network import Network


class PatchHead(Head):
    feature = PATCHES
    only_pools = False
    side_by_side = True

    def evidence(
        self, backbone: "Backbone", network: "Network", features: Callable[[], "Tensor"]
    ) -> "Evidence":
        from tmjoa.nets.gradient_maps import Evidence
        from tmjoa.nets.patches import PatchClassifier

        assert isinstance(network.head, PatchClassifier)
        return Evidence(network.head.contributions(features()))
