"""Fitting patch detectors from the labels of whole bags.

From random weights, detectors often lock on to normal anatomy and stay at chance. So each starts
from an example: a patch of a positive case that no negative case has, and other positive ones do.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from tmjoa.nets.network import Network
from tmjoa.nets.patches import DETECTORS, DetectorClassifier, log_mean_exp, shares
from tmjoa.nets.readouts import DetectorReadout, Readout
from tmjoa.training.adam import Adam
from tmjoa.training.head import FitInput, TargetInput
from tmjoa.training.loop import bags_at_once, over_bags
from tmjoa.training.ridge import sample_patches

MOST_PATCHES = 2_000_000  # held in memory at once, which takes 1 GB
# These were chosen by cross-validation on knees and on synthetic joints.
NEGATIVE_PATCHES = 2_000  # that the positive cases' patches are compared with
CANDIDATES = 1_000
CLEAR_MATCH = 4  # standard deviations above the negative cases; a closer match counts no more
STEPS, RATE = 30, 0.03  # of Adam, each on all cases
PENALTY = 0.05  # at 0.15, the detectors of faint lesions shrank to nothing


@torch.no_grad()
def fit_detectors(classifier: DetectorClassifier, given: FitInput) -> None:
    classifier.projection.fit(classifier.later_depths(sample_patches(given)))
    generator = torch.Generator().manual_seed(given.seed)
    rows = _rows_that_fit(given, generator)
    tokens = over_bags(classifier.projected, given.bags, [given.train.cases[row] for row in rows])
    labels, patients = (
        torch.tensor(values, device=tokens.device)[rows]
        for values in (given.train.labels, given.train.patients)
    )
    weights, biases, offset = _detectors(tokens, labels.float(), patients, generator)
    classifier.detectors.load_state_dict({"weight": weights, "bias": biases})
    classifier.output.weight.fill_(1 / DETECTORS)
    classifier.output.bias.fill_(offset)


@torch.no_grad()
def fit_detector_readout(readout: Readout, network: Network, given: TargetInput) -> None:
    assert isinstance(readout, DetectorReadout)
    held = _rows_that_fit(given, torch.Generator().manual_seed(given.seed))
    cases = [given.train.cases[row] for row in held]
    tokens = over_bags(lambda x: readout.inputs(network.head, x), given.bags, cases)
    patients = torch.tensor(given.train.patients, device=tokens.device)[held]
    for output, rows, values in given.learnable(held):
        generator = torch.Generator().manual_seed(given.seed)
        targets = torch.tensor(values, device=tokens.device)
        readout.weights[output], readout.biases[output], readout.offsets[output] = _detectors(
            tokens[rows], targets, patients[rows], generator
        )


def _detectors(
    tokens: Tensor, labels: Tensor, patients: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Their weights, their biases and the offset of their mean. `tokens` is overwritten.

    A grade's `labels` lie between 0 and 1, and those above their mean count as positive.
    """
    ill = labels > labels.mean()
    # From here on, tokens are measured from the usual negative one, in units of their spread.
    usual = _negative_patches(tokens, ill, 10 * NEGATIVE_PATCHES, generator)
    centre, spread = usual.mean(0), (usual - usual.mean(0)).std().clamp(min=1e-6)
    tokens.sub_(centre).div_(spread)
    candidates, owners = _unusual_patches(tokens, ill, generator)
    starts = _best_starts(tokens, ill, candidates, patients[:, None] != patients[owners])
    weights, offsets = _train(tokens, ill, labels[:, None], starts)
    weights = weights / spread
    return weights, -weights @ centre, offsets.mean()


