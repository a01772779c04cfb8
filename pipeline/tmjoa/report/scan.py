"""One scan's page and heat map, for `tmjoa predict --report`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.slices import cut_slices
from tmjoa.inference.card import read_card
from tmjoa.inference.explain import Explanation, explain
from tmjoa.inference.heat_volume import write_heat_volume
from tmjoa.inference.model import Model
from tmjoa.inference.predict import Prediction, Refusal, Scored
from tmjoa.report.bearings import Bearings, bearings
from tmjoa.report.context import Picture
from tmjoa.report.evidence import (
    DIFFUSE_NOTE,
    HEAT_NOTE,
    activation_pictures,
    heat_picture,
    slice_name,
)
from tmjoa.report.pages import png_uri, render
from tmjoa.report.pictures import PLANES, colour_bar, overview
from tmjoa.store.files import write_whole

TOP_SLICES = 3


@dataclass(frozen=True)
class Strip:
    """A picture made of slices side by side."""

    picture: Picture
    panels: Sequence[Bearings | None] = ()  # one for each slice in it


@dataclass(frozen=True)
class AttentionBar:
    name: str
    weight: float
    height: float  # as a share of the tallest
    pictured: bool


@dataclass(frozen=True)
class MemberEvidence:
    name: str
    share: float
    warning: str
    strips: Sequence[Strip]
    bars: Sequence[AttentionBar]


@dataclass(frozen=True)
class CaseEvidence:
    prediction: Prediction
    overview: Strip
    members: Sequence[MemberEvidence]


def write_scan_report(
    folder: Path, name: str, scan: Path, model: Model, outcomes: Sequence[Scored | Refusal]
) -> None:
    """Write `name`.html and, if anything was scored, `name`-heat.nii.gz."""
    scored = [each for each in outcomes if not isinstance(each, Refusal)]
    explained = [explain(model, case.box) for _, case in scored]
    page = render(
        "scan.html",
        title=scan.resolve().name,
        scan=scan,
        synthetic=model.bundle.synthetic,
        model=model.bundle.name,
        card=read_card(model.folder),
        identity=model.bundle.identity_line,
        notice=model.bundle.notice,
        joints=[
            CaseEvidence(prediction, _overview(case), [_member(case, e) for e in explanations])
            for (prediction, case), explanations in zip(scored, explained, strict=True)
        ],
        refusals=[each for each in outcomes if isinstance(each, Refusal)],
        heat_note=HEAT_NOTE,
        colour_bar=colour_bar(),
        png_uri=png_uri,
    )
    write_whole(folder / f"{name}.html", page.encode())
    for side in ("", "-left", "-right"):  # of an earlier model or crop
        (folder / f"{name}{side}-heat.nii.gz").unlink(missing_ok=True)
    if any(explained):
        origin = scored[0][1].origin
        # A bone scan's two sides lie in different frames, which one map cannot hold.
        flat = origin.scan_shape[0] == 1 and len(scored) > 1
        named = zip((f"{name}-{p.side}" for p, _ in scored), explained, strict=True)
        for stem, cases in ({n: [e] for n, e in named} if flat else {name: explained}).items():
            write_heat_volume(folder / f"{stem}-heat.nii.gz", origin, cases, model.bundle.synthetic)


def _overview(case: Prepared) -> Strip:
    picture = Picture(overview(case.box, 224, crosshair=True), "What the model was shown")
    if len(case.box.voxels) == 1:
        return Strip(picture)
    middles = cut_slices(case.box, PLANES, 1, 1)
    return Strip(picture, [bearings(case.box, case.side, middles, i) for i in range(len(PLANES))])


def _member(case: Prepared, explanation: Explanation) -> MemberEvidence:
    # In the order of the slices, as the bars are.
    top = sorted(explanation.top_slices[:TOP_SLICES])
    strips = [
        Strip(
            heat_picture(explanation, i), [bearings(case.box, case.side, explanation.slices, i)] * 2
        )
        for i in top
    ]
    bars = []
    if (attention := explanation.attention) is not None and len(explanation.heat) > 1:
        bars = [
            AttentionBar(slice_name(explanation, i), weight, weight / attention.max(), i in top)
            for i, weight in enumerate(attention)
        ]
    return MemberEvidence(
        explanation.name,
        explanation.share,
        DIFFUSE_NOTE * explanation.record.diffuse,
        [*strips, *map(Strip, activation_pictures(explanation))],
        bars,
    )
