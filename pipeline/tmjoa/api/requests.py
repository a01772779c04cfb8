"""What `predict` is asked for, from folders and from the scans' own names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tmjoa.cohort.columns import column_name, header_key
from tmjoa.cohort.further import value_parser
from tmjoa.cohort.records import PARSERS, is_empty
from tmjoa.cohort.rows import Value, listing
from tmjoa.cohort.side_names import named_side, says_mirrored, shows_one_joint, side_conflict
from tmjoa.errors import UserError
from tmjoa.imaging.modality import Modality
from tmjoa.inference.bundle import Bundle
from tmjoa.inference.predict import Refusal, Request
from tmjoa.parallel import map_tasks
from tmjoa.stats.clinical import Values


def given_values(bundle: Bundle, clinical: Mapping[str, object], scans: int) -> Values:
    """The clinical values of a call without a sheet."""
    given = {header_key(name): value for name, value in clinical.items()}
    wanted = {header_key(name): name for name in bundle.clinical_columns}
    if unknown := [name for name in clinical if header_key(name) not in wanted]:
        raise UserError(f"The model {bundle.name} takes no clinical column {unknown[0]!r}.")
    if absent := [name for key, name in wanted.items() if key not in given]:
        raise UserError(
            f"The model {bundle.name} also takes {listing(map(repr, absent), 20)}. Give a sheet "
            "with those columns, or for one scan give each as --clinical NAME=VALUE."
        )
    if wanted and scans > 1:
        raise UserError("Clinical values belong to one scan. Use --sheet for many.")
    return {name: _value(name, given[key]) for key, name in wanted.items()}


def _value(name: str, given: object) -> Value | None:
    """As a cell of a sheet would be read."""
    if given is None or is_empty(cell := str(given).strip(), name):
        return None
    own = column_name(name)
    try:
        value: Value | None = (PARSERS.get(own or "") or value_parser(Counter([cell])))(cell)
    except ValueError as error:
        raise UserError(f"{name} {cell!r} {error}") from None
    return value


def with_named_sides(requests: Sequence[Request], modality: Modality) -> list[Request]:
    """Give a single joint that has no side the one in its name. A head still gives both joints."""

    def completed(request: Request) -> Request:
        placement, *others = request.placements
        named = named_side(request.scan, request.patient)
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
    for request in requests if modality.uses_sides else ():
        scan, (placement,) = request.scan, request.placements
        conflict = side_conflict(scan, named_side(scan), placement.side, placement.mirrored or None)
        if conflict and shows_one_joint(scan, request.series, flat=modality.flat):
            refusals[request] = Refusal(scan, placement.side, f"it {conflict}")
    return refusals