def _rows_that_fit(given: FitInput | TargetInput, generator: torch.Generator) -> list[int]:
    """All training cases or, if they are too many to hold, a draw that spares the rarer class."""
    labels = torch.tensor(given.train.labels)
    per_bag = given.bags.plain(given.train.cases[:1]).shape[:-1].numel()
    room = max(MOST_PATCHES // per_bag, 2)
    order = torch.randperm(len(labels), generator=generator)
    rarer, commoner = sorted((order[labels[order] == label] for label in (0, 1)), key=len)
    rarer = rarer[: room // 2]
    return sorted(torch.cat([rarer, commoner[: room - len(rarer)]]).tolist())


def _negative_patches(
    tokens: Tensor, ill: Tensor, count: int, generator: torch.Generator
) -> Tensor:
    bags = (~ill).nonzero()[:, 0]
    drawn = (
        torch.randint(size, (count,), generator=generator) for size in (len(bags), tokens.shape[1])
    )
    return tokens[bags[next(drawn)], next(drawn)]


def _unusual_patches(
    tokens: Tensor, ill: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Each positive bag's patches least like any negative one, at length 1, and their bags."""
    normal = functional.normalize(_negative_patches(tokens, ill, NEGATIVE_PATCHES, generator))
    bags, found = ill.nonzero()[:, 0], []
    count = min(math.ceil(CANDIDATES / len(bags)), tokens.shape[1])
    for bag in bags:
        own = functional.normalize(tokens[bag])
        found.append(own[(own @ normal.T).amax(1).topk(count, largest=False).indices])
    return torch.cat(found), bags.repeat_interleave(count)


def _best_starts(tokens: Tensor, ill: Tensor, candidates: Tensor, stranger: Tensor) -> Tensor:
    """The candidates whose best match is closer in positive bags than in negative ones.

    `stranger` is (bags, candidates), and false for a candidate's own patient, who would match it
    with or without disease. Bags that one start explains count less for the next, so that the
    starts cover several kinds of lesion.
    """
    matches = torch.stack([(functional.normalize(bag) @ candidates.T).amax(0) for bag in tokens])
    positive, negative = stranger & ill[:, None], stranger & ~ill[:, None]

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(0) / weights.sum(0).clamp(min=1e-30)

    excess = matches - mean(matches, negative.float())
    spreads = mean(excess.square(), negative.float()).sqrt()
    # The floor keeps a candidate that matches all negative bags alike from winning by noise.
    excess = (excess / (spreads + 0.3 * spreads.mean() + 1e-6)).clamp(0, CLEAR_MATCH)
    false_alarms = mean(excess, negative.float())
    unexplained = torch.ones_like(matches[:, :1])
    chosen: list[int] = []
    for _ in range(min(DETECTORS, len(candidates))):
        merits = mean(excess, positive * unexplained) - false_alarms
        merits[chosen] = -math.inf
        chosen.append(best := int(merits.argmax()))
        explained = torch.where(stranger[:, best], excess[:, best] / CLEAR_MATCH, 1)
        unexplained *= (-explained).exp()[:, None]
    return candidates[(chosen * DETECTORS)[:DETECTORS]]


def _train(tokens: Tensor, ill: Tensor, labels: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """Each detector's weights and offset. Each learns alone, so that none can lean on another."""
    weights, offsets = starts.clone(), torch.zeros_like(starts[:, 0])
    case_weights = 0.5 / torch.where(ill, ill.sum(), (~ill).sum())[:, None]
    optimizer = Adam([weights, offsets], RATE)
    # A few bags at a time stay in the cache from their first product to their second.
    groups = tokens.split(bags_at_once(tokens[0]))
    for _ in range(STEPS):
        pooled, seen = map(torch.cat, zip(*(_pool(each, weights) for each in groups), strict=True))
        # The gradient of the class-weighted cross-entropy, written out: autograd would keep
        # several copies of `scores`. Centring spares the offsets from chasing the weights.
        errors = case_weights * ((pooled - pooled.mean(0) + offsets).sigmoid() - labels)
        weights.grad = (errors[..., None] * (seen - seen.mean(0))).sum(0) + 2 * PENALTY * weights
        offsets.grad = errors.sum(0)
        optimizer.step()
    return weights, offsets - log_mean_exp(weights @ tokens.mT).mean(0)


def _pool(tokens: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """For each bag and detector: the pooled score, and the mean token that it attends to."""
    scores = weights.expand(len(tokens), -1, -1) @ tokens.mT  # unexpanded, torch would copy it
    weighed = shares(scores)
    # This is `log_mean_exp`, up to a constant that the centring removes.
    return scores.amax(-1) - weighed.amax(-1).log(), weighed @ tokens
