import shutil

import pytest


@pytest.fixture
def put_back(study, tmp_path_factory):
    """Undoes what a test does to the module's study and cohort, so that none needs another."""
    folder = study.root.parent
    copy = shutil.copytree(folder, tmp_path_factory.mktemp("as-built") / "copy", symlinks=True)
    yield
    shutil.rmtree(folder)
    shutil.move(copy, folder)
