"""The model bundle: a folder of bundle.json and safetensors files, complete in itself."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, PositiveFloat, ValidationError, model_validator

from tmjoa.errors import UserError
from tmjoa.imaging.modality import MODALITIES
from tmjoa.nets.checkpoints import BACKBONES, SpecJson
from tmjoa.nets.head_spec import HeadSpec
from tmjoa.params import ResampleSettings, Section, SliceSettings
from tmjoa.stats.clinical import ClinicalFit, Combination
from tmjoa.stats.decisions import Calibration
from tmjoa.stats.ordinal import Ordinal
from tmjoa.store.files import link_or_copy, write_json
from tmjoa.store.hashing import hash_file, hash_values
from tmjoa.training.head import HEADS

FORMAT = 2  # which added every field that has a default, and scans' identities in `trained_on`
MANIFEST = "bundle.json"
SHOWN_DIGITS = 12  # of an identity on a page
RESEARCH_NOTICE = "Research software. This is not a diagnosis."
SYNTHETIC_NOTICE = (
    "The model was trained on synthetic scans: its scores say nothing about patients."
)

Probability = Annotated[float, Field(ge=0, le=1)]
Checksum = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]  # names the file <checksum>.safetensors


class BackboneRecord(Section):
    checkpoint: str
    checkpoint_hash: str
    spec: SpecJson
    weights: Checksum

    @property
    def key(self) -> str:
        """The same weights make another network at another size, grey scale or arithmetic."""
        return self.model_dump_json()


class NetworkRecord(Section):
    slices: SliceSettings
    backbone: BackboneRecord
    tail_blocks: int  # 0 for a frozen backbone
    head: HeadSpec

    @property
    def feature(self) -> str:
        """Which of the frozen part's outputs the network takes."""
        return "tokens" if self.tail_blocks else HEADS[self.head.pool].feature

    @property
    def trunk(self) -> str:
        """Equal for networks whose features come from one pass of one backbone."""
        return self.model_dump_json(exclude={"head"})

    @property
    def diffuse(self) -> bool:
        """A frozen transformer's [CLS] draws on the whole slice, so its heat maps say little."""
        return self.feature == "vector" and BACKBONES[self.backbone.spec["kind"]].global_vector


class FoldRecord(Section):
    """The fits' mean probability is calibrated, then counts with `share` in this fold's blend."""

    seeds: list[Checksum]  # the fits of every seed and inner fold
    readouts: tuple[Checksum, ...] = ()  # one for each of those, if the member takes their outputs
    slope: PositiveFloat
    intercept: float
    share: Probability


class Member(Section):
    name: str
    network: NetworkRecord | None  # None for the uptake ratio
    # The outputs of its readouts that it takes, joined by `any_of`. Without any, the label's logit.
    outputs: tuple[int, ...] = ()
    folds: list[FoldRecord]


class FindingRecord(Section):
    threshold: Probability
    members: list[Member]


class GradeRecord(Section):
    """A member's line gives a severity, and each fold turns their blend into probabilities."""

    column: str
    scale: list[str]
    members: list[Member]
    folds: list[Ordinal]


class ClinicalFold(Section):
    fits: list[ClinicalFit]  # whose mean probability is calibrated
    calibration: Calibration
    combination: Combination  # of that with the members' blend, if the bundle has members


class ClinicalRecord(Section):
    columns: dict[str, Literal["number", "category"]]
    folds: list[ClinicalFold]


