"""Stage `embed`: one vector per slice from the frozen backbone."""

from tmjoa.stages.embeddings import Embeddings
from tmjoa.stages.plans import Features
from tmjoa.stages.study import Study
from tmjoa.stages.views import Views


def run(study: Study, name: str, features: Features) -> None:
    views = Views.of(study, features)
    embeddings = Embeddings.gather(views, features)
    embeddings.write(study.embeddings(name))
    shape = zip(("cases", "views", "slices", "width"), embeddings.vectors.shape, strict=True)
    weights = {"checkpoint": views.backbone.checkpoint, "weights": views.backbone.weights}
    study.write_metrics(f"embed/{name}", weights | dict(shape))
