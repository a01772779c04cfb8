"""What `predict` is asked for, from folders and from the scans' own names."""

from collections.abc import Sequence
from dataclasses import replace

from tmjoa.cohort.side_names import named_side, says_mirrored, shows_one_joint, side_conflict
from tmjoa.imaging.modality import Modality
from tmjoa.inference.predict import Refusal, Request
from tmjoa.parallel import map_tasks


def with_named_sides(requests: Sequence[Request], modality: Modality) -> list[Request]:
    """Give a single joint that has no side the one in its name. A head still gives both joints."""

    def completed(request: Request) -> Request:
        (placement, *others), named = request.placements, named_side(request.scan)
        # Until it is said to be mirrored, such a joint would be turned the wrong way.
        unsure = says_mirrored(request.scan) and not placement.mirrored
        if others or placement.side or not named or unsure:
            return request
        if not shows_one_joint(request.scan, request.series, flat=modality.flat):
            return request
        return replace(request, placements=(replace(placement, side=named),))

    return map_tasks(completed, requests, None) if modality.per_joint else list(requests)


def misnamed(requests: Sequence[Request], modality: Modality) -> dict[Request, Refusal]:
    """The single joints whose given side contradicts their scan's name."""
    refusals = {}
    for request in requests if modality.per_joint else ():
        scan, (placement,) = request.scan, request.placements
        conflict = side_conflict(scan, named_side(scan), placement.side, placement.mirrored or None)
        if conflict and shows_one_joint(scan, request.series, flat=modality.flat):
            refusals[request] = Refusal(scan, placement.side, f"it {conflict}")
    return refusals