class Bundle(Section):
    """The probability is the mean over folds of the members' blend."""

    format: int = FORMAT
    identity: str = ""  # a hash of the rest of the manifest, which names every weight by checksum
    tmjoa: str
    name: str
    notice: str
    synthetic: bool
    modality: str
    resample: ResampleSettings
    threshold: Probability
    members: list[Member]  # none in a model of clinical columns alone
    voxel_mm: tuple[float, float] | None  # the range seen in training
    trained_on: list[str]  # the scans that trained or validated it: file hashes and identities
    needs_side: bool = False  # it learned from images that were mirrored by their side
    positive_means: str = "The bundle does not record what a positive label meant."
    outputs: int = 0  # of each readout
    grade: GradeRecord | None = None
    findings: dict[str, FindingRecord] = Field(default_factory=dict)
    clinical: ClinicalRecord | None = None

    @model_validator(mode="after")
    def _scores_something(self) -> Self:
        if not (self.members or self.clinical):
            raise ValueError("it has no members")
        return self

    @property
    def all_members(self) -> list[Member]:
        """Of the label, and of each target beside it."""
        findings = (member for each in self.findings.values() for member in each.members)
        return [*self.members, *(self.grade.members if self.grade else ()), *findings]

    def members_of(self, target: str | None) -> list[Member]:
        """`target` is the grade's column or a finding, and None for the label."""
        if self.grade and target == self.grade.column:
            return self.grade.members
        return self.findings[target].members if target else self.members

    @property
    def clinical_columns(self) -> tuple[str, ...]:
        return tuple(self.clinical.columns) if self.clinical else ()

    @property
    def identity_line(self) -> str:
        return f"Model {self.name} {self.identity[:SHOWN_DIGITS]}."

    @property
    def checksums(self) -> set[str]:
        backbones = {m.network.backbone.weights for m in self.all_members if m.network}
        folds = (fold for member in self.all_members for fold in member.folds)
        return backbones | {each for fold in folds for each in (*fold.seeds, *fold.readouts)}


def notice(synthetic: bool) -> str:
    return f"{RESEARCH_NOTICE} {SYNTHETIC_NOTICE}" if synthetic else RESEARCH_NOTICE


def weights_file(folder: Path, checksum: str) -> Path:
    return folder / f"{checksum}.safetensors"


def write_bundle(folder: Path, bundle: Bundle, files: Mapping[str, Path]) -> str:
    """`files` says where the file with each checksum lies now. Returns the bundle's identity."""
    for checksum in bundle.checksums:
        link_or_copy(files[checksum], weights_file(folder, checksum))
    manifest = bundle.model_dump(mode="json")
    identity = _identity_of(manifest)
    write_json(folder / MANIFEST, manifest | {"identity": identity})
    return identity


def _identity_of(manifest: Mapping[str, JsonValue]) -> str:
    return hash_values({name: value for name, value in manifest.items() if name != "identity"})


def read_manifest(folder: Path) -> Bundle:
    """What the bundle says of itself; its weights are not looked at."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(manifest, dict) and manifest.get("format") not in range(1, FORMAT + 1):
            raise UserError(
                f"{folder} has bundle format {manifest.get('format')}, and this tmjoa reads up to "
                f"format {FORMAT}. Upgrade tmjoa."
            )
        bundle = Bundle.model_validate(manifest)
    except (OSError, ValueError, ValidationError) as error:
        raise UserError(f"{folder} is not a model bundle: {error}") from None
    networks = [member.network for member in bundle.all_members if member.network]
    kinds: list[tuple[str, Collection[str]]] = [(bundle.modality, MODALITIES)]
    kinds += [(network.head.pool, HEADS) for network in networks]
    kinds += [(str(network.backbone.spec.get("kind")), BACKBONES) for network in networks]
    if unknown := [name for name, known in kinds if name not in known]:
        raise UserError(f"{folder} needs {unknown[0]!r}, which this tmjoa lacks. Upgrade tmjoa.")
    identity = _identity_of(manifest)
    if bundle.identity != identity and (bundle.identity or bundle.format > 1):
        raise UserError(
            f"{folder / MANIFEST} has been edited or damaged, and no longer describes the model "
            "that was tested. Copy or `dvc pull` the bundle again. For another threshold, change "
            "`evaluate` in params.yaml."
        )
    return bundle.model_copy(update={"identity": identity})


def read_bundle(folder: Path) -> Bundle:
    bundle = read_manifest(folder)
    for checksum in bundle.checksums:
        path = weights_file(folder, checksum)
        if not path.is_file() or hash_file(path) != checksum:
            raise UserError(f"{path} is missing or damaged. Copy or `dvc pull` the bundle again.")
    return bundle
