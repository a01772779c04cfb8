"""A study's backbones: converted once by the stage `inputs`, and kept in the store."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tmjoa.errors import UserError
from tmjoa.nets.checkpoints import BACKBONES, UNTRAINED, SpecJson, find_checkpoint
from tmjoa.params import BackboneSettings, Params
from tmjoa.store.code import hash_code
from tmjoa.store.entries import Entry, Files
from tmjoa.store.files import from_json, read_json, write_json
from tmjoa.store.hashing import hash_values
from tmjoa.store.user_files import hash_group, remembered_hashes
from tmjoa.study.layout import Study

if TYPE_CHECKING:
    from tmjoa.nets.backbone import Backbone


@dataclass(frozen=True)
class Converted:
    """What opening a checkpoint showed."""

    spec: SpecJson
    depth: int


@dataclass(frozen=True)
class BackboneInUse:
    """What the stages that use a backbone depend on."""

    checkpoint: str  # its public name
    checkpoint_hash: str
    identity: str  # a hash of its converted weights, its spec and its own kind's code


@dataclass(frozen=True)
class StoredBackbone(BackboneInUse):
    path: Path  # of the converted weights, named by their checksum
    spec: SpecJson = field(compare=False)

    def load(self) -> Backbone:
        return _load(self)


def record_backbones(study: Study, params: Params) -> None:
    """Hash the checkpoints in use, and open new ones, so that their faults show at once."""
    depths = {}
    for name in sorted({experiment.backbone for experiment in params.experiments.values()}):
        settings = params.backbones[name]
        checkpoint = find_checkpoint(settings.checkpoint, study.home, settings.grey_scale)
        files_hash = remembered_hashes(study.store, {name: checkpoint.files})[name]
        key = _key(files_hash, settings)
        study.store.used.add(key)
        entry = study.store.unverified(key) or _converted(study, files_hash, settings)
        converted = entry.record_as(Converted)
        code = hash_code(BACKBONES.module(converted.spec["kind"]))
        identity = hash_values(entry.content_hash, converted.spec, code)
        write_json(_file(study, name), BackboneInUse(checkpoint.name, files_hash, identity))
        depths[name] = converted.depth
    for name, finetune in params.finetunes.items():
        if finetune.blocks > (depth := depths[finetune.backbone]):
            raise UserError(f"finetunes.{name}.blocks: the backbone has only {depth}.")


def backbone_in_use(study: Study, name: str) -> BackboneInUse:
    return from_json(BackboneInUse, read_json(_file(study, name)))


def stored_backbone(study: Study, name: str, settings: BackboneSettings) -> StoredBackbone:
    in_use = backbone_in_use(study, name)
    entry = _converted(study, in_use.checkpoint_hash, settings)
    path, spec = study.store.path(entry, "weights"), entry.record_as(Converted).spec
    return StoredBackbone(**vars(in_use), path=path, spec=spec)


def _file(study: Study, name: str) -> Path:
    return study.inputs / "weights" / f"{name}.json"


def _key(files_hash: str, settings: BackboneSettings) -> str:
    # Any kind may accept a checkpoint, so all their code is here. Converting again is quick, and
    # features are keyed on its result.
    code = hash_code("tmjoa.nets.weights", *map(BACKBONES.module, BACKBONES))
    untrained = settings.checkpoint if settings.checkpoint in UNTRAINED else None
    return hash_values(code, files_hash, untrained, settings.model_dump(exclude={"checkpoint"}))


def _converted(study: Study, files_hash: str, settings: BackboneSettings) -> Entry:
    def convert() -> tuple[Files, Converted]:
        from tmjoa.nets.weights import open_backbone, to_bytes

        checkpoint = find_checkpoint(settings.checkpoint, study.home, settings.grey_scale)
        backbone = open_backbone(checkpoint, settings.shape)
        if hash_group(checkpoint.files) != files_hash:
            raise UserError(f"{settings.checkpoint} changed during the run. Run `dvc repro` again.")
        if settings.arithmetic == "int8" and not backbone.has_int8:
            raise UserError(
                f"`arithmetic: int8` is for standard ViT and DINOv2 checkpoints, and "
                f"{checkpoint.name} is neither. Remove that setting from its line in params.yaml."
            )
        spec = vars(backbone.spec) | {"arithmetic": settings.arithmetic}
        record = Converted(spec, len(backbone.blocks))
        return {"weights": to_bytes(backbone.weights())}, record

    return study.store.memo(_key(files_hash, settings), convert)


@lru_cache(maxsize=1)
def _load(stored: StoredBackbone) -> Backbone:
    from tmjoa.nets.weights import load_backbone

    return load_backbone(stored.spec, stored.path)
