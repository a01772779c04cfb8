"""Stage `embed`: one vector per slice from the frozen backbone."""

from tmjoa.features.embeddings import Embeddings
from tmjoa.features.views import FeatureSpec, Views
from tmjoa.study.layout import Study


def run(study: Study, name: str, features: FeatureSpec) -> None:
    views = Views.of(study, features)
    embeddings = Embeddings.gather(views, features)
    embeddings.write(study.embeddings(name))
    shape = zip(("cases", "views", "slices", "width"), embeddings.vectors.shape, strict=True)
    weights = {"checkpoint": views.backbone.checkpoint, "weights": views.backbone.checkpoint_hash}
    study.write_metrics(f"embed/{name}", weights | dict(shape))
