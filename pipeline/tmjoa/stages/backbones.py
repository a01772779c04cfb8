"""A study's backbones: fingerprinted by `inputs`, converted once, and kept in the store."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tmjoa.errors import UserError
from tmjoa.nets.checkpoints import checkpoint_files, public_name
from tmjoa.params import BackboneSettings, Params
from tmjoa.stages.study import Study
from tmjoa.store.digests import hash_group, remembered_hashes
from tmjoa.store.entries import Facts, Files
from tmjoa.store.files import read_json, write_json
from tmjoa.store.hashing import hash_code, hash_values

if TYPE_CHECKING:
    from tmjoa.nets.backbone import Backbone


@dataclass(frozen=True)
class StoredBackbone:
    checkpoint: str  # its public name
    weights: str  # the hash of the checkpoint's files
    path: Path  # of the converted weights, named by their checksum
    facts: dict[str, Any]  # spec and depth

    @property
    def identity(self) -> str:
        return hash_values(self.path.name, self.facts)

    def load(self) -> "Backbone":
        return _load(self)

    def __hash__(self) -> int:
        return hash(self.identity)


def record_backbones(study: Study, params: Params) -> None:
    """Fingerprint the checkpoints in use, and open new ones, so that their faults show at once."""
    depths = {}
    for name in sorted({experiment.backbone for experiment in params.experiments.values()}):
        settings = params.backbones[name]
        files = checkpoint_files(settings.checkpoint, study.home)
        record = {
            "checkpoint": public_name(settings.checkpoint, study.home),
            "weights": remembered_hashes(study.store, {name: files})[name],
        }
        write_json(study.inputs / "weights" / f"{name}.json", record)
        known = study.store.unverified(_key(record, settings))
        depths[name] = (known or stored_backbone(study, name, settings)).facts["depth"]
    for name, finetune in params.finetunes.items():
        if finetune.blocks > (depth := depths[finetune.backbone]):
            raise UserError(f"finetunes.{name}.blocks: the backbone has only {depth}.")


def stored_backbone(study: Study, name: str, settings: BackboneSettings) -> StoredBackbone:
    record = read_json(study.inputs / "weights" / f"{name}.json")

    def convert() -> tuple[Files, Facts]:
        from tmjoa.nets.pretrained import open_checkpoint
        from tmjoa.nets.weights import to_bytes

        files = checkpoint_files(settings.checkpoint, study.home)
        backbone = open_checkpoint(files, settings.shape)
        if hash_group(files) != record["weights"]:
            raise UserError(f"{settings.checkpoint} changed during the run. Run `dvc repro` again.")
        facts = {"spec": backbone.spec, "depth": len(backbone.blocks)}
        return {"weights": to_bytes(backbone.state_dict())}, facts

    entry = study.store.memo(_key(record, settings), convert)
    return StoredBackbone(**record, path=study.store.path(entry, "weights"), facts=entry.facts)


def _key(record: dict[str, str], settings: BackboneSettings) -> str:
    return hash_values(hash_code("tmjoa.nets.pretrained"), record["weights"], settings.shape)


@lru_cache(maxsize=1)
def _load(stored: StoredBackbone) -> "Backbone":
    from tmjoa.nets.weights import load_backbone

    return load_backbone(stored.facts["spec"], stored.path)
