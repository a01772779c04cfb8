"""The classifiers that take a bag's patch tokens: (bags, slices, rows, columns, width).

A token's width holds its values from each of `PATCH_DEPTHS`, side by side. Each classifier can say
exactly what each patch added to a logit, and that is its heat map.
"""

import math
from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from tmjoa.nets.classifiers import Classifier
from tmjoa.nets.head_spec import PATCH_DEPTHS, HeadSpec

DEPTHS = len(PATCH_DEPTHS)
# These were chosen by cross-validation on knees and on synthetic joints.
COMPONENTS = 128
CELLS = 4  # a side
WORDS = 128  # at each depth
WORD_REACH = 0.05  # a word's squared radius, as a share of the tokens' variance
# Patches are measured from this share of their word. At 1, a lesion with a word of its own would
# leave no trace; below it, the number of a word's patches counts as well.
WORD_SHARE = 0.7
DETECTORS = 16
# A share below e**-30 changes no float32 sum, and far smaller ones make a processor very slow.
_LOWEST_LOG_SHARE = -30
_TOKENS_AT_ONCE = 2_000


def by_depth(patches: Tensor) -> Tensor:
    """(..., width) -> (..., depths, width / depths), without the scale that storing gave them."""
    parts = patches.unflatten(-1, (DEPTHS, -1))
    return functional.layer_norm(parts, parts.shape[-1:])


def shares(scores: Tensor) -> Tensor:
    """The softmax over the last axis."""
    return (scores - scores.amax(-1, keepdim=True)).clamp_(min=_LOWEST_LOG_SHARE).softmax(-1)


class Projection(nn.Linear):
    """Standardises tokens, and keeps their leading principal components, half whitened.

    Dividing each by the fourth root of its variance lets rare patterns count, but not noise.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width, min(COMPONENTS, width))
        self.requires_grad_(False)

    def fit(self, tokens: Tensor) -> None:
        """`tokens` is (count, width), from training cases alone."""
        tokens = tokens.cpu()
        mean = tokens.mean(0)
        # NumPy sees that such a product is symmetric, and computes half of it.
        centred = ((part - mean).numpy() for part in tokens.split(_TOKENS_AT_ONCE))
        covariance = torch.tensor(sum(part.T @ part for part in centred)).double() / len(tokens)
        spread = covariance.diagonal().sqrt() + 1e-3
        variances, axes = torch.linalg.eigh(covariance / spread.outer(spread))
        kept = slice(-self.out_features, None)
        weight = ((axes[:, kept] / (variances[kept] + 0.01) ** 0.25).T / spread).float()
        self.load_state_dict({"weight": weight, "bias": -weight @ mean})


class PatchClassifier(Classifier):
    @abstractmethod
    def contributions(self, bag: Tensor) -> Tensor:
        """What each patch of one bag adds to its logit: (slices, rows, columns)."""


class DepthwiseClassifier(PatchClassifier):
    """Projects each depth on its own, and pools it into `groups` vectors."""

    def __init__(self, spec: HeadSpec, groups: int) -> None:
        width = spec.width // DEPTHS
        self.components = min(COMPONENTS, width)
        super().__init__(spec, DEPTHS * groups * self.components)
        self.projections = nn.ModuleList(Projection(width) for _ in range(DEPTHS))

    def fit_pooling(self, tokens: Tensor) -> None:
        """Learn what needs no label from what `by_depth` gives: (count, depths, width)."""
        for projection, depth in zip(self.projections, tokens.unbind(1), strict=True):
            assert isinstance(projection, Projection)
            projection.fit(depth)

    def projected(self, patches: Tensor) -> Tensor:
        """(..., width) -> (depths, ..., components)."""
        return self.project(by_depth(patches))

    def project(self, tokens: Tensor) -> Tensor:
        """The same, from what `by_depth` gives."""
        pairs = zip(self.projections, tokens.flatten(0, -3).unbind(1), strict=True)
        rows = torch.stack([projection(depth) for projection, depth in pairs])
        return rows.view(DEPTHS, *tokens.shape[:-2], -1)


class GridClassifier(DepthwiseClassifier):
    """Keeps position: the mean token of each cell of a coarse grid, over each plane's slices."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec, spec.planes * CELLS**2)

    def pooled(self, vectors: Tensor, precision: str) -> Tensor:
        # Both steps are linear, and there are far fewer cells to project than patches.
        return self.project(self._cells(by_depth(vectors))).movedim(0, 1).flatten(1)

    def contributions(self, bag: Tensor) -> Tensor:
        # The logit is linear in the projected tokens, so each adds its gradient times itself.
        with torch.enable_grad():
            tokens = self.projected(bag[None]).requires_grad_()
            cells = self._cells(tokens.movedim(0, -2)).movedim(-2, 1)
            (slopes,) = torch.autograd.grad(self.output(cells.flatten(1)).sum(), tokens)
        return (tokens.detach() * slopes).sum((0, 1, -1))

    def _cells(self, tokens: Tensor) -> Tensor:
        """(bags, slices, rows, columns, depths, width) -> (bags, planes, cells, depths, width)."""
        planes = tokens.unflatten(1, (self.spec.planes, -1)).mean(2)
        cells = torch.kron(*(_cell_shares(size) for size in planes.shape[2:4])).to(tokens.device)
        return torch.unflatten(cells @ planes.flatten(2, 3).flatten(-2), -1, tokens.shape[-2:])


