"""Patch detectors, for a small lesion that may lie anywhere."""

from typing import TYPE_CHECKING

from tmjoa.nets.head_spec import HeadSpec
from tmjoa.params import ExperimentSettings
from tmjoa.training.head import FitInput, TargetInput
from tmjoa.training.patch_head import PatchHead
from tmjoa.training.records import Learned

if TYPE_CHECKING:
    from tmjoa.nets.classifiers import Classifier
    from tmjoa.nets.network import Network
    from tmjoa.nets.readouts import Readout


class DetectorHead(PatchHead):
    words = "linear detectors on patch tokens"

    def classifier(self, spec: HeadSpec) -> "Classifier":
        from tmjoa.nets.patches import DetectorClassifier

        return DetectorClassifier(spec)

    def fit(self, network: "Network", given: FitInput) -> Learned:
        from tmjoa.nets.patches import DetectorClassifier
        from tmjoa.training.detectors import fit_detectors

        assert isinstance(network.head, DetectorClassifier)
        fit_detectors(network.head, given)
        return Learned()

    def readout(self, classifier: "Classifier", outputs: int) -> "Readout":
        from tmjoa.nets.readouts import DetectorReadout

        return DetectorReadout(classifier, outputs)

    def fit_readout(self, readout: "Readout", network: "Network", given: TargetInput) -> None:
        from tmjoa.training.detectors import fit_detector_readout

        fit_detector_readout(readout, network, given)

    def method(self, settings: ExperimentSettings) -> str:
        return (
            "the mean of 16 detectors, each pooled over all patches by log-mean-exp, started from "
            "a patch that was typical of the positive training cases alone, and trained on its "
            "own with Adam, class-weighted cross-entropy and an L2 penalty"
        )


HEAD = DetectorHead()
