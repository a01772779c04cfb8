"""Where a study keeps things."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tmjoa.errors import UserError
from tmjoa.store.entries import Store
from tmjoa.store.files import write_json

RUNNER = "tmjoa.stages"  # what each stage in a study's dvc.yaml runs
SCORES_FILE = "models/scores.json"
SOURCE = Path("data/source.json")  # git-ignored: where the user's sheet and scans lie


@dataclass(frozen=True)
class Study:
    """`root` holds this run's deps and outs; `home` holds what git and DVC do not carry.

    They differ under `dvc exp run --temp` and `--queue`, which work in a temporary checkout.
    """

    root: Path
    home: Path
    store: Store

    @classmethod
    def at(cls, root: Path, home: Path | None = None) -> Study:
        home = home or root
        return cls(root, home, Store(home / "features" / "store"))

    @classmethod
    def of_stage(cls) -> Study:
        return cls.at(Path.cwd(), Path(os.environ.get("DVC_ROOT", Path.cwd())))

    @classmethod
    def find(cls, start: Path | None = None) -> Study | None:
        """The study that `start` lies in; by default, the working directory."""
        start = start or Path.cwd()
        for folder in (start, *start.parents):
            stages = folder / "dvc.yaml"
            if stages.is_file() and RUNNER.encode() in stages.read_bytes():
                return cls.at(folder)
        return None

    @classmethod
    def require(cls) -> Study:
        if study := cls.find():
            return study
        raise UserError("Run this inside a study. `tmjoa init DIR` makes one.")

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def inputs(self) -> Path:
        return self.root / "data" / "inputs"

    @property
    def cohort(self) -> Path:
        return self.inputs / "rows.json"

    @property
    def input_hashes(self) -> Path:
        return self.inputs / "hashes.json"

    @property
    def obstacle(self) -> Path:
        return self.inputs / "obstacle.json"

    @property
    def run_identity(self) -> Path:
        return self.metrics / "identity.json"

    @property
    def figure_folders(self) -> tuple[Path, Path]:
        """Of each model's headline figures, and of all of them."""
        return self.metrics / "experiments", self.metrics / "details"

    @property
    def split(self) -> Path:
        return self.root / "split.json"

    @property
    def folds(self) -> Path:
        return self.root / "data" / "folds.json"

    @property
    def predictions(self) -> Path:
        return self.root / "data" / "predictions.csv"

    @property
    def volumes(self) -> Path:
        return self.root / "features" / "volumes"

    @property
    def used_keys(self) -> Path:
        return self.root / "features" / "keys"

    @property
    def bundles(self) -> Path:
        return self.root / "models" / "bundles"

    @property
    def metrics(self) -> Path:
        return self.root / "metrics"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def slices(self, name: str) -> Path:
        return self.root / "features" / "slices" / name

    def embeddings(self, name: str) -> Path:
        return self.root / "features" / "embeddings" / f"{name}.h5"

    def run(self, name: str) -> Path:
        return self.root / "models" / "runs" / name

    def write_metrics(self, name: str, totals: Mapping[str, object]) -> None:
        """These go into git: totals and settings only."""
        write_json(self.metrics / f"{name}.json", totals)
