"""A linear model on patch tokens that are pooled by what they show."""

import warnings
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


class CodebookHead(PatchHead):
    words = "ridge regression on clusters of patch tokens"

    def classifier(self, spec: HeadSpec) -> "Classifier":
        from tmjoa.nets.patches import CodebookClassifier

        return CodebookClassifier(spec)

    def fit(self, network: "Network", given: FitInput) -> Learned:
        import torch
        from scipy.cluster.vq import kmeans2

        from tmjoa.nets.patches import WORDS, CodebookClassifier
        from tmjoa.training.ridge import fit_output, sample_patches

        classifier, sample = network.head, sample_patches(given)
        assert isinstance(classifier, CodebookClassifier)
        classifier.fit_pooling(sample)
        tokens = classifier.project(sample).cpu()
        # A tiny study has fewer patches than words, and some words then repeat.
        order = torch.randperm(max(WORDS, len(sample)), generator=given.draws)
        first = order.remainder(len(sample))[:WORDS]
        warnings.filterwarnings("ignore", "One of the clusters is empty")  # which does no harm
        words = [kmeans2(each.numpy(), each[first].numpy(), minit="matrix")[0] for each in tokens]
        classifier.set_words(torch.stack(list(map(torch.from_numpy, words))), tokens)
        fit_output(classifier, given, reweigh=True)
        return Learned()

    def fit_readout(self, readout: "Readout", network: "Network", given: TargetInput) -> None:
        from tmjoa.training.ridge import fit_linear_readout

        fit_linear_readout(readout, network, given, reweigh=True)

    def method(self, settings: ExperimentSettings) -> str:
        return (
            "fitted to the residuals of the patch tokens from 128 k-means centres at each of three "
            "depths (VLAD), and fitted again with each centre weighted by its part in the first fit"
        )


HEAD = CodebookHead()
