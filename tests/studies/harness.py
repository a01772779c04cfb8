"""A study driven as a user drives it: through the real `tmjoa`, `dvc` and `git` commands."""

import csv
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

import tmjoa
from tests.studies import warm
from tmjoa.phantom.cbct import write_cohort
from tmjoa.store.hashing import hash_values

ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith(("DVC_", "GIT_D"))},
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "OMP_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "",  # or each of thousands of stages would compile the package
    "HF_HUB_OFFLINE": "1",
    **{f"GIT_{who}_NAME": "Tester" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "tester@example.org" for who in ("AUTHOR", "COMMITTER")},
}


def run(*command, cwd=None, fails=False, errors=None, **environment):
    """With an `environment` of its own, each of DVC's stages starts a new Python, as for users."""
    if command[0] == "dvc" and not environment:
        environment = {"PATH": os.pathsep.join([*map(str, warm.folders), ENVIRONMENT["PATH"]])}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env={k: v for k, v in (ENVIRONMENT | environment).items() if v is not None},
        capture_output=True,
        encoding="utf-8",
        errors=errors,
        check=False,
    )
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    assert "leaked function" not in done.stderr, done.stderr  # a library's complaint on exit
    return done


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_manifest(folder, manifest):
    """Write a changed bundle.json as a study would, with an identity that fits it."""
    rest = {name: value for name, value in manifest.items() if name != "identity"}
    (folder / "bundle.json").write_text(json.dumps(rest | {"identity": hash_values(rest)}))


def phantom_sheet(folder, patients, seed=3):
    rows = write_cohort(folder, patients=patients, seed=seed, grades=("severe",))
    return write_rows(folder / "cohort.csv", rows)


def tiny_params(checkpoint):
    return {
        "split": {"test": 0.3, "val": 0.3},
        "resample": {"box_mm": 32, "spacing_mm": 1.0, "single_joint": "middle"},
        "slices": {"axial": {"planes": ["axial"], "count": 4}},
        "backbones": {"tiny": {"checkpoint": str(checkpoint), "image_size": 32}},
        "training": {"epochs": 3, "views": 2},
        "heads": {"attention": {"slices": "axial", "backbone": "tiny", "lr": 0.001}},
        "finetunes": {"tuned": {"slices": "axial", "backbone": "tiny"}},
        "evaluate": {"bootstrap": 200, "permutations": 100},
    }


def logistic_params(checkpoints):
    """The quickest study that has a blend, cross-validated."""
    params = tiny_params(checkpoints / "dinov2") | {"finetunes": {}, "auto": True}
    params["heads"] = {"logistic": {"slices": "axial", "backbone": "tiny", "pool": "logistic"}}
    return params | {"split": {"test": 0.3, "inner_folds": 3}}


@dataclass
class Driven:
    root: Path
    sheet: Path

    @classmethod
    def create(cls, root, sheet, params):
        tmjoa.init(root, "demo", sheet)
        YAML().dump(params, root / "params.yaml")
        return cls(root, sheet)

    def run(self, *command, **options):
        return run(*command, cwd=self.root, **options)

    def json(self, *command):
        return json.loads(self.run(*command, "--json").stdout)

    def repro(self, *targets, **options):
        """The stages that ran, besides `inputs`."""
        output = self.run("dvc", "repro", *targets, **options).stdout
        return set(re.findall(r"Running stage '(.+)'", output)) - {"inputs"}

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "--allow-empty", "-m", "Results")

    def set(self, key, value):
        params = section = YAML().load(self.root / "params.yaml")
        *parents, last = key.split(".")
        for parent in parents:
            section = section.setdefault(parent, {})
        section[last] = value
        YAML().dump(params, self.root / "params.yaml")

    def edit_sheet(self, change):
        rows = read_rows(self.sheet)
        change(rows)
        write_rows(self.sheet, rows)

    def metrics(self, name):
        return json.loads((self.root / "metrics" / f"{name}.json").read_text())

    def all_metrics(self):
        folder = self.root / "metrics"
        return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*.*")}

    def predictions(self):
        return read_rows(self.root / "data" / "predictions.csv")

    def tested_rows(self):
        """Of the first fold, as soon as the stage `split` has run."""
        folds, cohort = (
            json.loads((self.root / "data" / name).read_text(encoding="utf-8"))
            for name in ("folds.json", "inputs/rows.json")
        )
        pairs = zip(cohort["cases"], folds["roles"][0], strict=True)
        return [case["row"] for case, role in pairs if role == "test"]

    def entries(self):
        """When each store entry was written, and which file it holds first.

        Those that only remember a file's hash are left out.
        """
        paths = [path for path in self.root.glob("features/store/entries/*/*") if not path.suffix]
        return {
            (path.name, path.stat().st_mtime_ns): min(files, default="")
            for path in paths
            for files, record in [json.loads(path.read_text())[1]]
            if not isinstance(record, str)
        }

    def wait_for(self, file, before, process):
        """Return once `process` has stored a new entry that holds `file`."""
        while file not in [kind for entry, kind in self.entries().items() if entry not in before]:
            assert process.poll() is None, f"it ended without storing {file}"
            time.sleep(0.02)

    def computed_since(self, before):
        """How many boxes, bags of slices, embeddings and trunk outputs were written."""
        files = [file for entry, file in self.entries().items() if entry not in before]
        kinds = {"boxes": "box.h5", "bags": "c.0.0.0", "embeddings": "summary", "tokens": "tokens"}
        kinds["patches"] = "patches"
        return {kind: files.count(file) for kind, file in kinds.items() if file in files}
