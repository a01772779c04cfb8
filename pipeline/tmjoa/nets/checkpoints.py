"""Finding pretrained weights, by hub name or local folder. Imports no torch."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tmjoa.errors import UserError
from tmjoa.registry import Registry

if TYPE_CHECKING:
    from tmjoa.nets.backbone import Backbone

BACKBONES: "Registry[type[Backbone]]" = Registry("tmjoa.nets.backbones", "BACKBONE")
UNTRAINED = ("vgg16-lite",)  # checkpoints that start from random weights, and so have no files
CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # the first that exists is used
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])  # each channel's mean and deviation

ModelConfig = dict[str, Any]  # a checkpoint's JSON, whose keys differ from model to model
SpecJson = dict[str, Any]  # the fields of a backbone's spec, whose class depends on its "kind"


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as metrics and bundles record it: never with a path
    files: Sequence[Path] = ()  # its settings, then its weights

    @cached_property
    def config(self) -> ModelConfig:
        return self._settings(CONFIG)

    @cached_property
    def processor(self) -> ModelConfig:
        return self._settings(PROCESSOR)

    def grey_scale(self) -> tuple[list[float], list[float]]:
        """Each channel's mean and standard deviation in the checkpoint's training."""
        if timm := self.config.get("pretrained_cfg"):
            return timm["mean"], timm["std"]
        halves = self.config.get("model_type") in ("vit", "efficientnet")
        mean, std = ([0.5] * 3, [0.5] * 3) if halves else IMAGENET
        return self.processor.get("image_mean", mean), self.processor.get("image_std", std)

    def _settings(self, name: str) -> ModelConfig:
        return next((json.loads(path.read_bytes()) for path in self.files if path.name == name), {})


def find_checkpoint(name: str, base: Path) -> Checkpoint:
    """`base` anchors a relative folder. The hub is asked only for what its local cache lacks."""
    if name in UNTRAINED:
        return Checkpoint(name)
    folder = base / Path(name).expanduser()
    if not folder.is_dir():
        return Checkpoint(name, _from_hub(name))
    if files := _complete(folder):
        return Checkpoint(f"{folder.name} (local folder)", files)
    raise UserError(
        f"The backbone folder {folder} needs {CONFIG} and {WEIGHTS[0]}, or all of its shards."
    )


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


def _from_hub(name: str) -> list[Path]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    reason = "it holds no weights"
    try:
        # The weights are fetched last, so once they are cached the settings are too.
        cached = try_to_load_from_cache(name, CONFIG)
        if isinstance(cached, str) and (files := _complete(Path(cached).parent)):
            return files
        snapshot_download(name, allow_patterns=[CONFIG, PROCESSOR])
        for weights in WEIGHTS:
            whole_or_shards = [weights, f"{weights}.index.json", weights.replace(".", "-*-of-*.")]
            if files := _complete(Path(snapshot_download(name, allow_patterns=whole_or_shards))):
                return files
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
    raise UserError(
        f"The checkpoint {name!r} is not a folder and could not be fetched ({reason}).\n"
        f"On a machine that reaches it, run `hf download {name} --local-dir FOLDER`, copy that "
        "folder here and give it as `checkpoint` in params.yaml. Or remove the experiments that "
        "use it."
    )
