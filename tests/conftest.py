import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import settings

from tests.studies import warm

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

# The tests of devices choose their own. To run whole studies on a GPU, set this variable.
os.environ.setdefault("TMJOA_DEVICE", "cpu")

# Tests run side by side, and threads that wait for a busy core are many times slower than one.
os.environ.setdefault("OMP_NUM_THREADS", "1")

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def warm_stages(tmp_path_factory):
    """Only on Linux is it safe to fork a process that has loaded these libraries."""
    folder = tmp_path_factory.mktemp("warm")
    with warm.serving(folder) if sys.platform == "linux" else nullcontext():
        yield


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("TMJOA_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public test data is absent; set TMJOA_TEST_DATA to its folder")
    return folder.resolve()


@pytest.fixture(scope="module")
def browser():
    from benchmarks.browser import chromium

    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """A folder with a tiny random checkpoint of each transformer class, named by model type."""
    from tests.nets.builders import KINDS, save_checkpoint, tiny_model

    folder = tmp_path_factory.mktemp("checkpoints")
    for kind in KINDS:
        save_checkpoint(tiny_model(kind), folder / kind)
    return folder
