"""One scan's page and heat map, for `tmjoa predict --report`."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tmjoa.cohort.columns import header_key
from tmjoa.imaging.prepared import Prepared
from tmjoa.imaging.slices import cut_slices
from tmjoa.imaging.volume import Side
from tmjoa.inference.card import read_card
from tmjoa.inference.explain import Explanation, explain
from tmjoa.inference.heat_volume import write_heat_volume
from tmjoa.inference.model import Features, Model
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
from tmjoa.report.visits import Visit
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
    findings: Mapping[str, Strip]  # the slice with the most evidence of each
    visits: Sequence[Visit]


def write_scan_report(
    folder: Path,
    name: str,
    scan: Path,
    model: Model,
    outcomes: Sequence[Scored | Refusal],
    visits: Mapping[Side | None, Sequence[Visit]],
) -> None:
    """Write `name`.html and, for what was scored, `name`-heat.nii.gz and one for each finding."""
    scored = [each for each in outcomes if not isinstance(each, Refusal)]
    features: list[Features] = [{} for _ in scored]
    by_target = {
        finding: [
            explain(model, case.box, target=finding, computed=computed)
            for (_, case), computed in zip(scored, features, strict=True)
        ]
        for finding in (None, *model.bundle.findings)
    }
    page = render(
        "scan.html",
        title=scan.resolve().name,
        scan=scan,
        synthetic=model.bundle.synthetic,
        model=model.bundle.name,
        card=read_card(model.folder),
        identity=model.bundle.identity_line,
        positive_means=model.bundle.positive_means,
        notice=model.bundle.notice,
        joints=[
            CaseEvidence(
                prediction,
                _overview(case),
                [_member(case, each) for each in by_target[None][place]],
                {n: _strongest(case, by_target[n][place][0]) for n in model.bundle.findings},
                visits.get(prediction.side, ()),
            )
            for place, (prediction, case) in enumerate(scored)
        ],
        refusals=[each for each in outcomes if isinstance(each, Refusal)],
        heat_note=HEAT_NOTE,
        colour_bar=colour_bar(),
        png_uri=png_uri,
    )
    write_whole(folder / f"{name}.html", page.encode())
    for earlier in folder.glob(f"{glob.escape(name)}*-heat.nii.gz"):  # of another model or crop
        earlier.unlink()
    for finding, explained in by_target.items():
        stem = f"{name}-{header_key(finding)}" if finding else name
        _write_heat(folder, stem, scored, explained, model.bundle.synthetic)


def _write_heat(
    folder: Path,
    name: str,
    scored: Sequence[Scored],
    explained: Sequence[Sequence[Explanation]],
    synthetic: bool,
) -> None:
    if any(explained):
        origin = scored[0][1].origin
        # A bone scan's two sides lie in different frames, which one map cannot hold.
        flat = origin.scan_shape[0] == 1 and len(scored) > 1
        named = zip((f"{name}-{p.side}" for p, _ in scored), explained, strict=True)
        for stem, cases in ({n: [e] for n, e in named} if flat else {name: explained}).items():
            write_heat_volume(folder / f"{stem}-heat.nii.gz", origin, cases, synthetic)


def _overview(case: Prepared) -> Strip:
    picture = Picture(overview(case.box, 224, crosshair=True), "What the model was shown")
    if len(case.box.voxels) == 1:
        return Strip(picture)
    middles = cut_slices(case.box, PLANES, 1, 1)
    return Strip(picture, [bearings(case.box, case.side, middles, i) for i in range(len(PLANES))])


def _strongest(case: Prepared, explanation: Explanation) -> Strip:
    return _strip(case, explanation, explanation.top_slices[0])


def _strip(case: Prepared, explanation: Explanation, index: int) -> Strip:
    panel = bearings(case.box, case.side, explanation.slices, index)
    return Strip(heat_picture(explanation, index), [panel] * 2)


def _member(case: Prepared, explanation: Explanation) -> MemberEvidence:
    # In the order of the slices, as the bars are.
    top = sorted(explanation.top_slices[:TOP_SLICES])
    strips = [_strip(case, explanation, index) for index in top]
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
