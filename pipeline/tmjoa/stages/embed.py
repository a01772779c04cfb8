"""Stage `embed`: what a head takes from the frozen backbone."""

from dataclasses import replace

from tmjoa.features.patches import gather_embedded
from tmjoa.features.views import FeatureSpec, Views
from tmjoa.study.layout import Study


def run(study: Study, name: str, features: FeatureSpec, also: tuple[str, ...]) -> None:
    """`also` names what other heads take from this backbone and slices, so that it runs once."""
    views = replace(Views.of(study, features), also=also)
    embeddings = gather_embedded(views, features)
    embeddings.write(study.embeddings(name))
    shape = zip(("cases", "views", "slices", "width"), embeddings.shape, strict=True)
    weights = {"checkpoint": views.backbone.checkpoint, "weights": views.backbone.checkpoint_hash}
    study.write_metrics(f"embed/{name}", weights | dict(shape))
