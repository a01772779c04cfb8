"""Finding pretrained weights, by hub name or local folder. Imports no torch."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tmjoa.errors import UserError
from tmjoa.registry import Registry

if TYPE_CHECKING:
    from tmjoa.nets.backbone import Backbone

BACKBONES: "Registry[type[Backbone]]" = Registry("tmjoa.nets.backbones", "BACKBONE")
# Checkpoints that start from random weights, and so have no files; those that take a whole cube.
UNTRAINED, VOLUMETRIC = ("vgg16-lite", "cnn3d"), ("cnn3d",)
CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # the first that exists is used
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])  # each channel's mean and deviation

GreyScale = tuple[Sequence[float], Sequence[float]]
ModelConfig = dict[str, Any]  # a checkpoint's JSON, whose keys differ from model to model
SpecJson = dict[str, Any]  # the fields of a backbone's spec, whose class depends on its "kind"


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as metrics and bundles record it: never with a path
    files: Sequence[Path] = ()  # its settings, then its weights
    given_scale: GreyScale | None = None  # from params.yaml, which overrides the checkpoint's own

    @cached_property
    def config(self) -> ModelConfig:
        return self._settings(CONFIG)

    @cached_property
    def processor(self) -> ModelConfig:
        return self._settings(PROCESSOR)

    def grey_scale(self) -> GreyScale:
        """Each channel's mean and standard deviation in the checkpoint's training."""
        if scale := self.given_scale or self.own_scale:
            return scale
        raise UserError(
            f"The checkpoint {self.name} does not say how its images were normalised, and a guess "
            f"would give wrong features. Put its {PROCESSOR} beside its weights, or give `mean` "
            "and `std` for that backbone in params.yaml. ImageNet's, which DINOv2 uses, are "
            f"{IMAGENET[0]} and {IMAGENET[1]}."
        )

    @property
    def own_scale(self) -> GreyScale | None:
        if self.processor.get("do_normalize") is False:
            return [0.0] * 3, [1.0] * 3
        timm = self.config.get("pretrained_cfg", {})
        mean, std = (self.processor.get(f"image_{key}", timm.get(key)) for key in ("mean", "std"))
        return (mean, std) if mean and std else None

    def _settings(self, name: str) -> ModelConfig:
        return next((json.loads(path.read_bytes()) for path in self.files if path.name == name), {})


def find_checkpoint(name: str, base: Path, given_scale: GreyScale | None = None) -> Checkpoint:
    """`base` anchors a relative folder. The hub is asked only for what its local cache lacks."""
    if name in UNTRAINED:
        return Checkpoint(name)
    if local := local_checkpoint(name, base):
        return replace(local, given_scale=given_scale)
    if (folder := base / Path(name).expanduser()).is_dir():
        raise UserError(
            f"The backbone folder {folder} needs {CONFIG} and {WEIGHTS[0]}, or all of its shards."
        )
    return Checkpoint(name, _from_hub(name, needs_scale=not given_scale), given_scale)


def local_checkpoint(name: str, base: Path) -> Checkpoint | None:
    folder = base / Path(name).expanduser()
    files = _complete(folder)
    return Checkpoint(f"{folder.name} (local folder)", files) if files else None


def _complete(folder: Path) -> list[Path]:
    """The checkpoint's files, or none if one that it needs is absent."""
    settings = [folder / name for name in (CONFIG, PROCESSOR) if (folder / name).is_file()]
    for name in WEIGHTS:
        weights, index = [folder / name], folder / f"{name}.index.json"
        if index.is_file() and not weights[0].is_file():
            shards = set(json.loads(index.read_bytes())["weight_map"].values())
            weights = [index, *(folder / shard for shard in sorted(shards))]
        if folder / CONFIG in settings and all(path.is_file() for path in weights):
            return [*settings, *weights]
    return []


def _from_hub(name: str, *, needs_scale: bool) -> list[Path]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    reason, cached = "it holds no weights", []
    try:
        if isinstance(config := try_to_load_from_cache(name, CONFIG), str):
            cached = _complete(Path(config).parent)
        # Another program may have cached the weights without the settings of their processor.
        if cached and not (needs_scale and Checkpoint(name, cached).own_scale is None):
            return cached
        snapshot_download(name, allow_patterns=[CONFIG, PROCESSOR])
        for weights in WEIGHTS:
            whole_or_shards = [weights, f"{weights}.index.json", weights.replace(".", "-*-of-*.")]
            if files := _complete(Path(snapshot_download(name, allow_patterns=whole_or_shards))):
                return files
    except Exception as error:  # proxies fail with types of the hub's HTTP library, and others
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
    if cached:
        return cached  # `grey_scale` says what they lack
    raise UserError(
        f"The checkpoint {name!r} is not a folder and could not be fetched ({reason}).\n"
        f"On a machine that reaches it, run `hf download {name} --local-dir FOLDER`, copy that "
        "folder here and give it as `checkpoint` in params.yaml. Or remove the experiments that "
        "use it."
    )
