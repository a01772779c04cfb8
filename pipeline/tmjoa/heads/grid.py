"""A linear model on a coarse grid of patch tokens, for changes that keep to their place."""

from typing import TYPE_CHECKING

from tmjoa.nets.head_spec import HeadSpec
from tmjoa.params import ExperimentSettings
from tmjoa.training.head import FitInput
from tmjoa.training.patch_head import PatchHead
from tmjoa.training.records import Learned

if TYPE_CHECKING:
    from tmjoa.nets.classifiers import Classifier
    from tmjoa.nets.network import Network


class GridHead(PatchHead):
    words = "ridge regression on a grid of patch tokens"

    def classifier(self, spec: HeadSpec) -> "Classifier":
        from tmjoa.nets.patches import GridClassifier

        return GridClassifier(spec)

    def fit(self, network: "Network", given: FitInput) -> Learned:
        from tmjoa.nets.patches import GridClassifier
        from tmjoa.training.ridge import fit_output, sample_patches

        assert isinstance(network.head, GridClassifier)
        network.head.fit_pooling(sample_patches(given))
        fit_output(network.head, given, reweigh=False)
        return Learned()

    def method(self, settings: ExperimentSettings) -> str:
        return (
            "fitted to the leading principal components of the patch tokens from three depths, "
            "averaged over the slices of each plane and within 4 x 4 cells"
        )


HEAD = GridHead()
