"""One scan's page and heat map, for `tmjoa predict --report`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tmjoa.inference.explain import Explanation, explain
from tmjoa.inference.heat_volume import write_heat_volume
from tmjoa.inference.model import Model
from tmjoa.inference.predict import Refusal, Scored
from tmjoa.report.context import Picture
from tmjoa.report.evidence import (
    DIFFUSE_NOTE,
    HEAT_NOTE,
    activation_pictures,
    heat_picture,
    slice_name,
)
from tmjoa.report.pages import png_uri, render
from tmjoa.report.pictures import overview
from tmjoa.store.files import write_whole

TOP_SLICES = 3


@dataclass(frozen=True)
class MemberSection:
    name: str
    share: float
    warning: str
    pictures: list[Picture]
    bars: list[tuple[str, float, float]]  # per slice: its name, its attention, the bar's height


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
        notice=model.bundle.notice,
        joints=[
            (prediction, overview(case.box, 224, crosshair=True), list(map(_section, explanations)))
            for (prediction, case), explanations in zip(scored, explained, strict=True)
        ],
        refusals=[each for each in outcomes if isinstance(each, Refusal)],
        heat_note=HEAT_NOTE,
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


def _section(explanation: Explanation) -> MemberSection:
    top, bars = explanation.top_slices[:TOP_SLICES], []
    if (attention := explanation.attention) is not None and len(attention) > 1:
        bars = [
            (slice_name(explanation, i), w, w / attention.max()) for i, w in enumerate(attention)
        ]
    pictures = [heat_picture(explanation, i) for i in top] + activation_pictures(explanation)
    warning = DIFFUSE_NOTE * explanation.record.diffuse
    return MemberSection(explanation.name, explanation.share, warning, pictures, bars)