def _cell_shares(patches: int) -> Tensor:
    """(cells, patches): the weights that average a row of patches into cells."""
    return functional.adaptive_avg_pool1d(torch.eye(patches), CELLS).T.contiguous()


class CodebookClassifier(DepthwiseClassifier):
    """Sorts patches by what they show, and sums how each sort differs from its usual look.

    A word is the centre of a cluster of training patches, such as the rim of a joint. So like is
    compared with like, wherever it lies. This is VLAD (Jegou et al. 2010), with soft assignment.
    """

    words: Tensor
    sharpness: Tensor

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec, WORDS)
        self.register_buffer("words", torch.zeros(DEPTHS, WORDS, self.components))
        self.register_buffer("sharpness", torch.ones(DEPTHS, 1, 1))

    def set_words(self, words: Tensor, tokens: Tensor) -> None:
        """`words` are the centres of the projected `tokens`: (depths, count, components)."""
        self.words.copy_(words)
        variances = tokens.var(1, correction=0).sum(1).clamp(min=1e-6)
        self.sharpness.copy_(1 / (WORD_REACH * variances.view(-1, 1, 1)))

    def pooled(self, vectors: Tensor, precision: str) -> Tensor:
        sums = []
        for bag in vectors:
            tokens, weights = self._assigned(bag)
            sums.append(weights.mT @ tokens - weights.sum(1)[..., None] * WORD_SHARE * self.words)
        return torch.stack(sums).flatten(1)

    def contributions(self, bag: Tensor) -> Tensor:
        tokens, weights = self._assigned(bag)
        slopes = self.output.weight.view_as(self.words)
        by_word = tokens @ slopes.mT - WORD_SHARE * (self.words * slopes).sum(2)[:, None]
        return (weights * by_word).sum((0, 2)).view(bag.shape[:-1])

    def _assigned(self, bag: Tensor) -> tuple[Tensor, Tensor]:
        """The projected tokens, and their weights: (depths, patches, words)."""
        tokens = self.projected(bag.flatten(0, -2))
        # This is minus the squared distance, less a token's own part, which all words share.
        offsets = -self.sharpness * self.words.square().sum(2)[:, None]
        weights = shares(torch.baddbmm(offsets, tokens, 2 * self.sharpness * self.words.mT))
        # The root gives common and rare words the same noise.
        return tokens, weights / (weights.sum(1, keepdim=True) + 0.1).sqrt()


class DetectorClassifier(PatchClassifier):
    """Finds a small lesion anywhere: linear scores of each patch, pooled by log-mean-exp."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec, DETECTORS)
        self.projection = Projection(spec.width // DEPTHS * (DEPTHS - 1))
        self.detectors = nn.Linear(self.projection.out_features, DETECTORS)

    @staticmethod
    def later_depths(tokens: Tensor) -> Tensor:
        """The first depth is left out: its patches see too little of their surroundings."""
        return tokens[..., 1:, :].flatten(-2)

    def projected(self, patches: Tensor) -> Tensor:
        """(bags, slices, rows, columns, width) -> (bags, patches, components)."""
        tokens: Tensor = self.projection(self.later_depths(by_depth(patches.flatten(1, -2))))
        return tokens

    def pooled(self, vectors: Tensor, precision: str) -> Tensor:
        return log_mean_exp(self.detectors(self.projected(vectors)).mT)

    def contributions(self, bag: Tensor) -> Tensor:
        """Each detector's pooled score, shared out as the pooling weighs the patches."""
        scores = self.detectors(self.projected(bag[None])[0]).T
        added = self.output.weight[0] * log_mean_exp(scores)
        return (added @ shares(scores)).view(bag.shape[:-1])


def log_mean_exp(scores: Tensor) -> Tensor:
    """Over the last axis: near the maximum where one score stands out, else near the mean."""
    return scores.logsumexp(-1) - math.log(scores.shape[-1])
