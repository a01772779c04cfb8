"""What a finished run was made from, and what it made. It is in git, so it follows the branch."""

from dataclasses import dataclass

from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML

from tmjoa.inference.bundle import SHOWN_DIGITS
from tmjoa.nets.checkpoints import local_checkpoint
from tmjoa.params import Params
from tmjoa.store.files import from_json, read_json, write_json
from tmjoa.store.hashing import hash_file, hash_values
from tmjoa.store.user_files import remembered_hashes
from tmjoa.study.cohort import Cohort
from tmjoa.study.layout import SCORES_FILE, Study
from tmjoa.study.reviewed import FILE_COLUMNS
from tmjoa.study.split_file import read_split_file


@dataclass(frozen=True)
class InputHashes:
    settings: str
    cohort: str
    checkpoints: dict[str, str]  # of the backbones in local folders, by name

    @classmethod
    def of(cls, study: Study, params: Params, cohort: Cohort) -> InputHashes:
        settings = settings_hash(study.params.read_bytes())
        return cls(settings, cohort_hash(cohort), checkpoint_hashes(study, params))


@dataclass(frozen=True)
class RunIdentity:
    inputs: InputHashes
    split: str
    figures: str  # a hash of the models' tracked metrics
    scores: str  # the checksum of each case's scores, which `compare` reads
    models: dict[str, str]  # the identity of each model's bundle

    @classmethod
    def read(cls, study: Study) -> RunIdentity:
        return from_json(cls, read_json(study.run_identity))

    @property
    def line(self) -> str:
        """As the study's report gives it."""
        run = hash_values(to_jsonable_python(self))[:SHOWN_DIGITS]
        models = ", ".join(f"{name} {own[:SHOWN_DIGITS]}" for name, own in self.models.items())
        return f"Run {run}. Models: {models}."


def write_run_identity(study: Study, models: dict[str, str]) -> None:
    """The stage `evaluate` calls this last, so that an interrupted run leaves none."""
    inputs = from_json(InputHashes, read_json(study.input_hashes))
    scores, by_name = hash_file(study.root / SCORES_FILE), dict(sorted(models.items()))
    run = RunIdentity(inputs, split_hash(study), figures_hash(study), scores, by_name)
    write_json(study.run_identity, run)


def settings_hash(text: bytes) -> str:
    """Of what params.yaml says, and not of its comments, or of a later release's defaults."""
    return hash_values(to_jsonable_python(YAML(typ="safe", pure=True).load(text)))


def cohort_hash(cohort: Cohort) -> str:
    """Of the cases and all that the sheet says of them, but not their order, paths or ids.

    How the ids sort is in it, since the bootstrap draws patients by their place in that order.
    """
    patients = sorted({case.row.patient for case in cohort.cases})
    places = {patient: place for place, patient in enumerate(patients)}
    unsaid = ("line", "patient", *FILE_COLUMNS)
    cases = [
        (
            case.key,
            places[case.row.patient],
            {name: cell for name, cell in vars(case.row).items() if cell and name not in unsaid},
        )
        for case in cohort.cases
    ]
    return hash_values(to_jsonable_python([*cases, *(case.key for case in cohort.aside)]))


def checkpoint_hashes(study: Study, params: Params) -> dict[str, str]:
    in_use = sorted({experiment.backbone for experiment in params.experiments.values()})
    found = {n: local_checkpoint(params.backbones[n].checkpoint, study.home) for n in in_use}
    hashes = remembered_hashes(study.store, {n: each.files for n, each in found.items() if each})
    return dict(sorted(hashes.items()))


def split_hash(study: Study) -> str:
    return hash_values(to_jsonable_python(read_split_file(study)))


def figures_hash(study: Study) -> str:
    files = sorted(path for folder in study.figure_folders for path in folder.glob("*.json"))
    # Git on Windows may rewrite line ends.
    return hash_values([(path.name, path.read_text("utf-8").split()) for path in files])
