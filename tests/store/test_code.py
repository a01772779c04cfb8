import shutil
import sys

import grimp
import pytest

from tests.studies.harness import run
from tmjoa.store.code import INERT, PACKAGE, data_files, reachable_sources

STAGES = sorted(path.stem for path in (PACKAGE / "stages").glob("[a-z]*.py"))


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("tmjoa", cache_dir=None)


@pytest.mark.parametrize("stage", STAGES)
def test_a_stages_hash_covers_all_that_it_imports(graph, stage):
    module = f"tmjoa.stages.{stage}"
    imported = graph.find_upstream_modules(module) | {module}
    assert reachable_sources(module).keys() == imported - INERT - {"tmjoa"}


def test_every_data_file_is_in_the_hash_of_some_stage():
    data = {
        path
        for path in PACKAGE.rglob("*")
        if path.is_file() and path.suffix not in (".py", ".pyc", ".typed")
        if not {"recipes", "review"} & set(path.parts)  # which no stage uses
    }
    assert data
    sources = reachable_sources("tmjoa.imaging.modalities.cbct", "tmjoa.stages.report")
    assert data <= set(data_files(*sources))


def test_a_stored_features_key_holds_the_code_of_networks_alone():
    for kind in ("vit", "vgg16"):
        modules = reachable_sources("tmjoa.nets.frozen", f"tmjoa.nets.backbones.{kind}")
        assert all(name.startswith("tmjoa.nets.") for name in modules)
        assert [name for name in modules if "backbones" in name] == [f"tmjoa.nets.backbones.{kind}"]
    boxes = reachable_sources("tmjoa.imaging.modalities.cbct")
    assert all(name.startswith("tmjoa.imaging.") for name in boxes)


def test_comments_docstrings_and_layout_change_no_hash_and_a_number_does(tmp_path):
    source = shutil.copytree(PACKAGE, tmp_path / "tmjoa") / "stats" / "roc.py"
    program = "from tmjoa.store.code import hash_code; print(hash_code('tmjoa.stats.cases'))"

    def hash_after(old, new):
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))
        return run(sys.executable, "-c", program, PYTHONPATH=str(tmp_path)).stdout

    before = hash_after("", "")
    assert hash_after("a tie counting as half", "ties count as half") == before
    assert hash_after("np.sort(reference)", "np.sort(  # in order\n    reference)") == before
    assert hash_after("(2 * len(ordered))", "(3 * len(ordered))") != before
